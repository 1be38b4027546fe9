//! The code of each job, in a file of its own, and the loops that run beside them. `domain/job.rs` declares the jobs.

mod amend;
mod command;
mod comment;
mod cross_review;
mod fix;
mod merge_group;
mod notion;
mod overrides;
mod poll;
mod preconditions;
mod prove;
mod publish;
mod question;
mod refresh_pull;
mod reply;
mod review;
mod sync_check;
mod task_store;
mod triage;
mod update_posted;
mod upkeep;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use strum::VariantArray;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::worker::Worker;
use crate::domain::job::{Job, JobKind};
use crate::queue::{Attempt, JobError, Queue};
use crate::service::reports;
use crate::store::{self, Lease};

/// How long deleting worktrees may delay a shutdown.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(60);

async fn run_job(worker: &Worker, lease: &Lease) -> Result<(), JobError> {
    match lease.job()? {
        Job::Review => review::run(worker, lease).await,
        Job::Publish { review } => publish::run(worker, lease, review).await,
        Job::SyncCheck => sync_check::run(worker, lease).await,
        Job::RefreshPull => refresh_pull::run(worker, lease).await.map(drop),
        Job::Command(batch) => command::run(worker, lease, batch).await,
        Job::Question(question) => question::run(worker, lease, &question).await,
        Job::Reply(request) => reply::run(worker, lease, &request).await,
        Job::RecordPatch => overrides::record_patch(worker, lease).await,
        Job::MergeGroup => merge_group::run(worker, lease).await,
        Job::Fix(request) => fix::run(worker, lease, &request).await,
        Job::Prove(request) => prove::run(worker, lease, &request).await,
        Job::CrossReview(request) => cross_review::run(worker, lease, &request).await,
        Job::Amend(request) => amend::run(worker, lease, &request).await,
        Job::UpdatePosted { review } => update_posted::run(worker, lease, review).await,
        Job::Notion { review } => notion::run(worker, lease, review).await,
    }
}

/// Fails the task, and tells whoever waits for it.
async fn give_up(worker: &Worker, lease: &Lease, reason: String) -> Result<(), store::Error> {
    let told = match lease.job() {
        Ok(Job::Review) => return review::give_up(worker, lease, &reason).await,
        Ok(Job::Publish { review })
            if reports::return_to_draft(&worker.store, lease, review, &reason).await? =>
        {
            return Ok(());
        }
        Ok(Job::Command(batch)) => command::give_up(worker, lease, &batch, &reason).await,
        Ok(Job::Question(question)) => question::give_up(worker, lease, &question, &reason).await,
        Ok(Job::Reply(request)) => reply::give_up(worker, lease, &request, &reason).await,
        Ok(Job::Fix(request)) => fix::give_up(worker, lease, &request, &reason).await,
        Ok(Job::Prove(request)) => prove::give_up(worker, lease, &request, &reason).await,
        Ok(Job::CrossReview(request)) => cross_review::give_up(worker, lease, &request, &reason).await,
        Ok(Job::Amend(request)) => amend::give_up(worker, lease, &request, &reason).await,
        _ => Ok(()),
    };
    if let Err(error) = told {
        tracing::warn!("cannot post that the task was given up: {error}");
    }
    worker.store.fail(lease, &reason).await
}

/// Works until `shutdown`, and returns once every running task is back in the queue and its worktree is deleted.
pub async fn run(worker: Worker, shutdown: CancellationToken) {
    let worker = &Arc::new(worker);
    let queue = Queue {
        settings: worker.settings.clone(),
        store: worker.store.clone(),
        shutdown: shutdown.clone(),
        database_recovered: Default::default(),
    };
    let claim_loops = JobKind::VARIANTS.iter().map(|&kind| {
        // A worker with a full disk always has a free slot, and would only postpone what others could do.
        let is_low_on_disk = move || {
            worker.has_peers && kind.rules().needs_checkout && worker.mirrors.check_free_space().is_err()
        };
        queue.serve(kind, is_low_on_disk, |attempt| run_attempt(worker.clone(), attempt))
    });
    let maintenance = async {
        tokio::join!(upkeep::run(worker), upkeep::prune(worker), poll::run(worker, &queue.database_recovered))
    };
    tokio::join!(join_all(claim_loops), shutdown.run_until_cancelled(maintenance));
    if tokio::time::timeout(CLEANUP_TIMEOUT, worker.mirrors.wait_for_cleanup()).await.is_err() {
        tracing::warn!("stopping before every worktree is removed; the next start removes the rest");
    }
}

async fn run_attempt(worker: Arc<Worker>, attempt: Attempt) {
    let lease = attempt.lease().clone();
    let task = &lease.task;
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
    let job = {
        let (worker, lease) = (worker.clone(), lease.clone());
        async move { run_job(&worker, &lease).await }
    };
    attempt.run(job, |reason| give_up(&worker, &lease, reason)).instrument(span).await;
}
