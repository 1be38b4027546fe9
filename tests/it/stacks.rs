//! Stacked pull requests. An upper layer is reviewed against the layer below, but merges into the stack's trunk.

use crate::support::github::MergeMethod;
use crate::support::samples::{health_check, notes};
use crate::support::{Change, Conclusion, Proposal, Pull, World, assert_says, only};

async fn layer_on<'a>(world: &'a World, lower: &Pull<'_>) -> Pull<'a> {
    let branch = format!("topic-{}", lower.number);
    let upper = world.open_pull(Proposal::from(notes("upper")).against(&branch)).await;
    world.idle().await;
    upper
}

#[tokio::test]
async fn an_upper_layer_passes_the_merge_queue_only_with_the_layers_below() {
    for method in [MergeMethod::Merge, MergeMethod::Squash] {
        let world = World::start().await;
        let lower = world.blocked_pull().await;
        let upper = layer_on(&world, &lower).await;
        for layer in [lower, upper] {
            layer.join_stack("main").await;
        }
        let check_of_group = async || {
            let group = upper.enqueue(method, None).await;
            world.idle().await;
            only(upper.checks_on(&group.head))
        };

        let blocked = check_of_group().await;
        lower.command("maintainer", "/tribunal override The shop is down").await;
        world.push("main", Change::new("Meanwhile").write("NEWS", "New\n"));
        let passed = check_of_group().await;

        assert_eq!(
            (blocked.conclusion, passed.conclusion),
            (Some(Conclusion::Failure), Some(Conclusion::Success))
        );
        assert_says(&passed.output(), &["#1", "#2"]);
    }
}

#[tokio::test]
async fn skip_branches_goes_by_the_trunk() {
    let world = World::with("defaults.review.skip_branches = ['topic-*', 'release']").await;
    let lower = world.settled_pull(health_check(), Conclusion::Success).await;
    let upper = layer_on(&world, &lower).await;
    assert!(upper.checks_on(&upper.head()).is_empty());

    upper.join_stack("main").await;
    assert_eq!(upper.settled_check().await, Conclusion::Success);

    world.push("release", notes("release"));
    world.push("backport", notes("backport"));
    let draft = world.open_pull(Proposal::from(health_check()).against("backport").draft()).await;
    draft.join_stack("release").await;
    draft.mark_ready().await;
    world.idle().await;
    assert!(draft.checks_on(&draft.head()).is_empty());
}

#[tokio::test]
async fn a_lower_layer_that_is_a_draft_keeps_the_group_from_passing() {
    let world = World::start().await;
    let lower = world.open_pull(Proposal::from(health_check()).draft()).await;
    let upper = layer_on(&world, &lower).await;
    for layer in [lower, upper] {
        layer.join_stack("main").await;
    }

    let group = upper.enqueue(MergeMethod::Squash, None).await;
    world.idle().await;

    assert_eq!(only(upper.checks_on(&group.head)).conclusion, Some(Conclusion::ActionRequired));
}
