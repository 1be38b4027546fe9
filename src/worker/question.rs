//! The question job: has a model answer `/tribunal ask`.

use std::sync::Arc;

use super::command::finding_of_thread;
use super::journal::StoredJournal;
use super::{Setback, Worker};
use crate::domain::command::Command;
use crate::domain::text::shorten;
use crate::render::{self, Links};
use crate::store::Claim;
use crate::{publish, review};

const MAX_ANSWER_BYTES: usize = 8000;

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (store, client) = (&worker.store, worker.client(claim));
    let order = store.order(claim).await?.order;
    let Some(Command::Ask(question)) = order.commands.first() else { return Ok(store.done(claim).await?) };
    let pull = client.pull(claim.task.subject.pull).await?;
    let ledger = store.ledger(claim).await?;
    let about = finding_of_thread(&client, pull.number, order.source, &ledger)
        .await?
        .map(|entry| entry.finding.clone());

    let (checkout, context) = worker.gather(&pull).await?;
    let journal = Arc::new(StoredJournal::new(store.clone(), claim.clone()));
    let job = review::Job { ledger, ..worker.job_on(&checkout, context, journal.clone()) };
    let answer = review::ask(job, question, about.as_ref()).await;
    checkout.close().await;

    let text = match answer.map_err(|error| journal.setback().unwrap_or(error.into()))? {
        Ok(answer) => render::sanitize(
            &shorten(&answer, MAX_ANSWER_BYTES),
            Some(&Links { repository: client.web_url() }),
        ),
        Err(reason) => format!("This could not be answered: {}", render::line(&reason)),
    };
    publish::answer(&client, order.source, &text, store, claim).await?;
    Ok(store.done(claim).await?)
}
