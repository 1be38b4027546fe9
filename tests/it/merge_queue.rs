//! A merge group is not reviewed: it gets the outcomes of the pull requests in it.

use crate::support::github::{CheckRun, MergeGroup, MergeMethod};
use crate::support::samples::{health_check, notes};
use crate::support::{ANY_ROLE, Answer, Conclusion, Fault, Proposal, Pull, World, assert_says, only};

async fn check_of(world: &World, pull: &Pull<'_>, group: &MergeGroup) -> CheckRun {
    world.idle().await;
    only(pull.checks_on(&group.head))
}

#[tokio::test]
async fn a_group_of_a_passed_pull_request_passes_at_no_cost_however_it_is_merged() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.push("main", notes("meanwhile"));
    let before = pull.footprint();

    for method in [MergeMethod::Merge, MergeMethod::Squash] {
        let group = pull.enqueue(method, None).await;

        let check = check_of(&world, &pull, &group).await;
        assert_eq!((check.name.as_str(), check.conclusion), ("Tribunal", Some(Conclusion::Success)));
        assert_says(&check.output(), &[&format!("#{}", pull.number)]);
    }
    assert_eq!(pull.footprint(), before);
}

#[tokio::test]
async fn a_group_fails_if_any_pull_request_in_it_is_blocked() {
    let world = World::start().await;
    let blocked = world.blocked_pull().await;
    let clean = world.settled_pull(health_check(), Conclusion::Success).await;

    for method in [MergeMethod::Merge, MergeMethod::Squash] {
        let ahead = blocked.enqueue(method, None).await;
        let behind = clean.enqueue(method, Some(&ahead)).await;

        for group in [&ahead, &behind] {
            let check = check_of(&world, &clean, group).await;
            assert_eq!(check.conclusion, Some(Conclusion::Failure), "{method:?}: {}", check.output());
            assert_says(&check.output(), &[&format!("#{}", blocked.number)]);
        }
    }
}

#[tokio::test]
async fn overridden_and_skipped_pull_requests_get_through() {
    let world = World::with("defaults.review.skip_authors = ['release[bot]']").await;
    let overridden = world.blocked_pull().await;
    overridden.command("maintainer", "/tribunal override The shop is down").await;
    let skipped =
        world.settled_pull(Proposal::from(notes("1.1")).by("release[bot]"), Conclusion::Skipped).await;

    let ahead = overridden.enqueue(MergeMethod::Merge, None).await;
    let behind = skipped.enqueue(MergeMethod::Merge, Some(&ahead)).await;

    let conclusion = check_of(&world, &skipped, &behind).await.conclusion;
    assert!(matches!(conclusion, Some(Conclusion::Success | Conclusion::Skipped)), "{conclusion:?}");
}

#[tokio::test]
async fn a_head_that_was_not_wholly_reviewed_does_not_get_through() {
    let world = World::start().await;
    let unseen = world.settled_pull(notes("reviewed"), Conclusion::Success).await;
    world.model.answers(ANY_ROLE, Answer::Refusal);
    let incomplete = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
    world.github.withholding(unseen.push(notes("never announced"))).await;

    for pull in [incomplete, unseen] {
        let group = pull.enqueue(MergeMethod::Merge, None).await;

        let conclusion = check_of(&world, &pull, &group).await.conclusion;
        assert!(
            matches!(conclusion, Some(Conclusion::ActionRequired | Conclusion::Failure)),
            "{conclusion:?}"
        );
    }
}

#[tokio::test]
async fn a_group_gets_one_check_despite_repeated_events_and_an_unconfirmed_write() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.github.fail_once("checks/create", Fault::AppliedThen502);

    let group = pull.enqueue(MergeMethod::Merge, None).await;
    for action in ["checks_requested", "destroyed"] {
        world.github.act(|state| state.announce_group(pull.repo, &group, action)).await;
    }

    assert_eq!(check_of(&world, &pull, &group).await.conclusion, Some(Conclusion::Success));
}

#[tokio::test]
async fn a_group_that_cannot_be_looked_into_still_gets_a_check() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.github.fail_always("pulls/get", Fault::Error(404, "Not Found"));

    let group = pull.enqueue(MergeMethod::Merge, None).await;

    assert_eq!(check_of(&world, &pull, &group).await.conclusion, Some(Conclusion::ActionRequired));
}

#[tokio::test]
async fn a_group_outranks_a_pull_request_at_its_commit_only_while_it_can_merge() {
    let world = World::start().await;
    world.push("production", notes("production"));
    let blocked = world.blocked_pull().await;
    let group = blocked.enqueue(MergeMethod::Merge, None).await;
    let release = world.open_pull(Proposal::from(health_check()).against("production")).await;
    world.idle().await;

    release.move_head(|_, _| group.head.clone()).await;
    release.command("maintainer", "/tribunal override It was reviewed on main").await;
    assert_eq!(release.settled_check().await, Conclusion::Failure);

    blocked.close().await;
    release.rerun("maintainer").await;
    world.idle().await;

    assert_eq!(release.settled_check().await, Conclusion::Success);
    assert_says(&release.check().output(), &["It was reviewed on main"]);
}
