//! Executes one command, whether it came from a comment, a check's button, the API or the dashboard.
//!
//! Each command is a method of `Execution` that checks, begins a transaction, changes things and commits. A refusal
//! returns before the commit, so it changes nothing.

mod dismissals;
mod execution;
mod model_tasks;
mod notes;
mod overrides;
mod reviews;

pub use self::dismissals::finding_of_thread;
use self::execution::Execution;
pub use self::execution::{CommandContext, CommandResult, SeenHead};
use super::pulls::MAX_FETCH_ATTEMPTS;
use super::{ErrorKind, Service, ServiceError};
use crate::domain::Repository;
use crate::domain::command::{Command, Role, Work, is_bot};
use crate::render;

impl Service {
    /// Fails unless someone with this role may give the command.
    pub async fn authorize(
        &self,
        repository: &Repository,
        author: &str,
        role: Role,
        command: &Command,
    ) -> Result<(), ServiceError> {
        if role >= command.required_role() {
            return Ok(());
        }
        let message = match command {
            _ if role < Role::Writer => "Commands need write access to this repository.",
            Command::Override(_)
                if !is_bot(author) && self.is_named_to_override(repository, author).await? =>
            {
                return Ok(());
            }
            Command::Override(_) => {
                "An override needs the maintain or admin role, or a place in `gate.override_by`."
            }
            _ => "This command needs the maintain or admin role.",
        };
        Err(ServiceError::new(ErrorKind::Forbidden, message))
    }

    pub async fn execute(
        &self,
        context: &CommandContext<'_>,
        command: &Command,
    ) -> Result<CommandResult, ServiceError> {
        self.authorize(context.repository, context.author, context.role, command).await?;
        if let Some((lease, key)) = context.checkpoint
            && let Some(saved) = self.store.checkpoint(lease, key).await?
        {
            return Ok(serde_json::from_str(&saved).map_err(crate::store::Error::from)?);
        }
        for _ in 0..MAX_FETCH_ATTEMPTS {
            match Execution::start(self, context).await?.dispatch(command).await {
                Err(ServiceError::PullChanged) => {}
                result => return result,
            }
        }
        Err(ServiceError::PullChanged)
    }
}

impl Execution<'_> {
    async fn dispatch(&self, command: &Command) -> Result<CommandResult, ServiceError> {
        match command {
            Command::Review { scope, .. } => self.review(*scope).await,
            Command::Cancel => self.cancel().await,
            Command::Pause => self.pause().await,
            Command::Resume => self.resume().await,
            Command::Dismiss(arguments) => self.dismiss(arguments).await,
            Command::DismissOne { finding, reason } => self.dismiss_one(finding, reason).await,
            Command::Override(reason) => self.override_check(reason).await,
            Command::ResolveThread => self.dismiss_resolved().await,
            Command::Remember(text) => self.remember(text).await,
            Command::Forget(id) => self.forget(id).await,
            Command::Reply { finding, text, mentions_app } => self.reply(finding, text, *mentions_app).await,
            Command::Misplaced { .. } => Ok(CommandResult::reply(
                "Nothing was done, since a command has to start its line. Write it on a line of its own, such as \
                 `/tribunal review`.",
            )),
            Command::Ask(question) => self.ask(question).await,
            Command::Start(Work::Fix(selection)) => self.fix(selection).await,
            Command::Start(Work::Prove(selection)) => self.prove(selection).await,
            Command::Start(Work::CrossReview(implementer)) => self.cross_review(implementer.clone()).await,
            Command::Amend { parts, instruction } => self.amend(parts, instruction).await,
            Command::Config => self.config().await,
            // The caller appends the help text to its reply.
            Command::Help => Ok(CommandResult::default()),
            Command::Unknown { line, .. } => Err(ServiceError::new(
                ErrorKind::Invalid,
                format!("{} is not a command.", render::code_span(line)),
            )),
        }
    }

    async fn config(&self) -> Result<CommandResult, ServiceError> {
        let layers = self.service.layers(self.context.repository).await?;
        let warning = layers.problem().map(|problem| {
            format!(
                "{} Reviews are incomplete until that is fixed. This table leaves the file out.\n\n",
                render::line(&problem)
            )
        });
        Ok(CommandResult::reply(warning.unwrap_or_default() + &render::settings_table(&layers.effective())))
    }
}
