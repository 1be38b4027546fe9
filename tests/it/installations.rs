//! Repositories that are renamed, transferred, suspended or removed. Each is known by its id.

use crate::support::samples::{SAFE_QUERY, health_check, notes, project, safe_user_lookup, sql_injection};
use crate::support::{Conclusion, Pull, ReviewState, World, only};

async fn mirrors_number(world: &World, count: usize) {
    let left = async || (world.service.mirrors().len() == count).then_some(());
    world.until(&format!("{count} mirror(s) are left"), left).await;
}

async fn assert_ledger_was_kept(world: &World, pull: &Pull<'_>) {
    let before = pull.footprint();
    pull.push_empty_commit().await;
    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Failure, before));

    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    pull.push(safe_user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.review_states(), [ReviewState::Dismissed]);
}

#[tokio::test]
async fn a_renamed_repository_keeps_its_ledger_and_is_not_mistaken_for_the_one_that_takes_its_name() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    world.github.act(|state| state.rename_repository(world.repo, "store")).await;
    let namesake = world.github.state().create_repository("shop", &project());
    let other = world.open_pull_in(namesake, health_check()).await;

    assert_eq!((other.number, other.settled_check().await), (pull.number, Conclusion::Success));
    assert_ledger_was_kept(&world, &pull).await;
    assert_eq!(world.service.mirrors().len(), 2);
}

#[tokio::test]
async fn a_transferred_repository_keeps_its_ledger_under_the_new_owners_installation() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    world.github.act(|state| state.transfer_repository(world.repo, "buyer")).await;

    assert_ledger_was_kept(&world, &pull).await;
}

#[tokio::test]
async fn a_repository_that_is_transferred_to_an_owner_outside_the_allow_list_is_no_longer_served() {
    let world = World::with("github.owners = ['acme']").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let before = pull.footprint();

    world.github.act(|state| state.transfer_repository(world.repo, "buyer")).await;
    pull.push(notes("theirs")).await;
    pull.comment("maintainer", "/review").await;
    world.restart().await;
    world.idle().await;

    assert_eq!(pull.footprint(), before);
}

#[tokio::test]
async fn a_suspension_stops_the_spending_and_its_end_catches_up() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;

    world.github.act(|state| state.suspend()).await;
    agent.hung_up().await;
    agent.release();
    let meanwhile = world.open_pull(notes("meanwhile")).await;
    world.github.act(|state| state.unsuspend()).await;

    assert_eq!(meanwhile.settled_check().await, Conclusion::Success);
    world.idle().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let all_ended =
        async || pull.read(|repo| repo.check_runs.iter().all(|it| it.conclusion.is_some())).then_some(());
    world.until("every check has ended", all_ended).await;
}

#[tokio::test]
async fn a_removed_or_deleted_repository_loses_its_mirror_and_the_others_keep_theirs() {
    let world = World::start().await;
    world.settled_pull(health_check(), Conclusion::Success).await;
    let kept = only(world.service.mirrors());
    let [removed, deleted] =
        ["warehouse", "catalogue"].map(|name| world.github.state().create_repository(name, &project()));
    for repo in [removed, deleted] {
        world.open_pull_in(repo, health_check()).await.settled_check().await;
    }

    world.github.act(|state| state.remove_repository(removed)).await;
    mirrors_number(&world, 2).await;
    world.github.act(|state| state.delete_repository(deleted)).await;
    mirrors_number(&world, 1).await;

    assert_eq!(world.service.mirrors(), [kept]);
}

#[tokio::test]
async fn an_uninstall_stops_the_reviews_and_removes_the_mirrors() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    world.open_pull(health_check()).await;
    agent.reached().await;

    world.github.act(|state| state.uninstall()).await;

    agent.hung_up().await;
    mirrors_number(&world, 0).await;
    world.service.tidied_up().await;
    world.idle().await;
}

#[tokio::test]
async fn an_uninstall_of_which_no_event_is_left_is_noticed_at_the_next_start() {
    let world = World::start().await;
    world.settled_pull(health_check(), Conclusion::Success).await;
    world.kill();

    world.github.withholding(world.github.act(|state| state.uninstall())).await;
    world.restart().await;

    mirrors_number(&world, 0).await;
}
