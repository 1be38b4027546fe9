//! A review task, from the request for it to its end.

use std::time::Duration;

use super::{ledgers, pulls, reports};
use crate::domain::job::{Job, JobKind};
use crate::domain::task_view::TaskState;
use crate::domain::{Cause, Ledger, Report, Scope, Subject, TaskId};
use crate::store::{Error, Lease, NewTask, PullVersion, Store, Tx};

/// The stored state that decides whether a review starts automatically.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TriageFacts {
    /// Someone with write access asked for it, or an earlier attempt passed triage.
    pub is_requested: bool,
    pub paused_by: Option<String>,
    pub predates_install: bool,
    /// An earlier head of the pull request has had a result.
    pub has_earlier_result: bool,
    pub is_overridden: bool,
    /// Webhooks show every push up to this head to be from the pull request's author.
    pub is_authors_head: bool,
    pub other_pusher: Option<String>,
}

/// How a review task ended.
#[derive(Clone, Debug)]
pub struct Completion {
    pub report: Report,
    /// Absent if the review left the ledger as it was.
    pub ledger: Option<Ledger>,
    /// When to review again, if the head is still current then.
    pub retry_in: Option<Duration>,
    /// Why the task was given up, if it was.
    pub failure: Option<String>,
    /// The repository holds every review as a draft.
    pub hold: bool,
}

/// Queues a review with this scope. An automatic one that has not started is reused, and any other active one is
/// superseded, so the caller first checks whether that one is enough.
pub(super) async fn request(
    tx: &mut Tx,
    subject: &Subject,
    scope: Scope,
    new_task: NewTask<'_>,
) -> Result<TaskId, Error> {
    let stored = tx.pull(subject).await?;
    pulls::allow_reviews(tx, &stored, subject).await?;
    let scope = if scope == Scope::Changes { scope_to_continue(tx, subject).await? } else { scope };
    if let Some(active) = tx.active_task(JobKind::Review, subject).await?
        && tx.review(active.id).await?.is_requested_or_started()
    {
        tx.end_task(active.id, TaskState::Superseded, Some(&format!("A {scope} review was asked for.")))
            .await?;
    }
    let review = tx.enqueue(&Job::Review, subject, new_task).await?;
    tx.set_scope(review, scope).await?;
    if let Some(by) = new_task.requested_by {
        tx.set_requested_by(review, by).await?;
    }
    Ok(review)
}

/// The scope for finishing an incomplete review. An incomplete deep review stays deep, since the ledger
/// does not record at which depth an item was covered.
pub(super) async fn scope_to_continue(tx: &mut Tx, subject: &Subject) -> Result<Scope, Error> {
    let was_deep = tx.last_scope(subject).await? == Some(Scope::Deep);
    if was_deep && tx.last_report(subject).await?.is_some_and(|report| !report.review.gaps.is_empty()) {
        return Ok(Scope::Deep);
    }
    Ok(Scope::Changes)
}

/// Ends the review with the pull request's last report, if that is a complete one of the same change.
pub async fn reuse_report(store: &Store, lease: &Lease) -> Result<bool, Error> {
    let task = &lease.task;
    let mut tx = store.begin_for_pull(lease).await?;
    if tx.review(task.id).await?.is_requested_or_started() {
        return Ok(false);
    }
    let Some(report) = tx.last_report(&task.subject).await?.filter(reports::is_complete) else {
        return Ok(false);
    };
    reports::reuse(&mut tx, task.id, report, "This change was reviewed before.").await?;
    tx.commit().await?;
    Ok(true)
}

pub async fn triage_facts(tx: &mut Tx, lease: &Lease) -> Result<TriageFacts, Error> {
    let subject = &lease.task.subject;
    let pull = tx.pull(subject).await?;
    Ok(TriageFacts {
        is_requested: tx.review(lease.task.id).await?.is_requested_or_started(),
        is_authors_head: pull.author_head.as_ref() == Some(&subject.head),
        other_pusher: pull.other_pusher,
        paused_by: pull.paused_by,
        predates_install: pull.predates_install,
        has_earlier_result: tx.has_reviewed_other_head(subject).await?,
        is_overridden: tx.override_of(subject).await?.is_some(),
    })
}

/// Ends the review with a report that needed no model. False if a command has changed the facts since they were `seen`.
pub async fn skip(store: &Store, lease: &Lease, seen: &TriageFacts, report: Report) -> Result<bool, Error> {
    let mut tx = store.begin_for_pull(lease).await?;
    if triage_facts(&mut tx, lease).await? != *seen {
        return Ok(false);
    }
    reports::end_review(&mut tx, lease.task.id, report, TaskState::Succeeded, None).await?;
    tx.commit().await?;
    Ok(true)
}

/// Ends the review of a pull request into a branch that is not gated. False if a webhook has come since `version` was
/// read, since the pull request may have joined a stack.
pub async fn exempt(store: &Store, lease: &Lease, version: PullVersion) -> Result<bool, Error> {
    let task = &lease.task;
    let mut tx = store.begin_for_pull(lease).await?;
    if tx.pull(&task.subject).await?.version != version {
        return Ok(false);
    }
    tx.set_exempt(task.id, &task.subject, true).await?;
    tx.end_task(task.id, TaskState::Succeeded, Some("Pull requests into this branch are not reviewed."))
        .await?;
    tx.commit().await?;
    Ok(true)
}

/// Records that the review has passed triage. Returns its scope, and the ledger that it starts from.
pub async fn start(store: &Store, lease: &Lease) -> Result<(Scope, Ledger), Error> {
    let task = &lease.task;
    let mut tx = store.begin_for_pull(lease).await?;
    let scope = tx.review(task.id).await?.scope.unwrap_or(Scope::Changes);
    tx.set_scope(task.id, scope).await?;
    tx.set_exempt(task.id, &task.subject, false).await?;
    let ledger = ledgers::load(&mut tx, &task.subject).await?;
    tx.commit().await?;
    Ok((scope, ledger))
}

/// Stores the report and the ledger, queues the publish task and ends the review, all or nothing.
pub async fn finish(store: &Store, lease: &Lease, completion: Completion) -> Result<(), Error> {
    let Completion { report, ledger, retry_in, failure, hold } = completion;
    let task = &lease.task;
    lease.flush_usage().await;
    let mut tx = store.begin_for_pull(lease).await?;
    // Checkpoints let a retry pay only for what is missing. A replay would miss the same items again, though.
    if reports::is_complete(&report) || report.review.gaps.iter().any(|gap| gap.cause == Cause::MissedItems) {
        tx.delete_checkpoints(lease).await?;
    }
    if let Some(ledger) = &ledger {
        tx.save_ledger(&task.subject, ledger).await?;
    }
    if hold {
        tx.set_held(task.id, true).await?;
    }
    let state = if failure.is_some() { TaskState::Failed } else { TaskState::Succeeded };
    reports::end_review(&mut tx, task.id, report, state, failure.as_deref()).await?;
    if let Some(wait) = retry_in {
        tx.schedule_retry(task.id, wait).await?;
    }
    tx.commit().await
}
