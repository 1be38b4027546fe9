//! Our limit on writes to GitHub: who shares it, what goes first, and what stays true while it is used up.

use crate::support::samples::{
    SAFE_QUERY, health_check, notes, safe_user_lookup, sql_injection, user_lookup,
};
use crate::support::{Conclusion, Proposal, ReviewState, Setup, World, assert_says, only};

async fn web(settings: &str) -> World {
    World::set_up(Setup { settings, without_worker: true, ..Setup::default() }).await
}

/// Makes it look as if this many writes were made in the current minute.
async fn use_up(world: &World, writes: u32) {
    let minute = chrono::Utc::now().timestamp() / 60;
    world
        .database
        .execute(&format!(r#"UPDATE write_counts SET json = '{{"created":{{"{minute}":{writes}}}}}'"#))
        .await;
}

async fn waits(world: &World, kind: &str) {
    let postponed = format!("tasks WHERE kind = '{kind}' AND state = 'queued' AND reason LIKE '%used up%'");
    world
        .until("the task is postponed", async || (world.database.count(&postponed).await > 0).then_some(()))
        .await;
}

#[tokio::test]
async fn when_reviews_have_used_their_share_new_pull_requests_still_get_a_check() {
    let world = World::with("github.writes_per_hour = 500").await;
    world.settled_pull(notes("first"), Conclusion::Success).await;
    use_up(&world, 400).await;

    let pull = world.open_pull(health_check()).await;

    waits(&world, "publish").await;
    let check = world.until("it has a check", async || pull.checks_on(&pull.head()).pop()).await;
    assert_eq!((check.conclusion, pull.reviews().len()), (None, 0));
    an_hour_passes(&world).await;
    assert_eq!((pull.settled_check().await, pull.reviews().len()), (Conclusion::Success, 1));
}

#[tokio::test]
async fn an_override_does_not_wait_for_the_limit_or_behind_a_reply_that_does() {
    for (used, runs, replies) in [(480, 2, 1), (500, 1, 0)] {
        let world = World::with("github.writes_per_hour = 500").await;
        let pull = world.blocked_pull().await;
        use_up(&world, used).await;
        pull.comment("author", "/tribunal help").await;
        waits(&world, "command").await;

        pull.comment("maintainer", "/tribunal override The shop is down").await;

        let is_done =
            || pull.check().conclusion == Some(Conclusion::Success) && pull.comments().len() == replies;
        world.until("the override shows", async || is_done().then_some(())).await;
        assert_eq!(
            (pull.checks_on(&pull.head()).len(), pull.review_states()),
            (runs, vec![ReviewState::Dismissed])
        );
        an_hour_passes(&world).await;
        world.idle().await;
        assert_eq!(pull.comments().len(), 2);
    }
}

#[tokio::test]
async fn a_check_does_not_wait_for_replies_in_threads() {
    let world = World::with("github.writes_per_hour = 500").await;
    let pull = world.blocked_pull().await;
    let thread = pull.thread(&sql_injection());
    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    use_up(&world, 400).await;

    let head = pull.push(safe_user_lookup()).await;

    waits(&world, "publish").await;
    let conclusion = world.until("the check ends", async || pull.checks_on(&head).pop()?.conclusion).await;
    assert_eq!((conclusion, pull.replies(thread).len()), (Conclusion::Success, 0));
    an_hour_passes(&world).await;
    world.idle().await;
    assert_says(&only(pull.replies(thread)), &["Fixed in"]);
}

#[tokio::test]
async fn a_pass_that_github_will_not_withdraw_is_replaced_from_the_reserve() {
    let world = World::with("github.writes_per_hour = 500").await;
    world.push("side", user_lookup());
    let pull = world.settled_pull(Proposal::from(health_check()).against("side"), Conclusion::Success).await;
    world.github.state().keeps_conclusions = true;
    use_up(&world, 480).await;

    pull.retarget("main").await;

    world.service.logs("GitHub accepted the request and kept the conclusion").await;
    let new = world.until("it has a new run", async || pull.checks_on(&pull.head()).get(1).cloned()).await;
    assert_eq!(new.conclusion, None);
}

#[tokio::test]
async fn a_pass_is_withdrawn_while_another_pull_requests_review_waits_and_returns_when_that_one_closes() {
    let world = World::with("github.writes_per_hour = 500").await;
    world.push("side", user_lookup());
    let side = world.settled_pull(Proposal::from(health_check()).against("side"), Conclusion::Success).await;
    use_up(&world, 500).await;

    let main = world.open_pull(Proposal::of_commit("Copy", &side.head())).await;

    waits(&world, "publish").await;
    waits(&world, "check").await;
    assert_eq!(main.check().conclusion, Some(Conclusion::ActionRequired));
    main.close().await;
    world
        .until("it passes", async || (side.check().conclusion == Some(Conclusion::Success)).then_some(()))
        .await;
}

#[tokio::test]
async fn workers_share_one_write_limit_and_a_new_worker_gets_no_fresh_one() {
    let world = web("github.writes_per_hour = 1").await;
    let first = world.worker("").await;
    world.open_pull(notes("a")).await;
    first.logs("postponed").await;
    first.terminate().await;

    let second = world.worker("").await;
    world.open_pull(notes("b")).await;
    second.logs("postponed").await;

    assert_eq!(only(world.github.requests_to("checks/create")).status, Some(201));
    assert!(world.github.requests_to("pulls/create-review").is_empty());
}

#[tokio::test]
async fn a_pass_does_not_outlive_its_base_while_the_hours_writes_are_used_up() {
    let world = World::with("github.writes_per_hour = 3").await;
    world.push("side", user_lookup());
    let pull = world.settled_pull(Proposal::from(health_check()).against("side"), Conclusion::Success).await;
    world.model.finds("code-reviewer", sql_injection());

    pull.retarget("main").await;

    world.service.logs("used up").await;
    assert_eq!(only(pull.checks_on(&pull.head())).conclusion, Some(Conclusion::ActionRequired));

    let waits =
        async || (world.database.count("tasks WHERE reason LIKE '%used up%'").await > 0).then_some(());
    world.until("the check task is put back", waits).await;
    an_hour_passes(&world).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

async fn an_hour_passes(world: &World) {
    world.database.execute("DELETE FROM write_counts").await;
    world.database.execute("UPDATE tasks SET due_at = created_at WHERE state = 'queued'").await;
}

#[tokio::test]
async fn an_advisory_check_stays_neutral_while_the_hours_writes_are_used_up() {
    let world = World::with("github.writes_per_hour = 3\ndefaults.gate.mode = 'advisory'").await;
    world.push("side", user_lookup());
    let pull = world.settled_pull(Proposal::from(health_check()).against("side"), Conclusion::Neutral).await;

    pull.retarget("main").await;

    world.service.logs("used up").await;
    assert_eq!(only(pull.checks_on(&pull.head())).conclusion, Some(Conclusion::Neutral));
}

#[tokio::test]
async fn a_write_that_cannot_be_counted_is_not_sent_and_the_database_is_blamed() {
    let world = web("").await;
    world.database.execute("ALTER TABLE write_counts RENAME TO missing").await;
    let pull = world.open_pull(notes("a")).await;
    let worker = world.worker("").await;

    worker.logs("could not be counted").await;
    worker.logs("the database failed").await;

    assert!(world.github.requests_to("checks/create").is_empty() && !worker.log().contains("used up"));
    world.database.execute("ALTER TABLE missing RENAME TO write_counts").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}
