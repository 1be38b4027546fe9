//! Stops a task that a person no longer wants.

use super::{Service, reports};
use crate::domain::job::JobKind;
use crate::domain::task_view::TaskState;
use crate::domain::verdict::Gate;
use crate::domain::{Hold, Report, Repository, Review, Subject, TaskId};
use crate::store::{ActiveTask, Error, Tx};

impl Service {
    /// Settings that cannot be read must not keep a task from being stopped.
    pub(super) async fn gate_or_strictest(&self, repository: &Repository) -> Gate {
        self.policy(repository).await.map(|policy| policy.gate).unwrap_or_default()
    }
}

/// A cancelled review gets a report, so that its check says who cancelled it and offers to start again.
pub(super) async fn cancel(tx: &mut Tx, task: &ActiveTask, by: &str, gate: Gate) -> Result<(), Error> {
    let reason = format!("Cancelled by {by}.");
    if task.kind == JobKind::Review {
        let report = blank_report(&task.subject, Some(Hold::Cancelled { by: by.to_owned() }), gate);
        return stop_review(tx, task.id, report, &reason).await;
    }
    tx.end_task(task.id, TaskState::Cancelled, Some(&reason)).await
}

/// Ends an active review with `report` in place of its own.
pub(super) async fn stop_review(
    tx: &mut Tx,
    review: TaskId,
    report: Report,
    reason: &str,
) -> Result<(), Error> {
    reports::end_review(tx, review, report, TaskState::Cancelled, Some(reason)).await.map(drop)
}

pub(super) fn blank_report(subject: &Subject, waiting: Option<Hold>, gate: Gate) -> Report {
    Report::new(Review { head: Some(subject.head.clone()), waiting, ..Review::default() }, gate)
}
