//! Queues the retries that are due, of checks and of reviews.

use std::time::Duration;

use super::{pulls, reviews};
use crate::domain::Subject;
use crate::domain::job::{Job, JobKind};
use crate::store::{Error, NewTask, Store, Tx};

/// GitHub ends a check run by itself after fourteen days.
const MAX_CHECK_RETRY_AGE: Duration = Duration::from_secs(14 * 24 * 3600);

/// Queues a task for each dirty commit that has none, and returns how many there were.
pub async fn retry_checks(store: &Store) -> Result<usize, Error> {
    let mut tx = store.begin().await?;
    tx.start_rechecks().await?;
    tx.commit().await?;
    let dirty = store.read().commits_to_retry(MAX_CHECK_RETRY_AGE).await?;
    for commit in &dirty {
        let mut tx = store.begin().await?;
        tx.lock_pull(&commit.subject).await?;
        // The longer a commit has been dirty, the longer until its next retry.
        tx.schedule_commit_retry(&commit.subject, commit.dirty_millis / 2).await?;
        tx.enqueue(&Job::SyncCheck, &commit.subject, NewTask::default()).await?;
        tx.commit().await?;
    }
    Ok(dirty.len())
}

/// Queues another review for each incomplete one whose retry is due, and returns how many there were.
pub async fn retry_reviews(store: &Store) -> Result<usize, Error> {
    let mut queued = 0;
    for earlier in store.read().reviews_to_retry().await? {
        let subject = &earlier.subject;
        let mut tx = store.begin().await?;
        tx.lock_pull(subject).await?;
        if tx.take_retry(earlier.id).await? && needs_retry(&mut tx, subject).await? {
            let review = tx.enqueue(&Job::Review, subject, NewTask::default()).await?;
            // What has passed triage once does not need a writer's approval again.
            if earlier.is_requested_or_started() {
                let scope = reviews::scope_to_continue(&mut tx, subject).await?;
                tx.set_scope(review, scope).await?;
            }
            tx.set_retries(review, earlier.retries + 1).await?;
            tx.set_held(review, earlier.is_held).await?;
            queued += 1;
        }
        tx.commit().await?;
    }
    Ok(queued)
}

async fn needs_retry(tx: &mut Tx, subject: &Subject) -> Result<bool, Error> {
    let stored = tx.pull(subject).await?;
    let Some(report) = tx.last_report(subject).await? else { return Ok(false) };
    Ok(stored.paused_by.is_none()
        && !report.review.gaps.is_empty()
        && report.review.overridden.is_none()
        && pulls::is_up_to_date(tx, &stored, subject).await?
        && tx.active_task(JobKind::Review, subject).await?.is_none())
}
