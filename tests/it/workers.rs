//! Several processes on one queue: who takes what, in which order.

use crate::support::program::Output;
use crate::support::samples::{notes, project, sql_injection, user_lookup};
use crate::support::{Conclusion, Setup, World, assert_says, http_client};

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
