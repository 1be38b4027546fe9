//! Posts the answer to a command exactly once, in the place where the command was given.

use super::Error;
use super::marker::Marker;
use crate::domain::command::Source;
use crate::github::Client;
use crate::store::{Claim, Store};

const MAX_ANSWER_BYTES: usize = 60_000;
const STEP: &str = "answer";

pub async fn answer(
    client: &Client,
    source: Source,
    text: &str,
    store: &Store,
    claim: &Claim,
) -> Result<(), Error> {
    let (task, pull) = (&claim.task, claim.task.subject.pull);
    let marker = Marker::answer(&format!("{} {source:?} {:?}", task.id, task.delivery));
    if store.step(claim, STEP).await?.is_some() {
        let earlier = client.own_answers(pull, source).await?;
        if earlier.iter().any(|comment| marker.ends(&comment.body)) {
            return Ok(());
        }
    }
    store.save_step(claim, STEP, "sent").await?;
    let body = marker.post(MAX_ANSWER_BYTES, |_| text.to_owned());
    Ok(match source {
        Source::Thread { thread, .. } => match client.reply(pull, thread, &body).await {
            Err(error) if error.is_not_found() => client.comment(pull, &body).await,
            result => result,
        },
        Source::Conversation { .. } | Source::Check => client.comment(pull, &body).await,
    }?)
}
