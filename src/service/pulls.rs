//! Keeps a pull request's review in step with its head, base branch and status.

use std::time::Duration;

use super::checks::review_state;
use crate::domain::job::{Job, JobKind};
use crate::domain::task_view::TaskState;
use crate::domain::verdict::Outcome;
use crate::domain::{PullSnapshot, PullStatus, Subject, TaskId};
use crate::gate::ReviewState;
use crate::store::{Error, Lease, NewTask, PullVersion, Store, StoredPull, StoredReview, Tx};

/// How often to fetch a pull request from GitHub, if webhooks keep arriving while it is being fetched.
pub const MAX_FETCH_ATTEMPTS: usize = 5;

/// What a snapshot did to the pull request's review.
pub enum Applied {
    Queued(TaskId),
    /// This review, active or complete, is of the same head and base branch.
    Existing(TaskId),
    Cancelled(TaskId),
    /// The pull request is closed or a draft, and had no review to cancel.
    NotReady,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refreshed {
    /// The leased task is the review that the pull request needs.
    Confirmed,
    /// The leased task has ended, and the queue holds whatever the pull request needs.
    Ended,
    /// A webhook came while GitHub was being asked, so it must be asked again.
    Outdated,
}

/// Takes the snapshot as true, and ends or queues reviews to match it. `stored` is the row, locked by the caller.
pub(super) async fn apply_snapshot(
    tx: &mut Tx,
    stored: &StoredPull,
    snapshot: &PullSnapshot,
    new_task: NewTask<'_>,
) -> Result<Applied, Error> {
    let subject = &snapshot.subject;
    let is_ready = snapshot.status == PullStatus::Ready;
    let mut updated = StoredPull {
        is_ready,
        is_draft: snapshot.status == PullStatus::Draft,
        title: snapshot.title.clone().or_else(|| stored.title.clone()),
        author: snapshot.author.clone().or_else(|| stored.author.clone()),
        ..stored.clone()
    };
    if !stored.subject(&subject.repository).same_change(subject) {
        updated.head = Some(subject.head.clone());
        updated.base_branch = Some(subject.base_branch.clone());
        updated.moved_at = snapshot.updated_at;
    }
    tx.save_pull(subject.repository.id, &updated).await?;
    if !(is_ready && stored.is_ready_at(subject)) {
        if is_ready {
            tx.mark_dirty(subject);
        }
        if stored.is_ready {
            tx.mark_dirty(&stored.subject(&subject.repository));
        }
    }

    // A pull request that is seen for the first time has no reviews to look up.
    if is_ready && stored.head.is_none() {
        return Ok(Applied::Queued(tx.enqueue(&Job::Review, subject, new_task).await?));
    }
    let active = tx.active_task(JobKind::Review, subject).await?;
    if !is_ready {
        let Some(active) = active else { return Ok(Applied::NotReady) };
        let reason = match snapshot.status {
            PullStatus::Draft => "The pull request became a draft.",
            _ => "The pull request was closed.",
        };
        tx.end_task(active.id, TaskState::Cancelled, Some(reason)).await?;
        return Ok(Applied::Cancelled(active.id));
    }
    if let Some(active) = active {
        if active.subject.same_change(subject) {
            return Ok(Applied::Existing(active.id));
        }
        let reason = if active.subject.head == subject.head {
            "The pull request's base branch changed.".to_owned()
        } else {
            format!("The pull request's head is now {}.", subject.head.short())
        };
        tx.end_task(active.id, TaskState::Superseded, Some(&reason)).await?;
    }
    match current_review(tx, subject).await? {
        Some(review) if review.is_final => Ok(Applied::Existing(review.id)),
        _ => Ok(Applied::Queued(tx.enqueue(&Job::Review, subject, new_task).await?)),
    }
}

/// The latest review of this change, unless it was cancelled or the ledger has since moved on to another head.
async fn current_review(tx: &mut Tx, subject: &Subject) -> Result<Option<StoredReview>, Error> {
    let Some(review) = tx.last_review_of_head(subject).await? else { return Ok(None) };
    let is_current = review.subject.same_change(subject)
        && review_state(&review) != ReviewState::Cancelled
        && tx.last_reported_review(subject).await? <= Some(review.id);
    Ok(is_current.then_some(review))
}

/// Whether the pull request is stored as ready at this head and base branch, and has a review of them.
pub(super) async fn is_up_to_date(
    tx: &mut Tx,
    stored: &StoredPull,
    subject: &Subject,
) -> Result<bool, Error> {
    Ok(stored.is_ready_at(subject) && current_review(tx, subject).await?.is_some())
}

/// A pull request from before the App was installed waits until someone asks for a review. This ends the wait.
pub(super) async fn allow_reviews(tx: &mut Tx, stored: &StoredPull, subject: &Subject) -> Result<(), Error> {
    if !stored.predates_install {
        return Ok(());
    }
    tx.set_predates_install(subject, false).await?;
    if let Some(last) = tx.last_reported_review(subject).await?
        && tx.review(last).await?.outcome == Some(Outcome::Waiting)
    {
        tx.clear_final(last).await?;
    }
    Ok(())
}

/// Has the pull request fetched from GitHub.
pub async fn queue_refresh(tx: &mut Tx, subject: &Subject, new_task: NewTask<'_>) -> Result<TaskId, Error> {
    // A refresh that is under way may have fetched it too early. This makes it fetch again.
    tx.raise_version(subject).await?;
    tx.enqueue(&Job::RefreshPull, subject, new_task).await
}

/// For a pull request that GitHub showed as ready for review.
pub(super) async fn refresh_if_behind(store: &Store, subject: &Subject) -> Result<(), Error> {
    let mut tx = store.begin().await?;
    let stored = tx.lock_pull(subject).await?;
    if !is_up_to_date(&mut tx, &stored, subject).await? {
        queue_refresh(&mut tx, subject, NewTask::default()).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// Acts on the snapshot that a review or refresh task fetched after reading `version`.
///
/// GitHub's API can lag behind its webhooks, so a snapshot that contradicts one is fetched again after `recheck_after`.
pub async fn refresh(
    store: &Store,
    lease: &Lease,
    version: PullVersion,
    snapshot: &PullSnapshot,
    recheck_after: Duration,
) -> Result<Refreshed, Error> {
    let task = &lease.task;
    let subject = &snapshot.subject;
    let mut tx = store.begin().await?;
    tx.save_repository(&subject.repository).await?;
    let stored = tx.lock_pull(subject).await?;
    tx.check_lease(lease).await?;

    let is_review = task.kind == JobKind::Review;
    let is_same_change = task.subject.same_change(subject);
    if is_review && is_same_change && snapshot.status == PullStatus::Ready {
        // The check can now say that the review is running.
        tx.mark_dirty(subject);
        tx.commit().await?;
        return Ok(Refreshed::Confirmed);
    }
    if stored.version != version {
        return Ok(Refreshed::Outdated);
    }
    let new_task = NewTask { delivery: task.delivery.as_deref(), ..NewTask::default() };
    apply_snapshot(&mut tx, &stored, snapshot, new_task).await?;
    if !is_review {
        tx.succeed(lease).await?;
    }
    if is_review || !is_same_change {
        queue_refresh(&mut tx, subject, NewTask { delay: recheck_after, ..new_task }).await?;
    }
    tx.commit().await?;
    Ok(Refreshed::Ended)
}
