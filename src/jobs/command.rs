//! Executes the commands of one comment or click: finds out who wrote it, reacts, and replies once.

use super::Worker;
use crate::domain::command::{Command, CommandBatch, HELP, Role, Source};
use crate::domain::write_limit::WritePriority;
use crate::github::{Client, Reaction};
use crate::queue::JobError;
use crate::render;
use crate::service::webhooks::BURST_WINDOW;
use crate::service::{CommandContext, SeenHead, ServiceError};
use crate::store::Lease;

/// The checkpoint with the reply's text. Once it is saved, only posting it is left.
const REPLY: &str = "command/reply";

pub async fn run(worker: &Worker, lease: &Lease, batch: CommandBatch) -> Result<(), JobError> {
    let store = &worker.store;
    let source = batch.source;
    let has_override = batch.commands.iter().any(|command| matches!(command, Command::Override(_)));
    let role = worker.client(lease).role(&batch.author).await?;
    let priority =
        if has_override && role == Role::Maintainer { WritePriority::Urgent } else { WritePriority::Normal };
    let client = worker.client(lease).with_priority(priority);

    let reply = match store.checkpoint(lease, REPLY).await? {
        Some(reply) => reply,
        None => handle(worker, lease, &client, batch, role).await?,
    };
    if !reply.is_empty()
        && let Err(error) = worker.reply_with(&client, lease, source, &reply).await
    {
        // The wait can be an hour, and an override must not queue behind it.
        store.save_checkpoint(lease, REPLY, &reply).await?;
        store.release_order(lease).await?;
        return Err(error);
    }
    Ok(store.succeed(lease).await?)
}

/// Someone with write access is told if nothing will come of their command.
pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    batch: &CommandBatch,
    reason: &str,
) -> Result<(), JobError> {
    if worker.client(lease).role(&batch.author).await? < Role::Writer {
        return Ok(());
    }
    worker.reply(lease, batch.source, &format!("This could not be done: {}.", render::line(reason))).await
}

/// Returns the reply, which may be empty.
async fn handle(
    worker: &Worker,
    lease: &Lease,
    client: &Client,
    mut batch: CommandBatch,
    role: Role,
) -> Result<String, JobError> {
    let repository = &lease.task.subject.repository;
    if batch.commands.iter().any(Command::is_plain) && !worker.service.policy(repository).await?.plain_command
    {
        batch.commands.retain(|command| !command.is_plain());
    }
    let position = worker.store.read().command_batch_position(lease.task.id).await?;
    if batch.commands.is_empty() || (role < Role::Writer && position > 1) {
        return Ok(String::new());
    }
    if role < Role::Writer {
        react(client, batch.source, Reaction::ThumbsDown).await;
        return Ok("Commands need write access to this repository.".to_owned());
    }
    if position > i64::from(worker.settings.limits.command_burst) {
        react(client, batch.source, Reaction::ThumbsDown).await;
        let minutes = BURST_WINDOW.as_secs() / 60;
        return Ok(format!(
            "That is too many commands in {minutes} minutes, so this one and the next are ignored. One comment can hold several."
        ));
    }
    react(client, batch.source, reaction(&batch.commands, role)).await;
    execute_all(worker, lease, &batch, role).await
}

async fn execute_all(
    worker: &Worker,
    lease: &Lease,
    batch: &CommandBatch,
    role: Role,
) -> Result<String, JobError> {
    let subject = &lease.task.subject;
    let is_click = batch.source == Source::Check;
    let mut paragraphs = Vec::new();
    for (index, command) in batch.commands.iter().enumerate() {
        let key = format!("command/{index}");
        let context = CommandContext {
            author: &batch.author,
            role,
            repository: &subject.repository,
            pull: subject.pull,
            source: Some(batch.source),
            delivery: lease.task.delivery.as_deref(),
            seen: Some(if is_click {
                SeenHead::Button(subject)
            } else {
                SeenHead::Comment(subject, batch.written_at)
            }),
            hold: false,
            checkpoint: Some((lease, &key)),
        };
        match worker.service.execute(&context, command).await {
            // The check itself shows that a click worked.
            Ok(_) if is_click => {}
            Ok(result) => paragraphs.extend(result.reply),
            Err(ServiceError::Refused { message, .. }) => paragraphs.push(message),
            Err(error) => return Err(error.into()),
        }
    }
    if batch.commands.iter().any(|command| matches!(command, Command::Help | Command::Unknown { .. })) {
        paragraphs.push(HELP.to_owned());
    }
    Ok(paragraphs.join("\n\n"))
}

fn reaction(commands: &[Command], role: Role) -> Reaction {
    if commands.iter().any(|command| role < command.required_role()) {
        Reaction::ThumbsDown
    } else if commands.iter().any(|command| matches!(command, Command::Unknown { .. })) {
        Reaction::Confused
    } else {
        Reaction::Eyes
    }
}

/// A command holds even if its comment has been deleted, or the reaction is rate limited.
async fn react(client: &Client, source: Source, reaction: Reaction) {
    if let Err(error) = client.react(source, reaction).await {
        tracing::warn!("cannot react to a command: {error}");
    }
}
