//! Several processes on one queue: who takes what, in which order, and within one allowance of writes.

use crate::support::program::Output;
use crate::support::samples::{health_check, notes, project, sql_injection, user_lookup};
use crate::support::{Conclusion, Proposal, Pull, Service, Setup, World, assert_says, http_client, only};

async fn web(settings: &str) -> World {
    World::set_up(Setup { settings, without_worker: true, ..Setup::default() }).await
}

#[tokio::test]
async fn the_web_process_only_queues_and_a_stopped_worker_hands_over_without_waiting_for_its_lease() {
    let world = web("worker.lease_seconds = 3600").await;
    world.model.finds("code-reviewer", sql_injection());
    let hold = world.model.hold("verifier");
    let pull = world.open_pull(user_lookup()).await;
    assert_eq!(
        (world.github.requests().len(), world.database.count("tasks WHERE state = 'queued'").await),
        (0, 2)
    );
    let first = world.worker("").await;
    hold.reached().await;
    let _second = world.worker("").await;

    assert!(first.terminate().await.success());

    hold.reached_by(2).await;
    hold.release();
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!((pull.reviews().len(), world.model.requests_by("code-reviewer").len()), (1, 1));
    assert!(!first.log().contains("listening"));
}

#[tokio::test]
async fn a_busy_repository_does_not_keep_another_waiting() {
    let world = web("worker.concurrency = 1").await;
    let quiet = world.github.state().create_repository("quiet", &project());
    for number in 0..5 {
        world.open_pull(notes(&format!("busy {number}"))).await;
    }
    world.open_pull_in(quiet, notes("quiet")).await;

    let _worker = world.worker("").await;
    world.idle().await;

    let order: Vec<_> = world.model.requests_by("pre-audit").iter().map(|it| it.shows("'quiet'")).collect();
    assert_eq!(order, [false, true, false, false, false, false]);
}

#[tokio::test]
async fn workers_share_one_allowance_of_writes_and_a_new_worker_gets_no_fresh_one() {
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
    world.database.execute("DELETE FROM allowances").await;
    world.database.execute("UPDATE tasks SET due_at = created_at WHERE state = 'queued'").await;
}

/// Two pull requests on one commit. The newer has passed, and the older's review waits for the hour's writes.
async fn pass_beside_a_waiting_review(world: &World) -> (Pull<'_>, Pull<'_>, Service) {
    world.push("side", user_lookup());
    let older = world.open_pull(Proposal::from(health_check()).against("side")).await;
    let newer = world.open_pull(Proposal::of_commit("Copy", &older.head()).against("side")).await;
    let review = format!("kind = 'review' AND pull_number = {}", newer.number);
    world.database.execute(&format!("UPDATE tasks SET due_at = 0 WHERE {review}")).await;
    let worker = world.worker("github.writes_per_hour = 2\nworker.concurrency = 1").await;
    let posting_waits = async |pull: u64| {
        let waiting = format!("tasks WHERE kind = 'publish' AND state = 'queued' AND pull_number = {pull}");
        let paced = format!("{waiting} AND reason LIKE '%used up%'");
        let holds = async || {
            (world.database.count("reports").await == 2 && world.database.count(&paced).await == 1)
                .then_some(())
        };
        world.until("both are reviewed, and one waits to post", holds).await;
    };
    posting_waits(newer.number).await;
    an_hour_passes(world).await;
    posting_waits(older.number).await;
    assert_eq!(newer.check().conclusion, Some(Conclusion::Success));
    (older, newer, worker)
}

async fn loses_its_pass(world: &World, pull: &Pull<'_>) {
    let withdrawn = async || (pull.check().conclusion == Some(Conclusion::ActionRequired)).then_some(());
    world.until("the pass is taken back", withdrawn).await;
}

