//! Stores a review's report, and follows it until it is posted.

use super::checks::review_state;
use super::{ledgers, proofs, pulls};
use crate::domain::document::{Document, Edits, Revision};
use crate::domain::job::{Job, JobKind};
use crate::domain::task_view::TaskState;
use crate::domain::verdict::{Outcome, ReviewEvent};
use crate::domain::{Report, Review, Subject, TaskId};
use crate::gate::ReviewState;
use crate::publish::Posted;
use crate::store::{Error, Lease, NewReport, NewTask, Store, Tx};

/// Reviewing the same change again would add nothing.
pub(super) fn is_complete(report: &Report) -> bool {
    report.review.is_complete() || report.outcome == Outcome::Skipped
}

/// Ends a review with its report, and returns the task that will publish it. The caller holds the pull request's lock.
pub(super) async fn end_review(
    tx: &mut Tx,
    id: TaskId,
    report: Report,
    state: TaskState,
    reason: Option<&str>,
) -> Result<TaskId, Error> {
    let review = tx.review(id).await?;
    let mut report = apply_decisions(tx, &review.subject, report).await?;
    tx.usage(id).await?.apply_to(&mut report.review);
    copy_edits(tx, id, &review.subject).await?;

    let has_verdict = matches!(report.outcome, Outcome::Passed | Outcome::Blocked | Outcome::Incomplete);
    // A review that could not even begin has nothing to hold back, unless it lists earlier findings.
    let has_content = report.review.strategy.is_some() || !report.review.findings.is_empty();
    let is_draft = review.is_held && has_verdict && has_content;
    let conclusion = if is_draft { report.draft_placeholder().conclusion() } else { report.conclusion() };
    let is_final = is_complete(&report) || matches!(report.outcome, Outcome::Waiting | Outcome::Overridden);
    tx.add_report(id, NewReport { report: &report, conclusion, is_final, is_draft }).await?;
    tx.end_task(id, state, reason).await?;
    let new_task = NewTask { delivery: review.delivery_id.as_deref(), ..NewTask::default() };
    queue_publish(tx, id, &review.subject, new_task).await
}

pub(super) async fn queue_publish(
    tx: &mut Tx,
    review: TaskId,
    subject: &Subject,
    new_task: NewTask<'_>,
) -> Result<TaskId, Error> {
    if let Some(older) = tx.active_task(JobKind::Publish, subject).await? {
        tx.end_task(older.id, TaskState::Superseded, Some("A newer review of the pull request replaced it."))
            .await?;
    }
    tx.enqueue(&Job::Publish { review }, subject, new_task).await
}

/// Every report passes here under the pull request's lock, so a decision made during a review is never lost.
async fn apply_decisions(tx: &mut Tx, subject: &Subject, report: Report) -> Result<Report, Error> {
    let ledger = ledgers::load(tx, subject).await?;
    let mut report = report.dismiss(&[tx.dismissals(subject).await?, ledger.withdrawals()].concat());
    // A review that never began does not know which blockers are open.
    if report.outcome == Outcome::Incomplete && report.review.strategy.is_none() {
        report.review.findings = ledger.open_findings();
    }
    Ok(Report::new(Review { overridden: tx.override_of(subject).await?, ..report.review }, report.gate))
}

/// Edits outlive the report that they were made to. On another head only the edits to findings do, since the rest
/// describes the change as it was.
async fn copy_edits(tx: &mut Tx, review: TaskId, subject: &Subject) -> Result<(), Error> {
    let Some(earlier) = tx.last_reported_review(subject).await? else { return Ok(()) };
    let mut revisions = tx.revisions(earlier).await?;
    let Some(last) = revisions.last().cloned() else { return Ok(()) };
    if tx.review(earlier).await?.subject.head != subject.head {
        revisions.clear();
        if !last.edits.findings.is_empty() {
            let edits = Edits { strengths: None, recommendation: None, ..last.edits };
            revisions.push(Revision { number: 1, edits, ..last });
        }
    }
    for revision in &revisions {
        tx.add_revision(review, revision).await?;
    }
    Ok(())
}

/// Makes the check follow a dismissal or a withdrawal that has just been stored.
pub(super) async fn reissue_without_closed(
    tx: &mut Tx,
    subject: &Subject,
    reason: &str,
) -> Result<(), Error> {
    // On a draft no new report is stored now, so the next webhook must not settle for the old one.
    if let Some(last) = tx.last_reported_review(subject).await? {
        tx.clear_final(last).await?;
    }
    // An active review applies the decision when it ends.
    if tx.pull(subject).await?.is_ready_at(subject)
        && tx.active_task(JobKind::Review, subject).await?.is_none()
        && let Some(report) = tx.last_report(subject).await?
    {
        reissue(tx, subject, report, reason).await?;
    }
    Ok(())
}

