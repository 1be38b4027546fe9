//! The jobs that take a saved revision to where the document has copies: the review on GitHub, and the page in Notion.
//!
//! Each writes the latest wording, and a pull request's go in order, so an older one can never end up on top.

use std::time::Duration;

use super::{Setback, Worker};
use crate::domain::text::digest;
use crate::store::Claim;
use crate::{notion, publish, render};

const LONGEST_PAUSE: Duration = Duration::from_secs(900);

pub async fn reword(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    if worker.store.is_publishing(claim).await? {
        return Ok(worker
            .store
            .postpone(claim, Duration::from_secs(1), "waiting for the review to be posted")
            .await?);
    }
    let client = worker.client(claim);
    let plan = super::publish::plan(worker, claim, &client).await?;
    if !publish::reword(&client, claim.task.subject.pull, &plan).await? {
        let reason = "this round posted no review of its own, so only the findings' threads were reworded";
        return Ok(worker.store.fail(claim, reason).await?);
    }
    Ok(worker.store.done(claim).await?)
}

pub async fn notion(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (store, subject) = (&worker.store, &claim.task.subject);
    let notion =
        worker.notion.as_ref().ok_or_else(|| Setback::Fatal("Notion is not configured".to_owned()))?;
    let address = format!("{}/pull/{}", worker.client(claim).web_url(), subject.pull);
    let markdown = render::notion_page(&store.document_for(claim).await?, &address);
    let ((page, synced), content) = (store.notion_page(subject).await?, digest([&markdown]));
    // Some workspaces have a lifetime allowance of blocks, which an unchanged page must not eat into.
    if synced.as_ref() != Some(&content) {
        match notion.write(page, &format!("{} #{}", subject.repository.name, subject.pull), &markdown).await {
            Ok(page) => store.note_notion_page(claim, &page, &content).await?,
            // Nothing waits for this task, so it outlasts an outage of any length.
            Err(error @ notion::Error::Unavailable(wait, _)) => {
                let pause = wait.max((claim.task.age / 4).clamp(Duration::from_secs(1), LONGEST_PAUSE));
                return Ok(store.postpone(claim, pause, &error.to_string()).await?);
            }
            Err(error) => return Err(Setback::Fatal(error.to_string())),
        }
    }
    Ok(store.done(claim).await?)
}
