//! One attempt at a task: runs its job under the lease, and sees to whatever the job could not finish.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::lease::{Lease, Lost};
use super::setback::{Next, Setback};
use super::{Worker, review};
use crate::domain::TaskKind;
use crate::domain::text::count;
use crate::store::{self, Claim};

enum Ending {
    Done,
    Setback(Setback),
    Lost(Lost),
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
            let (worker, claim) = (worker.clone(), claim.clone());
            supervise(async move { worker.job(&claim).await }, lease.keep(), &shutdown).await
        };
        match conclude(&worker, &claim, ending).await {
            Ok(()) | Err(store::Error::Fenced) => {}
            Err(error) => tracing::error!("the task stays as it is until its lease runs out: {error}"),
        }
    };
    attempt.instrument(span).await;
}

/// The job runs apart, so that its panic is its own and its work cannot starve the heartbeat.
async fn supervise(
    job: impl Future<Output = Result<(), Setback>> + Send + 'static,
    lost: impl Future<Output = Lost>,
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
        lost = lost => Ending::Lost(lost),
    };
    job.abort();
    // Once this returns, the job's model calls are dropped and its worktree is on its way out.
    job.await.ok();
    ending
}

async fn conclude(worker: &Worker, claim: &Claim, ending: Ending) -> Result<(), store::Error> {
    let store = &worker.store;
    let setback = match ending {
        Ending::Done => return Ok(()),
        Ending::Shutdown => return store.postpone(claim, Duration::ZERO, "the service was stopped").await,
        Ending::Lost(lost @ Lost::Expired) => Setback::Outage(Duration::ZERO, lost.to_string()),
        Ending::Lost(Lost::Fenced) => Setback::Fenced,
        Ending::Setback(setback) => setback,
    };
    match setback.next(&claim.task, &worker.settings.worker) {
        Next::Leave => {
            tracing::info!("stopped: {}", Lost::Fenced);
            Ok(())
        }
        Next::Postpone(wait, reason) => {
            tracing::warn!("postponed for {} s: {reason}", wait.as_secs());
            store.postpone(claim, wait, &reason).await
        }
        Next::Retry(wait, reason) => {
            tracing::warn!(
                attempt = claim.task.attempt,
                "failed, and is tried again in {} s: {reason}",
                wait.as_secs()
            );
            store.retry(claim, wait, &reason).await
        }
        Next::GiveUp(reason) => {
            tracing::error!("given up: {reason}");
            match claim.task.kind {
                TaskKind::Review => review::give_up(worker, claim, &reason).await,
                TaskKind::Publish | TaskKind::Check | TaskKind::Reconcile => store.fail(claim, &reason).await,
            }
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

        let ending = supervise(job, ready(Lost::Fenced), &CancellationToken::new()).await;

        assert!(matches!(ending, Ending::Lost(Lost::Fenced)));
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
