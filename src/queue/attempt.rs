//! One attempt at a task: runs its job under the lease, and retries or gives up when that fails.

use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::error::{JobError, Next};
use super::heartbeat::Heartbeat;
use crate::config::Settings;
use crate::domain::text::count;
use crate::store::{self, Lease, Store};
use crate::telemetry::METRICS;

const EVENT_FLUSH_DELAY: Duration = Duration::from_millis(200);

pub struct Attempt {
    heartbeat: Heartbeat,
    settings: Arc<Settings>,
    shutdown: CancellationToken,
}

enum Ending {
    Done,
    Failed(JobError),
    Shutdown,
}

impl Attempt {
    pub(super) fn new(heartbeat: Heartbeat, settings: Arc<Settings>, shutdown: CancellationToken) -> Self {
        Self { heartbeat, settings, shutdown }
    }

    pub fn lease(&self) -> &Lease {
        &self.heartbeat.lease
    }

    /// A `job` that returns `Ok` has ended its task or put it back. `give_up` must end it, with the given reason.
    pub async fn run<F: Future<Output = Result<(), store::Error>>>(
        mut self,
        job: impl Future<Output = Result<(), JobError>> + Send + 'static,
        give_up: impl Fn(String) -> F,
    ) {
        let lease = &self.lease().clone();
        let store = &self.heartbeat.store.clone();
        let task = &lease.task;
        let ending = if task.attempt > self.settings.worker.max_attempts {
            let attempts = count(task.attempt as usize - 1, "attempt");
            Ending::Failed(JobError::Fatal(format!(
                "the worker stopped before it had finished, after {attempts}; it may have run out of memory"
            )))
        } else {
            let _flusher = AbortOnDropHandle::new(tokio::spawn(flush_events(store.clone(), lease.clone())));
            supervise(self.heartbeat.guard(Box::pin(job)), self.heartbeat.run(), &self.shutdown).await
        };
        let next = match ending {
            Ending::Done => return METRICS.attempt(task.kind, "done"),
            Ending::Shutdown => Next::Postpone(Duration::ZERO, "the service was stopped".to_owned()),
            Ending::Failed(error) => error.next(task, &self.settings.worker),
        };
        METRICS.attempt(task.kind, log(&next));

        let record = || async {
            match &next {
                Next::Leave => Ok(()),
                Next::Postpone(wait, reason) => store.postpone(lease, *wait, reason).await,
                Next::Retry(wait, reason) => store.retry(lease, *wait, reason).await,
                Next::GiveUp(reason) => give_up(reason.clone()).await,
            }
        };
        // Waiting out a short outage of the database saves the task an attempt, and the wait for its lease to expire.
        let each_second = ConstantBuilder::new().with_max_times(self.settings.worker.lease_seconds as usize);
        let is_outage =
            |error: &_| matches!(error, store::Error::Unavailable(_)) && !self.shutdown.is_cancelled();
        match record.retry(each_second).when(is_outage).await {
            Ok(()) | Err(store::Error::LeaseLost) => {}
            Err(error) => {
                tracing::error!("cannot update the task; it is retried when its lease expires: {error}")
            }
        }
    }
}

/// The job is spawned, so that its panic fails only this task and its work cannot starve the heartbeat.
async fn supervise(
    job: impl Future<Output = Result<(), JobError>> + Send + 'static,
    lease_lost: impl Future<Output = JobError>,
    shutdown: &CancellationToken,
) -> Ending {
    let mut job = tokio::spawn(job.in_current_span());
    let ending = tokio::select! {
        // Ctrl-C reaches child processes too, and a job that fails for that reason has used no attempt.
        biased;
        () = shutdown.cancelled() => Ending::Shutdown,
        finished = &mut job => return match finished {
            Ok(Ok(())) => Ending::Done,
            Ok(Err(error)) => Ending::Failed(error),
            Err(_) => Ending::Failed(JobError::Fatal(
                "Tribunal hit an internal error; the service's log has the details".to_owned(),
            )),
        },
        error = lease_lost => Ending::Failed(error),
    };
    job.abort();
    // Once this returns, the job's model calls are dropped and its worktree is being deleted.
    job.await.ok();
    ending
}

/// Most events are stored with the job's own writes. This stores those that have waited too long for one.
async fn flush_events(store: Store, lease: Lease) {
    loop {
        lease.wait_for_event().await;
        tokio::time::sleep(EVENT_FLUSH_DELAY).await;
        // The heartbeat deals with a database that is down, and with a lease that is lost.
        store.flush_events(&lease).await.ok();
    }
}

/// Returns its label in the metrics.
fn log(next: &Next) -> &'static str {
    match next {
        Next::Leave => {
            tracing::info!("stopped: the task has ended, or another worker has it");
            "left"
        }
        Next::Postpone(wait, reason) => {
            tracing::warn!("postponed for {} s: {reason}", wait.as_secs());
            "postponed"
        }
        Next::Retry(wait, reason) => {
            tracing::warn!("failed; retrying in {} s: {reason}", wait.as_secs());
            "failed"
        }
        Next::GiveUp(reason) => {
            tracing::error!("given up: {reason}");
            "given_up"
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    #[tokio::test]
    async fn a_panic_fails_its_own_task() {
        let ending = supervise(async { panic!("a bug") }, pending(), &CancellationToken::new()).await;
        assert!(
            matches!(ending, Ending::Failed(JobError::Fatal(reason)) if reason.contains("internal error"))
        );
    }

    #[tokio::test]
    async fn a_job_is_dropped_before_its_loss_is_reported() {
        let held = Arc::new(());
        let in_job = held.clone();
        let job = async move {
            let _held = in_job;
            pending().await
        };

        let ending = supervise(job, ready(JobError::LeaseLost), &CancellationToken::new()).await;

        assert!(matches!(ending, Ending::Failed(JobError::LeaseLost)));
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
