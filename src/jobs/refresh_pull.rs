//! Fetches a pull request from GitHub, and makes the queue follow it. Every review begins with this too.

use std::time::Duration;

use super::Worker;
use crate::domain::Pull;
use crate::queue::JobError;
use crate::service::pulls::{self, MAX_FETCH_ATTEMPTS, Refreshed};
use crate::store::{Lease, PullVersion};

/// Returns the pull request if the leased task is the review that it needs. Otherwise the task has ended.
pub async fn run(worker: &Worker, lease: &Lease) -> Result<Option<(Pull, PullVersion)>, JobError> {
    let subject = &lease.task.subject;
    let client = worker.client(lease);
    let recheck_after = Duration::from_secs(worker.settings.worker.upkeep_seconds);
    for _ in 0..MAX_FETCH_ATTEMPTS {
        let version = worker.store.read().pull_version(subject.repository.id, subject.pull).await?;
        let pull = client.pull(subject.pull).await?;
        match pulls::refresh(&worker.store, lease, version, &(&pull).into(), recheck_after).await? {
            Refreshed::Confirmed => return Ok(Some((pull, version))),
            Refreshed::Ended => {
                let head = pull.head.short();
                tracing::info!(
                    open = pull.open,
                    draft = pull.draft,
                    "fetched the pull request; its head is {head}"
                );
                return Ok(None);
            }
            Refreshed::Outdated => {}
        }
    }
    Err(JobError::waiting("the pull request changes faster than GitHub answers"))
}
