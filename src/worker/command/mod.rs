//! The command job: find out who is speaking, react, carry out each command, and answer once.

mod amend;
mod dismiss;
mod obey;

pub use dismiss::finding_of_thread;

use self::obey::Scene;
use super::{Setback, Worker};
use crate::domain::command::{Command, Order, Role, Source};
use crate::github::{Client, Reaction};
use crate::publish;
use crate::render;
use crate::store::{BURST_WINDOW, Claim, StoredOrder};

/// What a command came to.
enum Answer {
    /// It is under way, and what comes of it is its answer.
    Later,
    Done(String),
    Refused(String),
}

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (store, client) = (&worker.store, worker.client(claim));
    let StoredOrder { mut order, nth } = store.order(claim).await?;
    let (role, pull) = tokio::try_join!(client.role(&order.author), client.pull(claim.task.subject.pull))?;

    let scene = Scene::new(worker, claim, client.clone(), pull, role);
    if order.commands.iter().any(Command::is_plain) && !scene.policy().await?.plain_command {
        order.commands.retain(|command| !command.is_plain());
    }
    let text = if order.commands.is_empty() || (role < Role::Writer && nth > 1) {
        String::new()
    } else if role < Role::Writer {
        react(&client, &order, Reaction::Refused).await;
        "Commands need write access to this repository.".to_owned()
    } else if nth > worker.settings.limits.command_burst {
        react(&client, &order, Reaction::Refused).await;
        let minutes = BURST_WINDOW.as_secs() / 60;
        format!(
            "That is too many commands in {minutes} minutes, so this one and the next are ignored. One comment can hold several."
        )
    } else {
        react(&client, &order, reaction(&order, role)).await;
        obey_all(&scene, &order).await?
    };
    if !text.is_empty() {
        publish::answer(&client, order.source, &text, store, claim).await?;
    }
    Ok(store.done(claim).await?)
}

/// Someone who has given a command is told if nothing will come of it, as far as GitHub lets us.
pub async fn give_up(worker: &Worker, claim: &Claim, reason: &str) -> Result<(), Setback> {
    let (store, client) = (&worker.store, worker.client(claim));
    let order = store.order(claim).await?.order;
    if client.role(&order.author).await? >= Role::Writer {
        let text = format!("This could not be done: {}.", render::line(reason));
        publish::answer(&client, order.source, &text, store, claim).await?;
    }
    Ok(())
}

async fn obey_all(scene: &Scene<'_>, order: &Order) -> Result<String, Setback> {
    let mut paragraphs = Vec::new();
    for (index, command) in order.commands.iter().enumerate() {
        match scene.obey(order, index, command).await? {
            // A click is answered by the check.
            Answer::Done(_) if order.source == Source::Check => {}
            Answer::Done(text) | Answer::Refused(text) => paragraphs.push(text),
            Answer::Later => {}
        }
    }
    if order.commands.iter().any(|command| matches!(command, Command::Help | Command::Unknown { .. })) {
        paragraphs.push(render::HELP.to_owned());
    }
    Ok(paragraphs.join("\n\n"))
}

fn reaction(order: &Order, role: Role) -> Reaction {
    let any = |test: fn(&Command) -> bool| order.commands.iter().any(test);
    if role < Role::Maintainer && any(|command| matches!(command, Command::Override(_))) {
        Reaction::Refused
    } else if any(|command| matches!(command, Command::Unknown { .. })) {
        Reaction::Confused
    } else {
        Reaction::Seen
    }
}

/// A command holds even if its comment has been deleted, or GitHub takes no reaction.
async fn react(client: &Client, order: &Order, reaction: Reaction) {
    if let Err(error) = client.react(order.source, reaction).await {
        tracing::warn!("cannot react to a command: {error}");
    }
}
