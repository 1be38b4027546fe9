//! Pull requests that cost nothing until a writer asks: outsiders' forks, and those older than the App.

use crate::support::github::CheckRun;
use crate::support::samples::{health_check, notes, project};
use crate::support::{Conclusion, Proposal, Pull, Setup, World, assert_says, only};

const LAST_YEAR: &str = "2025-01-01T00:00:00Z";

async fn public_world() -> World {
    let world = World::start().await;
    world.github.state().repo_mut(world.repo).private = false;
    world
}

fn outsiders_fork() -> Proposal {
    Proposal::from(health_check()).by("outsider").in_fork()
}

/// Opens a pull request of which the App is not told.
async fn old_pull(world: &World, repo: u64, proposal: impl Into<Proposal>) -> Pull<'_> {
    let (pull, _) = world.github.withholding(world.open_pull_in(repo, proposal)).await;
    let mut state = world.github.state();
    let old = state.repo_mut(repo).pull_mut(pull.number);
    (old.created_at, old.updated_at) = (LAST_YEAR.into(), LAST_YEAR.into());
    pull
}

async fn waits(pull: &Pull<'_>) -> CheckRun {
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired, "{}", pull.check().output());
    assert!(pull.check().actions.contains(&"review".into()));
    pull.check()
}

#[tokio::test]
async fn an_outsiders_fork_waits_for_a_writer_and_each_admission_covers_one_head() {
    let world = public_world().await;
    let pull = world.open_pull(outsiders_fork()).await;
    assert_says(&waits(&pull).await.output(), &["fork", "review"]);

    pull.command("outsider", "/review").await;
    pull.close().await;
    pull.reopen().await;
    waits(&pull).await;
    assert_eq!(world.model.calls(), 0);

    pull.command("maintainer", "/review").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let calls = world.model.calls();

    pull.push(notes("more")).await;
    let check = waits(&pull).await;
    assert_eq!(world.model.calls(), calls);

    pull.press("maintainer", &check, "review").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn an_admission_does_not_cover_a_head_that_was_pushed_after_it_was_written() {
    let world = public_world().await;
    let pull = world.settled_pull(outsiders_fork(), Conclusion::ActionRequired).await;
    let (_, late) = world.github.withholding(pull.comment("maintainer", "/review")).await;
    pull.push(notes("slipped in")).await;
    waits(&pull).await;

    world.github.deliver_all(&late).await;
    world.idle().await;

    waits(&pull).await;
    assert_eq!(world.model.calls(), 0);
    assert_says(&only(pull.comments()), &["again"]);
}

#[tokio::test]
async fn a_writers_fork_and_a_fork_of_a_private_repository_need_no_admission() {
    let world = World::start().await;
    world.settled_pull(Proposal::from(notes("private")).by("reader").in_fork(), Conclusion::Success).await;

    world.github.state().repo_mut(world.repo).private = false;
    world.settled_pull(Proposal::from(notes("public")).in_fork(), Conclusion::Success).await;
}

#[tokio::test]
async fn pull_requests_that_were_open_at_installation_wait_and_cost_nothing_until_someone_asks() {
    let world = World::start().await;
    world.github.act(|state| state.uninstall()).await;
    let pull = old_pull(&world, world.repo, health_check()).await;
    let draft = old_pull(&world, world.repo, Proposal::from(notes("draft")).draft()).await;

    world.github.act(|state| state.install()).await;

    assert_says(&waits(&pull).await.output(), &["installed"]);
    pull.push(notes("more")).await;
    let check = waits(&pull).await;
    world.idle().await;
    assert_eq!((pull.footprint(), draft.checks_on(&draft.head()).len()), (Default::default(), 0));

    pull.press("author", &check, "review").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    pull.push(notes("and more")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    draft.mark_ready().await;
    assert_eq!(draft.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn so_do_those_of_a_repository_that_is_added_later() {
    let world = World::start().await;
    world.github.state().installation.created_at = "2020-01-01T00:00:00Z".into();
    let warehouse = world.github.state().create_repository("warehouse", &project());
    world.github.state().repo_mut(warehouse).installed = false;
    let pull = old_pull(&world, warehouse, health_check()).await;

    world.github.act(|state| state.add_repository(warehouse)).await;

    waits(&pull).await;
    assert_eq!(world.model.calls(), 0);
    assert_eq!(world.open_pull_in(warehouse, notes("new")).await.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn so_do_those_that_the_service_finds_at_its_first_start_and_a_restart_adds_no_check() {
    let world = World::stopped(Setup::default()).await;
    let pull = old_pull(&world, world.repo, health_check()).await;

    world.restart().await;
    waits(&pull).await;
    world.restart().await;
    world.idle().await;

    assert_eq!((pull.checks_on(&pull.head()).len(), world.model.calls()), (1, 0));
}
