//! A check belongs to a commit, so pull requests that share a head share a result: the worst of theirs.

use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{Conclusion, Proposal, Pull, World, assert_says};

/// A pull request that passes, since the injection is in its base.
async fn into_side_branch(world: &World) -> Pull<'_> {
    world.push("side", user_lookup());
    let pull = world.settled_pull(Proposal::from(health_check()).against("side"), Conclusion::Success).await;
    world.model.finds("code-reviewer", sql_injection());
    pull
}

async fn same_head_into_main<'a>(world: &'a World, pull: &Pull<'_>) -> Pull<'a> {
    world.open_pull(Proposal::of_commit("Ship the side branch", &pull.head())).await
}

async fn shown(world: &World, pull: &Pull<'_>) -> Option<Conclusion> {
    world.idle().await;
    pull.check().conclusion
}

#[tokio::test]
async fn a_pass_against_a_side_branch_gives_way_to_a_pending_check_ahead_of_the_queue() {
    let world = World::with("worker.concurrency = 1").await;
    let side = into_side_branch(&world).await;
    let agent = world.model.hold("code-reviewer");
    world.open_pull(notes("ahead in the queue")).await;
    agent.reached().await;

    let main = same_head_into_main(&world, &side).await;

    world.until("the head is not green", async || main.check().conclusion.is_none().then_some(())).await;
    agent.release();
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Failure));
}

#[tokio::test]
async fn a_later_pass_shows_the_others_block_until_that_pull_request_closes() {
    let world = World::start().await;
    let side = into_side_branch(&world).await;
    let main = same_head_into_main(&world, &side).await;
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Failure));

    side.command("author", "/review").await;
    assert_eq!(shown(&world, &side).await, Some(Conclusion::Failure));
    assert_says(&side.check().output(), &[&format!("#{}", main.number)]);

    main.close().await;
    assert_eq!(shown(&world, &side).await, Some(Conclusion::Success));
}

#[tokio::test]
async fn a_pull_request_gets_its_own_result_back_when_the_other_moves_on() {
    let world = World::start().await;
    let side = into_side_branch(&world).await;
    let main = same_head_into_main(&world, &side).await;
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Failure));

    main.push_empty_commit().await;

    assert_eq!(shown(&world, &side).await, Some(Conclusion::Success));
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Failure));
}

#[tokio::test]
async fn a_pass_is_not_shown_while_the_other_review_is_pending() {
    let world = World::start().await;
    let side = into_side_branch(&world).await;
    let verifier = world.model.hold("verifier");
    let main = same_head_into_main(&world, &side).await;
    verifier.reached().await;

    side.comment("author", "/review").await;
    world.until("it is answered", async || side.comments().pop()).await;
    side.tasks_finished().await;

    assert_eq!(main.check().conclusion, None);
    verifier.release();
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Failure));
    assert!(main.checks_on(&main.head()).iter().all(|check| check.conclusion.is_some()));
}

#[tokio::test]
async fn an_override_of_one_pull_request_does_not_waive_the_other() {
    let world = World::start().await;
    let side = into_side_branch(&world).await;
    let main = same_head_into_main(&world, &side).await;
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Failure));

    side.command("maintainer", "/tribunal override It is only a side branch").await;
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Failure));

    main.command("maintainer", "/tribunal override The shop is down").await;
    assert_eq!(shown(&world, &main).await, Some(Conclusion::Success));
}

#[tokio::test]
async fn a_skipped_authors_copy_of_a_blocked_head_does_not_make_it_pass() {
    let world = World::with("defaults.review.skip_authors = ['release[bot]']").await;
    let blocked = world.blocked_pull().await;
    world.push("side", notes("side"));

    world.open_pull(Proposal::of_commit("Copy", &blocked.head()).by("release[bot]").against("side")).await;

    assert_eq!(shown(&world, &blocked).await, Some(Conclusion::Failure));
}

#[tokio::test]
async fn closing_one_in_mid_review_leaves_the_other_its_result() {
    let world = World::start().await;
    let side = into_side_branch(&world).await;
    let verifier = world.model.hold("verifier");
    let main = same_head_into_main(&world, &side).await;
    verifier.reached().await;

    main.close().await;

    assert_eq!(shown(&world, &side).await, Some(Conclusion::Success));
}
