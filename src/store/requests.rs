//! Work that is asked for, or called off, through the API and the dashboard.

use std::time::Duration;

use super::pulls::Version;
use super::tasks::End;
use super::transaction::Tx;
use super::{Error, Store};
use crate::domain::command::Commission;
use crate::domain::run::{Run, TaskType};
use crate::domain::{Report, Scope, Sighting, Subject, TaskId, TaskKind};

pub enum Request {
    Review { scope: Scope, hold: bool, by: String },
    Commission(Commission),
}

/// The task that does what was asked.
#[derive(Clone, Copy)]
pub struct Granted {
    pub task: TaskId,
    pub is_new: bool,
}

impl Store {
    /// `truth` is ready for review. Nothing if it differs from what we have, and newer news may have overtaken it.
    pub async fn request(
        &self,
        request: &Request,
        asked_at: Version,
        truth: &Sighting,
    ) -> Result<Option<Granted>, Error> {
        let (subject, mut tx) = (&truth.subject, self.begin().await?);
        tx.note_repository(&subject.repository).await?;
        tx.known_subject(&subject.repository, subject.pull).await?;
        let earlier = tx.active(TaskKind::Review, subject).await?.map(|active| active.id);
        if !tx.is_in_step(subject).await? {
            if tx.raise_version(subject).await? != asked_at {
                return Ok(None);
            }
            tx.apply(truth, None, Duration::ZERO).await?;
        }
        let granted = match request {
            Request::Commission(commission) => match tx.commissioned(commission.kind(), subject).await? {
                Some(task) => Granted { task, is_new: false },
                None => Granted { task: tx.commission(commission, subject, None).await?, is_new: true },
            },
            Request::Review { scope, hold, by } => {
                // A full review that takes the place of one that was to be published is published.
                let was_public = tx.will_publish(subject, earlier).await?;
                let task = tx.ask_for_review(subject, *scope, by, None).await?;
                let update = tx.sql("UPDATE tasks SET held = $2 WHERE id = $1");
                tx.run(update.bind(task.0).bind(i64::from(*hold && !was_public))).await?;
                Granted { task, is_new: earlier != Some(task) }
            }
        };
        tx.commit().await.map(|()| Some(granted))
    }

    /// `report` takes the place of a review's own. False if the task has ended already.
    pub async fn cancel(&self, run: &Run, reason: &str, report: Report) -> Result<bool, Error> {
        let (subject, mut tx) = (run.subject(), self.begin().await?);
        tx.lock_pull(&subject).await?;
        let lock = tx.sql("UPDATE tasks SET epoch = epoch WHERE id = $1 AND state IN ('queued', 'running')");
        if tx.run(lock.bind(run.id.0)).await? == 0 {
            return Ok(false);
        }
        tx.stop_worker(run.id);
        match run.task_type {
            TaskType::Review => tx.conclude(run.id, &subject, report, End::Cancelled, Some(reason)).await?,
            _ => tx.end_task(run.id, End::Cancelled, Some(reason)).await?,
        }
        tx.commit().await.map(|()| true)
    }
}

impl Tx {
    /// Whether `review` is still active, and not held.
    async fn will_publish(&mut self, of: &Subject, review: Option<TaskId>) -> Result<bool, Error> {
        let active = self.active(TaskKind::Review, of).await?;
        Ok(active.is_some_and(|active| Some(active.id) == review && !active.held))
    }

    /// Someone who wants the review published has joined it.
    pub async fn release_hold(&mut self, review: TaskId) -> Result<(), Error> {
        let update = self
            .sql("UPDATE tasks SET held = 0 WHERE id = $1 AND held = 1 AND state IN ('queued', 'running')");
        self.run(update.bind(review.0)).await.map(drop)
    }

    /// Returns the review of this head that has at least this scope, making it if need be. It admits no later head.
    pub async fn ask_for_review(
        &mut self,
        subject: &Subject,
        scope: Scope,
        by: &str,
        delivery: Option<&str>,
    ) -> Result<TaskId, Error> {
        self.lift_unasked(subject).await?;
        let active = self.active(TaskKind::Review, subject).await?;
        if let Some(active) = &active
            && active.scope >= Some(scope)
        {
            return Ok(active.id);
        }
        let scope = if scope == Scope::Changes { self.scope_to_continue(subject).await? } else { scope };
        let review = match active {
            Some(active) if active.scope.is_none() => active.id,
            shallower => {
                if let Some(shallower) = &shallower {
                    let reason = format!("A {} review was asked for.", scope.as_str());
                    self.revoke(shallower, End::Superseded, &reason).await?;
                }
                self.add_review(subject, delivery, Duration::ZERO).await?
            }
        };
        let update = self.sql(
            "UPDATE tasks SET depth = $2, requested_by = $3, due_at = CASE state WHEN 'queued' THEN {now} ELSE due_at END
             WHERE id = $1",
        );
        self.wake_workers();
        self.run(update.bind(review.0).bind(scope.as_str()).bind(by)).await.map(|_| review)
    }

    /// The scope of a review that does what is left of this head. An incomplete deep review stays deep, since the
    /// ledger does not record at which depth an item was covered.
    pub async fn scope_to_continue(&mut self, of: &Subject) -> Result<Scope, Error> {
        let select = self.sql(
            "SELECT 1 FROM tasks WHERE depth = 'deep' AND id = (
                 SELECT MAX(id) FROM tasks
                 WHERE repo_id = $1 AND pull_number = $2 AND kind = 'review' AND head = $3 AND base_branch = $4
                   AND depth IS NOT NULL)",
        );
        let select =
            select.bind(of.repository.id.0).bind(of.pull.0).bind(of.head.as_str()).bind(&of.base_branch);
        if self.row(select).await?.is_none() {
            return Ok(Scope::Changes);
        }
        let is_incomplete = self.last_report(of).await?.is_some_and(|report| !report.review.gaps.is_empty());
        Ok(if is_incomplete { Scope::Deep } else { Scope::Changes })
    }
}
