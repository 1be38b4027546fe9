//! The API's and the dashboard's ways to start, retry and cancel a task. All but cancelling are commands.

use std::time::Duration;

use super::documents::require_latest;
use super::{CommandContext, RepoRef, SeenHead, Service, ServiceError, Viewer, cancel};
use crate::domain::command::{Command, MAX_REASON_CHARS, Source, Work};
use crate::domain::document::MAX_INSTRUCTION_CHARS;
use crate::domain::job::{FixRequest, Job, ProveRequest};
use crate::domain::selection::Selection;
use crate::domain::task_view::TaskView;
use crate::domain::text::one_line;
use crate::domain::{PullNumber, Repository, Scope, TaskId};

/// A page waits this long to learn whether a button would work.
const OFFER_TIMEOUT: Duration = Duration::from_secs(3);

/// The task that does what was asked.
pub struct Started {
    pub task: TaskView,
    pub is_new: bool,
}

/// Which buttons would work.
#[derive(Clone, Copy, Default)]
pub struct Offers {
    pub fix: bool,
    pub prove: bool,
}

impl Service {
    /// With `hold`, a review is held as a draft.
    pub async fn start(
        &self,
        viewer: &Viewer,
        repository: RepoRef<'_>,
        pull: PullNumber,
        command: Command,
        hold: bool,
    ) -> Result<Started, ServiceError> {
        let repository = self.repository(viewer, repository).await?;
        let context = CommandContext { hold, ..self.context(viewer, &repository, pull).await? };
        self.start_task(viewer, &context, &command).await
    }

    /// Does the same work again, for the same head. A review gets at least this scope.
    pub async fn retry(&self, viewer: &Viewer, id: TaskId, scope: Scope) -> Result<Started, ServiceError> {
        let task = self.task(viewer, id).await?;
        let context = self.context(viewer, &task.repository, task.item_number).await?;
        if task.state.is_active() {
            return Err(ServiceError::conflict(format!("the task is still {}", task.state)));
        }
        let job = self.store.read().job(id).await?;
        // A command in a finding's thread was about that finding alone.
        let thread = match &job {
            Job::Fix(FixRequest { source, .. }) | Job::Prove(ProveRequest { source, .. }) => {
                source.filter(|source| matches!(source, Source::Thread { .. }))
            }
            _ => None,
        };
        let command = match job {
            Job::Fix(request) => Command::Start(Work::Fix(request.selection)),
            Job::Prove(request) => Command::Start(Work::Prove(request.selection)),
            Job::CrossReview(request) => Command::Start(Work::CrossReview(request.implementer)),
            Job::Amend(request) => {
                return self.amend(viewer, request.review, request.parts, &request.instruction).await;
            }
            _ => Command::Review { scope: task.scope.max(scope), plain: false },
        };
        let subject = task.subject();
        let context = CommandContext {
            seen: Some(SeenHead::Button(&subject)),
            hold: task.is_held,
            source: thread,
            ..context
        };
        self.start_task(viewer, &context, &command).await
    }

    /// Starts a fix or a proof of a review's findings. `work` is [`Work::Fix`] or [`Work::Prove`].
    pub async fn start_for_findings(
        &self,
        viewer: &Viewer,
        id: TaskId,
        selection: Selection,
        work: fn(Selection) -> Work,
    ) -> Result<Started, ServiceError> {
        let task = self.task(viewer, id).await?;
        let context = self.context(viewer, &task.repository, task.item_number).await?;
        if let Err(id) = selection.pick(self.document(&task).await?.report.review.findings) {
            return Err(ServiceError::invalid("findings", &format!("names {id}, which is no open finding")));
        }
        let subject = task.subject();
        let context = CommandContext { seen: Some(SeenHead::Button(&subject)), ..context };
        self.start_task(viewer, &context, &Command::Start(work(selection))).await
    }

