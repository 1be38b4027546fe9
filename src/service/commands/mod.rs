//! Executes one command, whether it came from a comment, a check's button, the API or the dashboard.
//!
//! Each command is a method of `Execution` that checks, begins a transaction, changes things and commits. A refusal
//! returns before the commit, so it changes nothing.

mod decisions;
mod execution;
mod model_tasks;
mod reviews;

pub use self::decisions::finding_of_thread;
use self::execution::Execution;
pub use self::execution::{CommandContext, CommandResult, SeenHead};
use super::pulls::MAX_FETCH_ATTEMPTS;
use super::{ErrorKind, Service, ServiceError};
use crate::config::{self, SETTINGS_PATH};
use crate::domain::command::{Command, Work};
use crate::render;

impl Service {
    /// The caller has checked that the sender has write access.
    pub async fn execute(
        &self,
        context: &CommandContext<'_>,
        command: &Command,
    ) -> Result<CommandResult, ServiceError> {
        if context.role < command.required_role() {
            return Err(ServiceError::new(
                ErrorKind::Forbidden,
                "This command needs the maintain or admin role.",
            ));
        }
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
            Command::Override(reason) => self.override_check(reason).await,
            Command::Ask(question) => self.ask(question).await,
            Command::Start(Work::Fix(selection)) => self.fix(selection).await,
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
        let mut reply = String::new();
        let settings =
            self.service.repository_settings(self.context.repository).await?.unwrap_or_else(|problem| {
                reply = format!(
                    "`{SETTINGS_PATH}` is invalid, {}. Reviews are incomplete until it is fixed. These are the defaults.\n\n",
                    render::line(&problem.to_string())
                );
                Default::default()
            });
        Ok(CommandResult::reply(
            reply + &render::settings_table(&config::effective_settings(&self.service.settings, &settings)),
        ))
    }
}
