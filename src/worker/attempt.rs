//! One attempt at a task: runs its job under the lease, and sees to whatever the job could not finish.

use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::lease::Lease;
use super::setback::{Next, Setback};
use super::{Worker, amend, command, cross_review, fix, group, review};
use crate::domain::TaskKind;
use crate::domain::text::count;
use crate::store::{self, Claim};
use crate::telemetry::METRICS;

const EVENT_DELAY: Duration = Duration::from_millis(200);

enum Ending {
    Done,
    Setback(Setback),
    Shutdown,
}

pub async fn run(worker: Arc<Worker>, mut lease: Lease, shutdown: CancellationToken) {
    let claim = lease.claim.clone();
    let task = &claim.task;
    // At the highest level, so that lines of every level carry these fields.
    let span = tracing::error_span!(
        "task",
        task = task.id.0,
        kind = %task.kind,
        repository = %task.subject.repository.name,
        pull = task.subject.pull.0,
        head = %task.subject.head.short(),
        delivery = task.delivery,
    );
    let attempt = async {
        let ending = if task.attempt > worker.settings.worker.max_attempts {
            let attempts = count(task.attempt as usize - 1, "attempt");
            Ending::Setback(Setback::Fatal(format!(
                "the worker stopped before it had finished, after {attempts}; it may have run out of memory"
            )))
        } else {
            let _relay = AbortOnDropHandle::new(tokio::spawn(relay_events(worker.clone(), claim.clone())));
            let (worker, claim) = (worker.clone(), claim.clone());
            supervise(lease.guard(Box::pin(async move { worker.job(&claim).await })), lease.keep(), &shutdown)
                .await
        };
        let next = match ending {
            Ending::Done => return METRICS.attempt(task.kind, "done"),
            Ending::Shutdown => Next::Postpone(Duration::ZERO, "the service was stopped".to_owned()),
            Ending::Setback(setback) => setback.next(task, &worker.settings.worker),
        };
        METRICS.attempt(task.kind, announce(&next));
        // Outlasting a short outage of the database saves the task an attempt, and the wait for its lease to end.
        let patience = ConstantBuilder::new().with_max_times(worker.lease().as_secs() as usize);
        let recording = (|| record(&worker, &claim, &next))
            .retry(patience)
            .when(|error| matches!(error, store::Error::Unavailable(_)) && !shutdown.is_cancelled());
        match recording.await {
            Ok(()) | Err(store::Error::Fenced) => {}
            Err(error) => tracing::error!("the task stays as it is until its lease runs out: {error}"),
        }
    };
    attempt.instrument(span).await;
}

/// The job runs apart, so that its panic is its own and its work cannot starve the heartbeat.
async fn supervise(
    job: impl Future<Output = Result<(), Setback>> + Send + 'static,
    lost: impl Future<Output = Setback>,
    shutdown: &CancellationToken,
) -> Ending {
    let mut job = tokio::spawn(job.in_current_span());
    let ending = tokio::select! {
        // Ctrl-C reaches child processes too, and a job that fails for that reason has used up no attempt.
        biased;
        () = shutdown.cancelled() => Ending::Shutdown,
        finished = &mut job => return match finished {
            Ok(Ok(())) => Ending::Done,
            Ok(Err(setback)) => Ending::Setback(setback),
            Err(_) => Ending::Setback(Setback::Fatal(
                "Tribunal hit an internal error; the service's log has the details".to_owned(),
            )),
        },
        lost = lost => Ending::Setback(lost),
    };
    job.abort();
    // Once this returns, the job's model calls are dropped and its worktree is on its way out.
    job.await.ok();
    ending
}

/// Most events ride along with the job's own writes. This takes those that have waited too long for one.
async fn relay_events(worker: Arc<Worker>, claim: Claim) {
    loop {
        claim.has_logged().await;
        tokio::time::sleep(EVENT_DELAY).await;
        // The heartbeat deals with a database that is down, and with a claim that is lost.
        worker.store.flush_events(&claim).await.ok();
    }
}

/// Logs it, and returns its name in the metrics.
fn announce(next: &Next) -> &'static str {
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
            tracing::warn!("failed, and is tried again in {} s: {reason}", wait.as_secs());
            "failed"
        }
        Next::GiveUp(reason) => {
            tracing::error!("given up: {reason}");
            "given_up"
        }
    }
}

async fn record(worker: &Worker, claim: &Claim, next: &Next) -> Result<(), store::Error> {
    match next {
        Next::Leave => Ok(()),
        Next::Postpone(wait, reason) => worker.store.postpone(claim, *wait, reason).await,
        Next::Retry(wait, reason) => worker.store.retry(claim, *wait, reason).await,
        Next::GiveUp(reason) if claim.task.kind == TaskKind::Review => {
            review::give_up(worker, claim, reason).await
        }
        Next::GiveUp(reason) => {
            let told = match claim.task.kind {
                TaskKind::Command | TaskKind::Question => command::give_up(worker, claim, reason).await,
                TaskKind::Group => group::give_up(worker, claim, reason).await,
                TaskKind::Fix => fix::give_up(worker, claim, reason).await,
                TaskKind::CrossReview => cross_review::give_up(worker, claim, reason).await,
                TaskKind::Amend => amend::give_up(worker, claim, reason).await,
                _ => Ok(()),
            };
            if let Err(setback) = told {
                tracing::warn!("GitHub could not be told that the task was given up: {setback}");
            }
            worker.store.fail(claim, reason).await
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
            matches!(ending, Ending::Setback(Setback::Fatal(reason)) if reason.contains("internal error"))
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

        let ending = supervise(job, ready(Setback::Fenced), &CancellationToken::new()).await;

        assert!(matches!(ending, Ending::Setback(Setback::Fenced)));
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
