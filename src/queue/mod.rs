//! Claims tasks, keeps their leases and retries them. It does not know what a task is about.
//!
//! Each kind of job has its own claim loop and its own slots, so a queue of reviews delays neither a check nor a command.

mod attempt;
mod error;
mod heartbeat;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::attempt::Attempt;
pub use self::error::JobError;
use self::heartbeat::Heartbeat;
use crate::config::Settings;
use crate::domain::job::JobKind;
use crate::store::{self, Store};

/// How soon a task that another process queued is noticed.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The pause after another process claimed a task first.
const CONTENTION_DELAY: Duration = Duration::from_millis(20);
/// How long a database that does not answer may delay a shutdown. The leases then expire by themselves.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Queue {
    pub settings: Arc<Settings>,
    pub store: Store,
    pub shutdown: CancellationToken,
    /// Notified when the database answers again after an outage.
    pub database_recovered: Notify,
}

enum Polled {
    Claimed(Box<Heartbeat>),
    Wait(Duration),
}

impl Queue {
    /// Runs tasks of one kind until the shutdown, and returns once every running one is back in the queue.
    ///
    /// While `is_low_on_disk`, tasks are left to other workers. If none takes them, this one claims them, so that they are
    /// postponed with a reason and given up in the end.
    pub async fn serve<F>(&self, kind: JobKind, is_low_on_disk: impl Fn() -> bool, run: impl Fn(Attempt) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let slots = Arc::new(Semaphore::new(kind.rules().slots.unwrap_or(self.settings.worker.concurrency)));
        let running = TaskTracker::new();
        let working = async {
            while let Some(Ok(slot)) = self.shutdown.run_until_cancelled(slots.clone().acquire_owned()).await
            {
                let Some(heartbeat) = self.next_task(kind, &is_low_on_disk).await else { break };
                let attempt = run(Attempt::new(*heartbeat, self.settings.clone(), self.shutdown.clone()));
                running.spawn(async move {
                    attempt.await;
                    drop(slot);
                });
            }
            running.close();
            running.wait().await;
        };
        let shutdown_deadline = async {
            self.shutdown.cancelled().await;
            sleep(SHUTDOWN_TIMEOUT).await;
        };
        tokio::select! {
            () = working => {}
            () = shutdown_deadline => tracing::warn!("stopping before every {kind} task is back in the queue"),
        }
    }

    /// Waits for a task, or for the shutdown. A shutdown does not interrupt a claim, or the task would stay leased.
    async fn next_task(&self, kind: JobKind, is_low_on_disk: &impl Fn() -> bool) -> Option<Box<Heartbeat>> {
        let mut is_failing = false;
        loop {
            let mut changes = self.store.queue_changes();
            // A connection that hangs must not block the loop for ever. Any lease that it took has expired by then.
            let polled =
                timeout(self.lease_length().max(SHUTDOWN_TIMEOUT), self.poll(kind, is_low_on_disk)).await;
            let polled =
                polled.unwrap_or_else(|_| Err(store::Error::Unavailable("it does not answer".to_owned())));
            match &polled {
                Ok(_) if is_failing => self.database_recovered.notify_one(),
                Err(error) if !is_failing => {
                    tracing::error!("cannot poll for {kind} tasks; retrying: {error}")
                }
                _ => {}
            }
            is_failing = polled.is_err();
            match polled.unwrap_or(Polled::Wait(POLL_INTERVAL)) {
                Polled::Claimed(heartbeat) => return Some(heartbeat),
                Polled::Wait(wait) => {
                    _ = self.shutdown.run_until_cancelled(timeout(wait, changes.changed())).await?
                }
            }
        }
    }

    async fn poll(&self, kind: JobKind, is_low_on_disk: &impl Fn() -> bool) -> Result<Polled, store::Error> {
        let wait = self.store.next_due(kind).await?.unwrap_or(POLL_INTERVAL);
        if !wait.is_zero() {
            return Ok(Polled::Wait(wait.min(POLL_INTERVAL)));
        }
        if is_low_on_disk() && !self.store.is_stalled(kind, self.lease_length()).await? {
            return Ok(Polled::Wait(POLL_INTERVAL));
        }
        Ok(match Heartbeat::claim(&self.store, kind, self.lease_length()).await? {
            Some(heartbeat) => Polled::Claimed(heartbeat.into()),
            None => Polled::Wait(CONTENTION_DELAY),
        })
    }

    fn lease_length(&self) -> Duration {
        Duration::from_secs(self.settings.worker.lease_seconds)
    }
}
