//! Works out what a comment asks of Tribunal, where that takes more than its webhook: the App's name, the thread that it
//! is in, or the bots that the repository listens to.

use super::Worker;
use crate::domain::command::{self, Command, CommandBatch, Intent};
use crate::domain::ledger::{Entry, State};
use crate::queue::JobError;
use crate::service::{finding_of_thread, ledgers};
use crate::store::Lease;

/// Empty if it asks for nothing.
pub async fn commands(
    worker: &Worker,
    lease: &Lease,
    batch: &CommandBatch,
) -> Result<Vec<Command>, JobError> {
    let mut commands = batch.commands.clone();
    if batch.text.is_some() || batch.is_from_bot() {
        let login = worker.client(lease).login().await?;
        if login.eq_ignore_ascii_case(&batch.author) {
            return Ok(Vec::new());
        }
        if let Some(text) = &batch.text {
            let app_name = login.trim_end_matches("[bot]");
            commands = command::parse(text, Some(app_name));
            if commands.is_empty() && !batch.is_from_bot() {
                commands.extend(of_intent(worker, lease, batch, Intent::read(text, app_name)).await?);
            }
        }
    }

    // A bot is answered only for exact commands, so that two bots cannot keep each other talking.
    let is_from_bot = batch.is_from_bot() && !commands.is_empty();
    if is_from_bot || commands.iter().any(Command::is_plain) {
        let policy = worker.service.policy(&lease.task.subject.repository).await?;
        commands.retain(|command| policy.plain_command || !command.is_plain());
        if is_from_bot {
            let is_allowed = policy.takes_commands_from_bot(&batch.author);
            commands
                .retain(|command| is_allowed && !matches!(command, Command::Unknown { .. } | Command::Help));
        }
    }
    Ok(commands)
}

async fn of_intent(
    worker: &Worker,
    lease: &Lease,
    batch: &CommandBatch,
    intent: Intent,
) -> Result<Option<Command>, JobError> {
    let (text, mentions_app) = match intent {
        Intent::NeedsNoAnswer => return Ok(None),
        Intent::Misplaced { plain } => return Ok(Some(Command::Misplaced { plain })),
        Intent::BareMention => return Ok(Some(Command::Help)),
        Intent::Mention(text) => (text, true),
        Intent::Unaddressed(text) => (text, false),
    };
    let subject = &lease.task.subject;
    let ledger = ledgers::load(&mut worker.store.read(), subject).await?;
    Ok(match finding_of_thread(&worker.client(lease), subject.pull, Some(batch.source), &ledger).await? {
        Some(Entry { finding, state: State::Open, .. }) => {
            Some(Command::Reply { finding: finding.id.clone(), text, mentions_app })
        }
        _ => mentions_app.then_some(Command::Ask(text)),
    })
}