/// Stores a report again after a dismissal or an override. Reports never change, so it gets a review task of its own,
/// which calls no model. The pull request must have no active review.
pub(super) async fn reissue(
    tx: &mut Tx,
    subject: &Subject,
    report: Report,
    reason: &str,
) -> Result<(), Error> {
    let earlier = tx.last_review_of_head(subject).await?;
    let review = tx.enqueue(&Job::Review, subject, NewTask::default()).await?;
    let publish = reuse(tx, review, report, reason).await?;
    // A pass has had its review posted already, and need not be withdrawn while the new report is published.
    if earlier
        .is_some_and(|earlier| matches!(review_state(&earlier), ReviewState::Finished(it) if it.passes()))
    {
        tx.save_result(publish, &Posted::default()).await?;
    }
    Ok(())
}

/// Ends `review` with an earlier report. A draft stays a draft. One that a person has posted keeps its marker, so that
/// no verdict is posted over theirs, and keeps their choice of event until the outcome changes.
pub(super) async fn reuse(
    tx: &mut Tx,
    review: TaskId,
    report: Report,
    reason: &str,
) -> Result<TaskId, Error> {
    let subject = tx.review(review).await?.subject;
    let mut earlier = None;
    if let Some(id) = tx.last_reported_review(&subject).await? {
        let document = earlier.insert(tx.require_document(id).await?);
        tx.set_held(review, document.is_draft).await?;
    }
    let publish = end_review(tx, review, report, TaskState::Succeeded, Some(reason)).await?;
    if let Some(Document { posted: Some((by, event)), marker, report: old, .. }) = earlier {
        let new = tx.require_document(review).await?;
        let event = if new.report.outcome == old.outcome { event } else { ReviewEvent::Comment };
        tx.set_posted(review, &Document { posted: Some((by, event)), marker, ..new }).await?;
    }
    Ok(publish)
}

/// Records that the review is on GitHub, which lets the check show its result. The task ends too if it `is_done`.
pub async fn record_posted(
    store: &Store,
    lease: &Lease,
    review: TaskId,
    posted: &Posted,
    is_done: bool,
) -> Result<(), Error> {
    let mut tx = store.begin_for_pull(lease).await?;
    tx.save_result(lease.task.id, posted).await?;
    tx.mark_dirty(&lease.task.subject);
    // A draft's edits can be to findings that earlier rounds have posted.
    if is_done && tx.is_requested_by_someone(lease.task.id).await? && !tx.revisions(review).await?.is_empty()
    {
        tx.enqueue(&Job::UpdatePosted { review }, &lease.task.subject, NewTask::default()).await?;
    }
    if is_done {
        proofs::queue_for_review(&mut tx, &lease.task.subject, review).await?;
        tx.succeed(lease).await?;
    }
    tx.commit().await
}

/// If the publish task is for a draft that a person posted, and GitHub has not taken it, fails the task and makes the
/// review a draft again, so that they can try again. Otherwise it does nothing and returns false.
pub async fn return_to_draft(
    store: &Store,
    lease: &Lease,
    review: TaskId,
    reason: &str,
) -> Result<bool, Error> {
    let mut tx = store.begin_for_pull(lease).await?;
    if !tx.is_requested_by_someone(lease.task.id).await? || tx.review(review).await?.is_posted {
        return Ok(false);
    }
    let placeholder = tx.require_document(review).await?.report.draft_placeholder();
    tx.set_draft(review, placeholder.conclusion()).await?;
    tx.end_task(lease.task.id, TaskState::Failed, Some(reason)).await?;
    tx.commit().await?;
    Ok(true)
}

/// Ends a publish task whose pull request has changed. GitHub is asked how, since the webhook that says so may be lost,
/// or may have been answered with this very review.
pub async fn withhold(store: &Store, lease: &Lease) -> Result<(), Error> {
    let task = &lease.task;
    let mut tx = store.begin_for_pull(lease).await?;
    tx.end_task(
        task.id,
        TaskState::Superseded,
        Some("The pull request changed before the review was posted."),
    )
    .await?;
    let new_task = NewTask { delivery: task.delivery.as_deref(), ..NewTask::default() };
    pulls::queue_refresh(&mut tx, &task.subject, new_task).await?;
    tx.commit().await
}
