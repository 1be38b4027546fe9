//! Executes the commands of one comment or click: finds out who wrote it, reacts, and replies once.

use super::{Worker, comment};
use crate::domain::command::{Command, CommandBatch, HELP, Role, Source};
use crate::domain::write_limit::WritePriority;
use crate::github::{Client, Reaction};
use crate::queue::JobError;
use crate::service::webhooks::{self, BURST_WINDOW};
use crate::service::{CommandContext, SeenHead, ServiceError};
use crate::store::Lease;
use crate::{publish, render};

/// The checkpoint with the reply's text. Once it is saved, only posting it is left.
const REPLY: &str = "command/reply";
/// The checkpoint that says that a comment without a command turned out to be meant for Tribunal.
const IS_FOR_APP: &str = "command/is-for-app";

pub async fn run(worker: &Worker, lease: &Lease, mut batch: CommandBatch) -> Result<(), JobError> {
    let store = &worker.store;
    batch.commands = comment::commands(worker, lease, &batch).await?;
    if batch.commands.is_empty() {
        return Ok(store.succeed(lease).await?);
    }
    if batch.text.is_some() && !batch.is_from_bot() {
        store.save_checkpoint(lease, IS_FOR_APP, "true").await?;
    }
    // A bot has come this far only if the repository lets it give commands.
    let role =
        if batch.is_from_bot() { Role::Writer } else { worker.client(lease).role(&batch.author).await? };
    let mut priority = WritePriority::Normal;
    if let Some(command) = batch.commands.iter().find(|command| matches!(command, Command::Override(_)))
        && is_authorized(worker, lease, &batch, role, command).await?
    {
        priority = WritePriority::Urgent;
    }
    let client = worker.client(lease).with_priority(priority);

    let reply = match store.checkpoint(lease, REPLY).await? {
        Some(reply) => reply,
        None => handle(worker, lease, &client, &batch, role).await?,
    };
    if !reply.is_empty()
        && let Err(error) = post(worker, lease, &client, &batch, &reply).await
    {
        // The wait can be an hour, and an override must not queue behind it.
        store.save_checkpoint(lease, REPLY, &reply).await?;
        store.release_order(lease).await?;
        return Err(error);
    }
    Ok(store.succeed(lease).await?)
}

/// Whoever keeps replying past their limit, or resolving a thread, is told the same thing only once.
async fn post(
    worker: &Worker,
    lease: &Lease,
    client: &Client,
    batch: &CommandBatch,
    reply: &str,
) -> Result<(), JobError> {
    match batch.source {
        Source::Thread { thread, .. } if is_implicit(batch) => {
            Ok(publish::reply_once(client, lease.task.subject.pull, thread, reply).await?)
        }
        source => worker.reply_with(client, lease, source, reply).await,
    }
}

/// Someone with write access is told if nothing will come of their command.
pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    batch: &CommandBatch,
    reason: &str,
) -> Result<(), JobError> {
    let is_command = worker.store.read().command_batch_position(lease.task.id).await? > 0
        || worker.store.checkpoint(lease, IS_FOR_APP).await?.is_some();
    if !is_command || worker.client(lease).role(&batch.author).await? < Role::Writer {
        return Ok(());
    }
    worker.reply(lease, batch.source, &format!("This could not be done: {}.", render::line(reason))).await
}

/// Returns the reply, which may be empty.
async fn handle(
    worker: &Worker,
    lease: &Lease,
    client: &Client,
    batch: &CommandBatch,
    role: Role,
) -> Result<String, JobError> {
    if is_implicit(batch) {
        return execute_all(worker, lease, batch, role).await;
    }
    let burst = i64::from(worker.settings.limits.command_burst);
    let position = webhooks::count_batch(&worker.store, lease, &batch.author).await?;
    if position > burst + 1 || (role < Role::Writer && position > 1) {
        return Ok(String::new());
    }
    if role < Role::Writer {
        react(client, batch.source, Reaction::ThumbsDown).await;
        return Ok("Commands need write access to this repository.".to_owned());
    }
    if position > burst {
        react(client, batch.source, Reaction::ThumbsDown).await;
        let minutes = BURST_WINDOW.as_secs() / 60;
        return Ok(format!(
            "That is too many commands in {minutes} minutes, so this one and the next are ignored. One comment can hold several."
        ));
    }
    react(client, batch.source, reaction(worker, lease, batch, role).await?).await;
    execute_all(worker, lease, batch, role).await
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

fn is_implicit(batch: &CommandBatch) -> bool {
    batch.commands.iter().all(Command::is_implicit)
}

async fn is_authorized(
    worker: &Worker,
    lease: &Lease,
    batch: &CommandBatch,
    role: Role,
    command: &Command,
) -> Result<bool, JobError> {
    match worker.service.authorize(&lease.task.subject.repository, &batch.author, role, command).await {
        Ok(()) => Ok(true),
        Err(ServiceError::Refused { .. }) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

async fn reaction(
    worker: &Worker,
    lease: &Lease,
    batch: &CommandBatch,
    role: Role,
) -> Result<Reaction, JobError> {
    for command in &batch.commands {
        if !is_authorized(worker, lease, batch, role, command).await? {
            return Ok(Reaction::ThumbsDown);
        }
    }
    let is_unclear =
        |command: &Command| matches!(command, Command::Unknown { .. } | Command::Misplaced { .. });
    Ok(if batch.commands.iter().any(is_unclear) { Reaction::Confused } else { Reaction::Eyes })
}

/// A command holds even if its comment has been deleted, or the reaction is rate limited.
async fn react(client: &Client, source: Source, reaction: Reaction) {
    if let Err(error) = client.react(source, reaction).await {
        tracing::warn!("cannot react to a command: {error}");
    }
}