    /// Has a model reword parts of a review.
    pub async fn amend(
        &self,
        viewer: &Viewer,
        id: TaskId,
        parts: Vec<String>,
        instruction: &str,
    ) -> Result<Started, ServiceError> {
        let task = self.task(viewer, id).await?;
        let context = self.context(viewer, &task.repository, task.item_number).await?;
        self.document(&task).await?;
        require_latest(&mut self.store.read(), &task.subject(), id).await?;
        let instruction = instruction.trim().to_owned();
        if !(1..=MAX_INSTRUCTION_CHARS).contains(&instruction.chars().count()) {
            return Err(ServiceError::invalid(
                "instruction",
                &format!("must be 1 to {MAX_INSTRUCTION_CHARS} characters long"),
            ));
        }
        self.start_task(viewer, &context, &Command::Amend { parts, instruction }).await
    }

    /// Dismisses a finding of the pull request's latest review. Returns the review that is the latest afterwards.
    pub async fn dismiss(
        &self,
        viewer: &Viewer,
        id: TaskId,
        finding: &str,
        reason: &str,
    ) -> Result<TaskId, ServiceError> {
        let task = self.task(viewer, id).await?;
        let context = self.context(viewer, &task.repository, task.item_number).await?;
        let reason = one_line(reason);
        if !(1..=MAX_REASON_CHARS).contains(&reason.chars().count()) {
            return Err(ServiceError::invalid(
                "reason",
                &format!("must be 1 to {MAX_REASON_CHARS} characters long"),
            ));
        }
        let subject = task.subject();
        require_latest(&mut self.store.read(), &subject, id).await?;
        self.execute(&context, &Command::DismissOne { finding: finding.to_owned(), reason }).await?;
        Ok(self.store.read().last_reported_review(&subject).await?.unwrap_or(id))
    }

    /// What to offer for this review's findings. Nothing if GitHub does not answer in time.
    pub async fn offers(&self, review: &TaskView) -> Offers {
        if !self.settings.fix.enabled {
            return Offers::default();
        }
        let ask = async {
            let client = self.app()?.repository(&review.repository);
            let (layers, pull) =
                (self.layers(&review.repository).await?, client.pull(review.item_number).await?);
            let policy = layers.policy().fix;
            let may_run_code = layers.problem().is_none() && policy.enabled && !pull.from_fork;
            Ok::<_, ServiceError>(Offers {
                fix: may_run_code && client.push_remote().await.is_ok(),
                prove: may_run_code && policy.test_file.is_some(),
            })
        };
        tokio::time::timeout(OFFER_TIMEOUT, ask).await.ok().and_then(Result::ok).unwrap_or_default()
    }

    pub async fn cancel(&self, viewer: &Viewer, id: TaskId) -> Result<TaskView, ServiceError> {
        let subject = self.writable_task(viewer, id).await?.subject();
        let gate = self.gate_or_strictest(&subject.repository).await;
        let mut tx = self.store.begin().await?;
        tx.lock_pull(&subject).await?;
        let active = tx.active_tasks_of_pull(&subject).await?.into_iter().find(|task| task.id == id);
        let task = active.ok_or_else(|| ServiceError::conflict("the task has ended already"))?;
        cancel::cancel(&mut tx, &task, viewer.name(), gate).await?;
        tx.commit().await?;
        self.task(viewer, id).await
    }

    /// Fails unless the viewer has write access.
    async fn context<'a>(
        &self,
        viewer: &'a Viewer,
        repository: &'a Repository,
        pull: PullNumber,
    ) -> Result<CommandContext<'a>, ServiceError> {
        Ok(CommandContext {
            author: viewer.name(),
            role: self.require_writer(viewer, repository).await?,
            repository,
            pull,
            source: None,
            delivery: None,
            seen: None,
            hold: false,
            checkpoint: None,
        })
    }

    async fn start_task(
        &self,
        viewer: &Viewer,
        context: &CommandContext<'_>,
        command: &Command,
    ) -> Result<Started, ServiceError> {
        let result = self.execute(context, command).await?;
        let id = result.task.ok_or_else(|| ServiceError::conflict("this command starts no task"))?;
        Ok(Started { task: self.task(viewer, id).await?, is_new: result.is_new })
    }
}
