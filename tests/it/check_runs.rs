//! Whatever path a pull request takes, its head ends with one current, finished check run.

use crate::support::samples::{health_check, sql_injection, user_lookup};
use crate::support::{
    Change, Conclusion, Fault, Finding, Proposal, ReviewState, Setup, World, assert_says, only,
};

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
async fn going_back_to_a_base_gives_its_result_again() {
    let world = World::start().await;
    world.push("staging", Change::new("Stage").write("shop/staging.py", "STAGED = True\n"));
    let pull = world.open_pull(Proposal::from(health_check()).against("main")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    pull.retarget("staging").await;
    pull.tasks_finished().await;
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
async fn the_check_concludes_when_publishing_is_given_up() {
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

#[test]
fn only_the_reconciler_has_code_that_writes_a_check_run() {
    let files_with = |text: &str| {
        let mut git = std::process::Command::new("git");
        git.args(["grep", "--no-index", "--files-with-matches", "-E", text, "src"])
            .current_dir(env!("CARGO_MANIFEST_DIR"));
        String::from_utf8(git.output().unwrap().stdout).unwrap()
    };

    assert_eq!(files_with(r"\.(create|update)_check_run\("), "src/jobs/sync_check.rs\n");
    assert_eq!(files_with(r#""/check-runs|\.checks\("#), "src/github/check_runs.rs\n");
}

#[tokio::test]
async fn while_the_reconciler_cannot_work_nothing_else_writes_a_check_run() {
    let world = World::set_up(Setup { without_worker: true, ..Setup::default() }).await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup()).await;
    // A task whose lease never expires stands for a reconciler that is stuck.
    let stuck = "UPDATE tasks SET state = 'running', due_at = due_at + 3600000 WHERE kind = 'check'";
    world.database.execute(stuck).await;
    let _worker = world.worker("").await;
    let others_end = async || {
        let active = "tasks WHERE kind <> 'check' AND finished_at IS NULL";
        world.until("the others end", async || (world.database.count(active).await == 0).then_some(())).await;
    };

    others_end().await;
    for command in ["/review full", "/tribunal pause", "/tribunal override The shop is down"] {
        pull.comment("maintainer", command).await;
        others_end().await;
    }
    pull.close().await;
    pull.reopen().await;
    others_end().await;

    assert_eq!(pull.review_states(), [ReviewState::Dismissed]);
    assert!(pull.checks_on(&pull.head()).is_empty());
    world.database.execute("UPDATE tasks SET due_at = 0 WHERE kind = 'check'").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(only(pull.checks_on(&pull.head())).statuses, ["completed"]);
}

#[tokio::test]
async fn a_run_that_github_creates_late_is_found_and_ended() {
    let world = World::start().await;
    world.github.fail_once("checks/create", Fault::Html(502));
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let head = pull.head();
    world.github.state().create_late_run(world.repo, &head);

    world.database.execute("UPDATE commits SET recheck_at = 0 WHERE recheck_at IS NOT NULL").await;

    assert_eq!((pull.settled_check().await, pull.checks_on(&pull.head()).len()), (Conclusion::Success, 2));
}

#[tokio::test]
async fn dismissing_a_finding_that_does_not_block_never_interrupts_the_pass() {
    let world = World::with("defaults.gate.block_on = 'critical'").await;
    let finding = Finding { severity: "important".into(), ..sql_injection() };
    world.model.finds("code-reviewer", finding.clone());
    let pull = world.settled_pull(user_lookup(), Conclusion::Success).await;

    pull.command_in(pull.thread(&finding), "maintainer", "/tribunal dismiss It is internal").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_says(&only(pull.checks_on(&pull.head())).output(), &["It is internal"]);
}
