//! GitHub never sends an event twice, so the App looks for what it missed and retries what was stopped.

use crate::support::github::Delivery;
use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Conclusion, Pull, Setup, World, assert_says, only};

async fn becomes(world: &World, pull: &Pull<'_>, conclusion: Conclusion) {
    let reached = async || pull.checks_on(&pull.head()).pop().filter(|it| it.conclusion == Some(conclusion));
    world.until(&format!("the check is {conclusion:?}"), reached).await;
}

/// Moves the clock on to every retry that is planned, and says whether there was one.
async fn hasten_retries(world: &World) -> bool {
    let planned = "reports WHERE retry_at IS NOT NULL";
    let any = world.database.count(planned).await > 0;
    world.database.execute("UPDATE reports SET retry_at = 1 WHERE retry_at IS NOT NULL").await;
    let begun = async || (world.database.count("reports WHERE retry_at = 1").await == 0).then_some(());
    world.until("the retries have begun", begun).await;
    world.idle().await;
    any
}

#[tokio::test]
async fn a_pull_request_opened_while_the_service_was_down_is_reviewed_once_after_it_starts() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    world.kill();
    let pull = world.open_pull(user_lookup()).await;

    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    world.idle().await;
    assert_eq!((pull.reviews().len(), world.model.requests_by("code-reviewer").len()), (1, 1));
}

#[tokio::test]
async fn so_is_one_of_which_github_has_no_delivery_left() {
    let world = World::stopped(Setup::default()).await;
    let (pull, _) = world.github.withholding(world.open_pull(health_check())).await;

    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_command_given_while_the_service_was_down_runs_once_even_pages_back_in_the_record() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.kill();
    pull.comment("maintainer", "/tribunal override The shop is down").await;
    for _ in 0..120 {
        world.github.deliver(&Delivery::new("ping", serde_json::json!({}))).await;
    }

    world.restart().await;
    becomes(&world, &pull, Conclusion::Success).await;
    world.idle().await;
    let redeliveries = world.github.requests_to("apps/redeliver-webhook-delivery").len();
    world.restart().await;
    world.idle().await;

    only(pull.comments());
    assert_eq!(world.github.requests_to("apps/redeliver-webhook-delivery").len(), redeliveries);
}

#[tokio::test]
async fn a_lost_push_is_found_at_the_next_interval() {
    let world = World::with("worker.catch_up_seconds = 1").await;
    let pull = world.settled_pull(notes("first"), Conclusion::Success).await;
    world.model.finds("code-reviewer", sql_injection());

    world.github.withholding(pull.push(user_lookup())).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn catching_up_leaves_alone_what_is_settled_or_was_cancelled() {
    let world = World::start().await;
    let blocked = world.blocked_pull().await;
    world.model.answers(ANY_ROLE, Answer::Refusal);
    world.settled_pull(notes("refused"), Conclusion::ActionRequired).await;
    let model = world.model.hold(ANY_ROLE);
    let cancelled = world.open_pull(health_check()).await;
    model.reached().await;
    cancelled.command("author", "/tribunal cancel").await;
    model.release();
    let everything = || (blocked.footprint(), blocked.read(|repo| repo.check_runs.len()));
    let before = everything();

    world.restart().await;
    world.idle().await;

    assert_eq!(everything(), before);
    assert!(!hasten_retries(&world).await, "a refusal is no outage");
}

#[tokio::test]
async fn two_pushes_delivered_in_the_wrong_order_end_with_the_true_head_reviewed() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.model.finds("code-reviewer", sql_injection());
    let (_, first) = world.github.withholding(pull.push(notes("harmless"))).await;
    pull.push(user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let before = pull.footprint();

    world.github.deliver_all(&first).await;
    world.idle().await;

    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Failure, before));
    assert!(pull.read(|repo| repo.check_runs.iter().all(|check| check.conclusion.is_some())));
}

#[tokio::test]
async fn a_review_that_an_outage_stopped_is_retried_unasked() {
    let world = World::with("worker.retry_seconds = 1").await;
    world.model.answers(ANY_ROLE, Answer::Error(503));
    let pull = world.open_pull(health_check()).await;
    let stopped = async || pull.checks_on(&pull.head()).into_iter().find(|it| it.conclusion.is_some());
    assert_says(&world.until("the first check has ended", stopped).await.title, &["unavailable"]);

    world.model.forget_script();

    becomes(&world, &pull, Conclusion::Success).await;
}

#[tokio::test]
async fn an_outage_that_lasts_is_retried_a_bounded_number_of_times() {
    let world = World::with("worker.max_retries = 2").await;
    world.model.answers(ANY_ROLE, Answer::Error(503));
    let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;

    for expected in [true, true, false] {
        assert_eq!(hasten_retries(&world).await, expected);
    }

    assert_eq!((pull.checks_on(&pull.head()).len(), pull.reviews().len()), (3, 0));
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
}

#[tokio::test]
async fn a_review_that_the_days_budget_stopped_is_retried_the_next_day() {
    let world = World::start().await;
    world.settled_pull(notes("expensive"), Conclusion::Success).await;
    world.database.execute("UPDATE daily_spend SET tokens = 5000000000").await;
    let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
    let closed = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    assert_says(&pull.check().title, &["today's budget"]);
    closed.close().await;
    let today = chrono::Utc::now().date_naive().and_time(chrono::NaiveTime::MIN).and_utc();
    let tomorrow = (today + chrono::Days::new(1)).timestamp_millis();
    assert_eq!(world.database.count(&format!("reports WHERE retry_at < {tomorrow}")).await, 0);

    world.database.execute("UPDATE daily_spend SET day = day - 1").await;
    assert!(hasten_retries(&world).await);

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(world.model.requests().iter().all(|request| !request.shows("find_user")));
}
