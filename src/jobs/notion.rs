//! Copies a review's latest wording to its pull request's page in Notion.

use std::time::Duration;

use super::Worker;
use crate::domain::TaskId;
use crate::domain::text::digest;
use crate::queue::JobError;
use crate::store::Lease;
use crate::{notion, render};

const MAX_BACKOFF: Duration = Duration::from_secs(900);

pub async fn run(worker: &Worker, lease: &Lease, review: TaskId) -> Result<(), JobError> {
    let store = &worker.store;
    let subject = &lease.task.subject;
    let notion =
        worker.notion.as_ref().ok_or_else(|| JobError::Fatal("Notion is not configured".to_owned()))?;
    let repository = worker.client(lease).web_url();
    let address = format!("{repository}/pull/{}", subject.pull);
    let document = store.read().require_document(review).await?;
    let markdown = render::notion_page(&document, &address, render::Links::to(repository));
    let new_digest = digest([&markdown]);
    let pull = store.read().pull(subject).await?;
    // Some workspaces have a lifetime limit on blocks, which an unchanged page must not use up.
    if pull.notion_digest.as_ref() == Some(&new_digest) {
        return Ok(store.succeed(lease).await?);
    }
    let title = format!("{} #{}", subject.repository.name, subject.pull);
    let page = match notion.write(pull.notion_page, &title, &markdown).await {
        Ok(page) => page,
        // Nothing waits for this task, so it is postponed for an outage of any length.
        Err(error @ notion::Error::Unavailable(wait, _)) => {
            let backoff = (lease.task.age / 4).clamp(Duration::from_secs(1), MAX_BACKOFF);
            return Ok(store.postpone(lease, wait.max(backoff), &error.to_string()).await?);
        }
        Err(error) => return Err(JobError::Fatal(error.to_string())),
    };
    let mut tx = store.begin_for_pull(lease).await?;
    tx.set_notion_page(subject, &page, &new_digest).await?;
    tx.succeed(lease).await?;
    Ok(tx.commit().await?)
}
