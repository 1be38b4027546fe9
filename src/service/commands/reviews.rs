//! `review`, `cancel`, `pause` and `resume`.

use super::execution::{CommandResult, Execution};
use crate::domain::job::{Job, JobKind};
use crate::domain::{Hold, Scope};
use crate::service::{ServiceError, cancel, reviews};

impl Execution<'_> {
    pub(super) async fn review(&self, scope: Scope) -> Result<CommandResult, ServiceError> {
        self.require_startable().await?;
        let mut tx = self.begin().await?;
        let earlier = tx.active_task(JobKind::Review, &self.subject).await?;
        let earlier = match earlier.filter(|task| task.subject.same_change(&self.subject)) {
            Some(task) => Some(tx.review(task.id).await?),
            None => None,
        };
        self.sync_pull(&mut tx).await?;

        let (task, reply) = match &earlier {
            Some(earlier) if earlier.scope >= Some(scope) => {
                (earlier.id, "This commit is being reviewed.".to_owned())
            }
            _ => {
                self.count_as_paid(&mut tx).await?;
                let extent = match scope {
                    Scope::Changes => "",
                    Scope::Full => " in full",
                    Scope::Deep => " in full, at depth `deep`",
                };
                let task = reviews::request(&mut tx, &self.subject, scope, self.new_task()).await?;
                (task, format!("Reviewing {}{extent}.", self.pull.head.short()))
            }
        };
        // It is held only if everyone who asked for it, or for the review that it replaces, wants that.
        tx.set_held(task, self.context.hold && earlier.as_ref().is_none_or(|earlier| earlier.is_held))
            .await?;
        let is_new = earlier.is_none_or(|earlier| earlier.id != task);
        self.commit(tx, CommandResult { reply: Some(reply), task: Some(task), is_new }).await
    }

    /// It works in any state of the pull request, since a fix can outlast a closing.
    pub(super) async fn cancel(&self) -> Result<CommandResult, ServiceError> {
        let gate = self.service.gate_or_strictest(self.context.repository).await;
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        let mut cancelled = Vec::new();
        for task in tx.active_tasks_of_pull(&self.subject).await? {
            if task.kind.rules().calls_model {
                cancel::cancel(&mut tx, &task, self.context.author, gate).await?;
                cancelled.push(task.kind);
            }
        }
        let reply = match cancelled.as_slice() {
            [] => "No review is running.",
            kinds if kinds.contains(&JobKind::Review) => "Cancelled. `/tribunal review` starts again.",
            _ => "Cancelled.",
        };
        self.commit(tx, CommandResult::reply(reply)).await
    }

    pub(super) async fn pause(&self) -> Result<CommandResult, ServiceError> {
        self.require_open()?;
        let by = self.context.author;
        let gate = self.service.gate_or_strictest(self.context.repository).await;
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        if let Some(review) = tx.active_task(JobKind::Review, &self.subject).await? {
            let report =
                cancel::blank_report(&review.subject, Some(Hold::Paused { by: by.to_owned() }), gate);
            cancel::stop_review(&mut tx, review.id, report, &format!("Paused by {by}.")).await?;
        }
        let reply = if tx.pull(&self.subject).await?.paused_by.is_some() {
            "Reviews are paused already."
        } else {
            tx.set_paused_by(&self.subject, Some(by)).await?;
            "Paused: new commits wait for `/tribunal review` or `/tribunal resume`."
        };
        self.commit(tx, CommandResult::reply(reply)).await
    }

    pub(super) async fn resume(&self) -> Result<CommandResult, ServiceError> {
        self.require_open()?;
        let subject = &self.subject;
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        let stored = tx.pull(subject).await?;
        tx.set_paused_by(subject, None).await?;
        let hold = tx.last_report(subject).await?.and_then(|report| report.review.waiting);
        let needs_review = matches!(hold, Some(Hold::Paused { .. } | Hold::Cancelled { .. }))
            && stored.is_ready_at(subject)
            && tx.active_task(JobKind::Review, subject).await?.is_none();
        if needs_review {
            self.count_as_paid(&mut tx).await?;
            tx.enqueue(&Job::Review, subject, self.new_task()).await?;
        }
        let reply =
            if needs_review || stored.paused_by.is_some() { "Resumed." } else { "Reviews are not paused." };
        self.commit(tx, CommandResult::reply(reply)).await
    }
}
