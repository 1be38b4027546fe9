//! Whatever path a pull request takes, its head ends with one current, finished check run.

use crate::support::samples::{health_check, sql_injection, user_lookup};
use crate::support::{Change, Conclusion, Fault, Proposal, ReviewState, World};

#[tokio::test]
async fn going_back_to_a_head_that_passed_rechecks_the_later_blocker_and_lifts_its_block() {
    let world = World::start().await;
    let pull = world.open_pull(health_check()).await;
    let first = pull.head();
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    world.model.finds("code-reviewer", sql_injection());
    pull.push(user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    world.model.forget_script();
    world.model.judges(&sql_injection().title, "rejected", None);

    pull.move_head(|_, _| first).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(world.model.requests().iter().any(|request| request.is_recheck()));
    let states: Vec<_> = pull.reviews().iter().map(|review| review.state).collect();
    assert_eq!(states, [ReviewState::Commented, ReviewState::Dismissed]);
}

#[tokio::test]
async fn going_back_to_a_base_gives_its_result_again_in_a_new_run() {
    let world = World::start().await;
    world.push("staging", Change::new("Stage").write("shop/staging.py", "STAGED = True\n"));
    let pull = world.open_pull(Proposal::from(health_check()).against("main")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let _silent = world.model.hold("pre-audit");

    pull.retarget("staging").await;
    world.until("it has a second run", async || pull.checks_on(&pull.head()).get(1).cloned()).await;
    pull.retarget("main").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.reviews().len(), 1);
    assert!(pull.checks_on(&pull.head()).iter().all(|run| run.conclusion.is_some()));
}

#[tokio::test]
async fn reopening_after_a_complete_review_changes_nothing() {
    let world = World::start().await;
    let pull = world.open_pull(health_check()).await;
    pull.settled_check().await;
    let calls = world.model.calls();

    pull.close().await;
    pull.reopen().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!((world.model.calls(), pull.reviews().len()), (calls, 1));
}

#[tokio::test]
async fn upkeep_concludes_the_run_when_publishing_is_given_up() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    let verifier = world.model.hold("verifier");
    let pull = world.open_pull(user_lookup()).await;
    verifier.reached().await;

    world.github.fail_always("pulls/get", Fault::Error(404, "Not Found"));
    verifier.release();

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!((pull.reviews().len(), pull.checks_on(&pull.head()).len()), (0, 1));
}

#[tokio::test]
async fn a_report_is_published_while_reviews_fill_every_worker() {
    let world = World::with("worker.concurrency = 1").await;
    world.github.fail_once("pulls/create-review", Fault::Html(503));
    let agent = world.model.hold("code-reviewer");
    let first = world.open_pull(health_check()).await;
    agent.reached().await;
    let blocked = world.model.hold("pre-audit");
    world.open_pull(user_lookup()).await;

    agent.release();
    blocked.reached().await;

    assert_eq!(first.settled_check().await, Conclusion::Success);
}
