//! The checks and the transaction that all commands share.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::domain::command::{Role, Source};
use crate::domain::text::utc_minute;
use crate::domain::{Pull, PullNumber, Repository, Subject, TaskId};
use crate::github::Client;
use crate::service::{ErrorKind, Service, ServiceError, pulls};
use crate::store::{Lease, NewTask, PullVersion, Tx};

const HOUR: Duration = Duration::from_secs(3600);

/// Who gave a command, and where.
#[derive(Clone, Copy)]
pub struct CommandContext<'a> {
    pub author: &'a str,
    pub role: Role,
    pub repository: &'a Repository,
    pub pull: PullNumber,
    /// Absent for the API and the dashboard.
    pub source: Option<Source>,
    pub delivery: Option<&'a str>,
    pub seen: Option<SeenHead<'a>>,
    /// A review that it starts is held as a draft.
    pub hold: bool,
    /// Where a task saves the result, so that its retry does not execute the command again.
    pub checkpoint: Option<(&'a Lease, &'a str)>,
}

/// The state of the pull request that the author was looking at.
#[derive(Clone, Copy)]
pub enum SeenHead<'a> {
    /// A button belongs to one head.
    Button(&'a Subject),
    /// The head that was known when the comment came, and the time at which it was written, by GitHub's clock.
    Comment(&'a Subject, Option<i64>),
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandResult {
    /// For a comment. Absent if the task that it started will reply.
    pub reply: Option<String>,
    /// The task that does the work.
    pub task: Option<TaskId>,
    /// That task did not exist before.
    pub is_new: bool,
}

impl CommandResult {
    pub fn reply(text: impl Into<String>) -> Self {
        Self { reply: Some(text.into()), ..Self::default() }
    }
}

/// One try at a command, against the pull request as GitHub has it now.
pub struct Execution<'a> {
    pub service: &'a Service,
    pub context: &'a CommandContext<'a>,
    pub client: Client,
    pub pull: Pull,
    pub subject: Subject,
    version: PullVersion,
}

impl<'a> Execution<'a> {
    pub async fn start(service: &'a Service, context: &'a CommandContext<'a>) -> Result<Self, ServiceError> {
        let client = service.app()?.repository(context.repository);
        let version = service.store.read().pull_version(context.repository.id, context.pull).await?;
        let pull = match client.pull(context.pull).await {
            Err(error) if error.is_not_found() => {
                let message = format!("{} has no pull request {}.", context.repository.name, context.pull);
                return Err(ServiceError::of_field(ErrorKind::NotFound, "itemNumber", message));
            }
            pull => pull?,
        };
        Ok(Self { service, context, client, subject: Subject::from(&pull), pull, version })
    }

    /// Whether the command is from the pull request's own author.
    pub fn is_by_author(&self) -> bool {
        self.pull.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(self.context.author))
    }

    pub fn require_open(&self) -> Result<(), ServiceError> {
        if !self.pull.open {
            return Err(wrong_state("This pull request is closed."));
        }
        Ok(())
    }

    /// For commands that give this head a result or spend money on it.
    pub async fn require_reviewable(&self) -> Result<(), ServiceError> {
        self.require_open()?;
        if self.pull.draft {
            return Err(wrong_state(
                "This pull request is a draft. It is reviewed once it is marked as ready.",
            ));
        }
        if self.pull.target_branch() != self.pull.default_branch
            && self.service.policy(&self.pull.repository).await?.exempts_branch(&self.pull)
        {
            return Err(wrong_state("Pull requests into this branch are exempt (`review.skip_branches`)."));
        }
        Ok(())
    }

    /// A button, and a comment that admits an outsider's code, must not apply to a head that its author did not see.
    pub async fn require_startable(&self) -> Result<(), ServiceError> {
        self.require_reviewable().await?;
        if matches!(self.context.seen, Some(SeenHead::Comment(..)))
            && !self.service.is_from_outsider(&self.pull).await?
        {
            return Ok(());
        }
        self.require_seen_head().await
    }

    pub async fn require_seen_head(&self) -> Result<(), ServiceError> {
        let store = &self.service.store;
        let has_moved = match self.context.seen {
            None => false,
            Some(SeenHead::Button(seen) | SeenHead::Comment(seen, None)) => !seen.same_change(&self.subject),
            // GitHub's times are in whole seconds, so a push in the same second counts.
            Some(SeenHead::Comment(seen, written_at)) => {
                !seen.same_change(&self.subject) || store.read().pull(seen).await?.moved_at >= written_at
            }
        };
        if has_moved {
            pulls::refresh_if_behind(store, &self.subject).await?;
            let head = self.pull.head.short();
            return Err(ServiceError::conflict(format!(
                "The pull request has changed, and its head is now {head}. Give the command again to apply it there."
            )));
        }
        Ok(())
    }

    /// Locks the pull request.
    pub async fn begin(&self) -> Result<Tx, ServiceError> {
        let mut tx = self.service.store.begin().await?;
        tx.save_repository(&self.subject.repository).await?;
        tx.lock_pull(&self.subject).await?;
        if let Some((lease, _)) = self.context.checkpoint {
            tx.check_lease(lease).await?;
        }
        Ok(tx)
    }

    /// Applies a push whose webhook has not arrived yet, so that the command acts on the review of the true head.
    pub async fn sync_pull(&self, tx: &mut Tx) -> Result<(), ServiceError> {
        let stored = tx.pull(&self.subject).await?;
        if !self.subject.is_ready_at(&self.pull) || pulls::is_up_to_date(tx, &stored, &self.subject).await? {
            return Ok(());
        }
        if stored.version != self.version {
            return Err(ServiceError::PullChanged);
        }
        let new_task = NewTask { requested_by: None, ..self.new_task() };
        pulls::apply_snapshot(tx, &stored, &(&self.pull).into(), new_task).await?;
        Ok(())
    }

    /// Counts a command that calls a model against its author's hourly limit.
    pub async fn count_as_paid(&self, tx: &mut Tx) -> Result<(), ServiceError> {
        let limit = self.service.settings.limits.paid_commands_per_hour;
        let (recent, oldest) = tx.count_paid_commands(&self.subject, self.context.author, HOUR).await?;
        if recent >= i64::from(limit) {
            let when =
                oldest.map(|time| format!(" Try again at {}.", utc_minute(time + HOUR.as_millis() as i64)));
            let message = format!(
                "One person can give {limit} commands or replies that call a model in an hour here \
                 (`limits.paid_commands_per_hour`).{}",
                when.unwrap_or_default()
            );
            return Err(ServiceError::new(ErrorKind::RateLimited, message));
        }
        Ok(tx.add_paid_command(&self.subject, self.context.author).await?)
    }

    pub fn new_task(&self) -> NewTask<'_> {
        NewTask {
            delivery: self.context.delivery,
            requested_by: Some(self.context.author),
            ..NewTask::default()
        }
    }

    pub async fn commit(&self, mut tx: Tx, result: CommandResult) -> Result<CommandResult, ServiceError> {
        if let Some((lease, key)) = self.context.checkpoint {
            tx.save_checkpoint(lease, key, &serde_json::json!(result).to_string()).await?;
        }
        tx.commit().await?;
        Ok(result)
    }
}

fn wrong_state(message: &str) -> ServiceError {
    ServiceError::of_field(ErrorKind::Conflict, "itemNumber", message)
}
