//! The claim loop for one kind of task.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::lease::Lease;
use super::{Worker, attempt};
use crate::domain::TaskKind;
use crate::store;

/// How soon a task that another process queued is noticed.
const POLL: Duration = Duration::from_secs(1);
/// The pause after another process got to a task first.
const YIELD: Duration = Duration::from_millis(20);
/// How long a database that does not answer may hold up a shutdown. Leases then run out by themselves.
const HAND_BACK_LIMIT: Duration = Duration::from_secs(10);

pub async fn run(worker: &Arc<Worker>, kind: TaskKind, shutdown: &CancellationToken) {
    let slots = Arc::new(Semaphore::new(worker.width(kind)));
    let running = TaskTracker::new();
    let working = async {
        while let Some(Ok(slot)) = shutdown.run_until_cancelled(slots.clone().acquire_owned()).await {
            let Some(lease) = next(worker, kind, shutdown).await else { break };
            let attempt = attempt::run(worker.clone(), lease, shutdown.clone());
            running.spawn(async move {
                attempt.await;
                drop(slot);
            });
        }
        running.close();
        running.wait().await;
    };
    let overdue = async {
        shutdown.cancelled().await;
        sleep(HAND_BACK_LIMIT).await;
    };
    tokio::select! {
        () = working => {}
        () = overdue => tracing::warn!("stopping without having handed back every {kind} task"),
    }
}

/// Waits for a task, or for the shutdown. That never interrupts a claim, which nobody would then hand back.
async fn next(worker: &Worker, kind: TaskKind, shutdown: &CancellationToken) -> Option<Lease> {
    let mut failing = false;
    loop {
        let mut changes = worker.store.queue_changes();
        // A connection that hangs must not hold the lane for ever. Whatever it claimed has run out by then.
        let looked = timeout(worker.lease().max(HAND_BACK_LIMIT), look(worker, kind)).await;
        let silent = |_| Err(store::Error::Unavailable("it does not answer".to_owned()));
        let looked = looked.unwrap_or_else(silent);
        if looked.is_ok() && std::mem::take(&mut failing) {
            worker.database_healed.notify_one();
        }
        let wait = match looked {
            Ok(Ok(lease)) => return Some(lease),
            Ok(Err(wait)) => wait,
            Err(error) => {
                if !std::mem::replace(&mut failing, true) {
                    tracing::error!("cannot look for {kind} tasks, and will keep trying: {error}");
                }
                POLL
            }
        };
        shutdown.run_until_cancelled(timeout(wait, changes.changed())).await?.ok();
    }
}

/// Takes a task, or says how long to wait before looking again.
async fn look(worker: &Worker, kind: TaskKind) -> Result<Result<Lease, Duration>, store::Error> {
    Ok(match worker.store.next_due(kind).await? {
        Some(Duration::ZERO) if worker.leaves_to_peers(kind).await? => Err(POLL),
        Some(Duration::ZERO) => Lease::take(&worker.store, kind, worker.lease()).await?.ok_or(YIELD),
        due => Err(due.map_or(POLL, |due| due.min(POLL))),
    })
}