#[tokio::test]
async fn a_pass_does_not_outlive_its_base_behind_another_pull_requests_waiting_review() {
    let world = web("worker.upkeep_seconds = 1").await;
    let (older, newer, paced) = pass_beside_a_waiting_review(&world).await;
    world.model.finds("code-reviewer", sql_injection());

    newer.retarget("main").await;

    loses_its_pass(&world, &newer).await;
    paced.terminate().await;
    an_hour_passes(&world).await;
    let _unhurried = world.worker("").await;
    world.idle().await;
    assert_eq!(newer.check().conclusion, Some(Conclusion::Failure));
    assert!(newer.checks_on(&newer.head()).iter().all(|check| check.conclusion.is_some()));
    assert_eq!((older.reviews().len(), newer.reviews().len()), (1, 2));
}

#[tokio::test]
async fn a_pass_that_was_taken_back_for_an_exempt_pull_request_returns_even_if_the_waiting_review_fails() {
    let world = web("worker.upkeep_seconds = 1").await;
    world.adopt_settings("review.skip_branches = ['release']");
    world.push("release", notes("release"));
    let (_, newer, paced) = pass_beside_a_waiting_review(&world).await;
    paced.terminate().await;
    world.open_pull(Proposal::of_commit("Backport", &newer.head()).against("release")).await;
    world
        .database
        .execute("UPDATE tasks SET due_at = due_at + 3600000 WHERE kind = 'review' AND state = 'queued'")
        .await;
    let paced = world.worker("github.writes_per_hour = 2").await;
    loses_its_pass(&world, &newer).await;
    paced.terminate().await;

    world
        .database
        .execute("UPDATE tasks SET attempts = 100 WHERE kind = 'publish' AND state = 'queued'")
        .await;
    an_hour_passes(&world).await;
    let _unhurried = world.worker("").await;

    world.idle().await;
    assert_eq!(world.database.count("tasks WHERE kind = 'publish' AND state = 'failed'").await, 1);
    assert_eq!(newer.check().conclusion, Some(Conclusion::Success));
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
    world.database.execute("ALTER TABLE allowances RENAME TO mislaid").await;
    let pull = world.open_pull(notes("a")).await;
    let worker = world.worker("").await;

    worker.logs("could not be counted against its allowance, and was not sent: the database failed").await;

    assert!(world.github.requests_to("checks/create").is_empty() && !worker.log().contains("used up"));
    world.database.execute("ALTER TABLE mislaid RENAME TO allowances").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_worker_serves_only_its_vital_signs_and_is_not_ready_on_a_full_disk() {
    let world = web("").await;
    let mut worker = world.worker("worker.listen = '127.0.0.1:0'").await;
    let status = async |url: String| http_client().get(url).send().await.unwrap().status().as_u16();
    for (path, expected) in
        [("/healthz", 200), ("/readyz", 200), ("/metrics", 401), ("/api/tasks", 404), ("/", 404)]
    {
        assert_eq!(status(worker.url() + path).await, expected, "{path}");
    }

    worker.reload("worker.min_free_mib = 1_000_000_000").await;

    assert_eq!(status(worker.url() + "/readyz").await, 503);
}

#[tokio::test]
async fn a_worker_with_a_full_disk_says_so_and_leaves_reviews_to_the_others() {
    let world = web("worker.lease_seconds = 3600").await;
    let pull = world.open_pull(notes("a")).await;
    let full = world.worker("worker.min_free_mib = 1_000_000_000").await;
    full.logs("can start no review: the disk is full").await;
    world.until("it has posted the check", async || pull.checks_on(&pull.head()).pop()).await;

    let _sound = world.worker("").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(!full.log().contains("postponed"));
}

#[tokio::test]
async fn a_check_ends_with_the_cause_when_every_workers_disk_is_full() {
    let world = web("worker.postpone_limit_seconds = 1\nworker.max_attempts = 1").await;
    let pull = world.open_pull(notes("a")).await;

    let _full = world.worker("worker.min_free_mib = 1_000_000_000").await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_says(&pull.check().summary, &["the disk is full"]);
}

#[tokio::test]
async fn a_worker_with_no_app_says_so_and_exits() {
    let world = World::stopped(Setup { without_app: true, ..Setup::default() }).await;
    let output = Output::of(world.service.program.command(&["worker"]), b"").await.exits(2);
    assert_says(&output.stderr, &["github.app_id"]);
}
