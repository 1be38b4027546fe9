//! Looks for missed webhooks, since GitHub never retries a delivery by itself.
//!
//! Failed deliveries are asked for again, which brings back commands and merge groups. Open pull requests are
//! compared with ours, which also finds events that are too old for that, or that were never sent.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::Worker;
use crate::domain::Repository;
use crate::domain::text::count;
use crate::github::webhook;
use crate::queue::JobError;
use crate::service::{catch_up, repositories};

/// An event that has failed this often is left to the operator.
const MAX_ATTEMPTS: usize = 4;
const MAX_REDELIVERIES: usize = 100;
const RETRY: Duration = Duration::from_secs(60);

pub async fn run(worker: &Worker, database_recovered: &Notify) {
    let interval = Duration::from_secs(worker.settings.worker.catch_up_seconds);
    let mut changes = worker.store.repository_changes();
    loop {
        let listed = logged("list the App's repositories", list_repositories(worker).await);
        scan_due_repositories(worker).await;
        let redelivered = logged("look for failed deliveries", redeliver(worker).await);
        tracing::info!(complete = listed.is_ok() && redelivered.is_ok(), "looked for missed events");

        let next = Instant::now()
            + if is_retryable(&listed) || is_retryable(&redelivered) {
                interval.min(RETRY)
            } else {
                interval
            };
        while Instant::now() < next {
            tokio::select! {
                // Webhooks were refused for as long as the database was down.
                () = database_recovered.notified() => break,
                _ = timeout_at(next.min(Instant::now() + RETRY), changes.changed()) => scan_due_repositories(worker).await,
            }
        }
    }
}

fn logged(what: &str, result: Result<(), JobError>) -> Result<(), JobError> {
    result.inspect_err(|error| tracing::warn!("cannot {what}: {error}"))
}

fn is_retryable(result: &Result<(), JobError>) -> bool {
    !matches!(result, Ok(()) | Err(JobError::Fatal(_)))
}

async fn list_repositories(worker: &Worker) -> Result<(), JobError> {
    let started = worker.store.read().now().await?;
    let mut unlisted = Vec::new();
    for installation in worker.github.installations().await? {
        if installation.is_suspended() {
            unlisted.push(installation.id);
            continue;
        }
        match worker.github.repositories(installation.id).await {
            Ok(mut listed) => {
                listed.retain(|repository| worker.settings.github.serves(repository.name.owner()));
                repositories::save_listed(&worker.store, &listed, installation.since()).await?;
            }
            Err(error) => {
                tracing::warn!(installation = %installation.id, "cannot list an installation's repositories: {error}");
                unlisted.push(installation.id);
            }
        }
    }
    Ok(repositories::remove_missing(&worker.store, started, &unlisted).await?)
}

async fn scan_due_repositories(worker: &Worker) {
    while let Ok(Some(due)) = worker.store.claim_scan(RETRY).await {
        if let Err(error) = scan(worker, &due.repository, due.backlog_before).await {
            tracing::warn!(repository = %due.repository.name, "cannot list the pull requests: {error}");
        }
    }
}

async fn scan(worker: &Worker, repository: &Repository, backlog_before: i64) -> Result<(), JobError> {
    let open = worker.github.repository(repository).open_pulls().await?;
    let missed = catch_up::compare(&worker.store, repository, &open, backlog_before).await?;
    if missed > 0 {
        tracing::info!(repository = %repository.name, "found {} with missed webhooks", count(missed, "pull request"));
    }
    Ok(worker.store.finish_scan(repository.id).await?)
}

async fn redeliver(worker: &Worker) -> Result<(), JobError> {
    let attempts = worker.github.delivery_attempts().await?;
    let mut by_event: HashMap<&str, Vec<_>> = HashMap::new();
    attempts.iter().for_each(|attempt| by_event.entry(&attempt.guid).or_default().push(attempt));

    let mut asked = 0;
    // Oldest first, and not those of pull requests, since the scan has fetched their current state.
    for attempt in attempts.iter().rev().filter(|attempt| attempt.event != "pull_request") {
        let Some(tries) = by_event.remove(attempt.guid.as_str()) else { continue };
        let arrived =
            tries.iter().any(|it| it.status_code.is_some_and(|status| (200..400).contains(&status)));
        let matters = webhook::may_matter(&attempt.event, attempt.action.as_deref().unwrap_or_default());
        if matters
            && !arrived
            && tries.len() < MAX_ATTEMPTS
            && asked < MAX_REDELIVERIES
            && worker.store.read().delivery(&attempt.guid).await?.is_none()
        {
            worker.github.redeliver(attempt).await?;
            asked += 1;
        }
    }
    if asked > 0 {
        tracing::info!("asked GitHub to send {} again", count(asked, "event"));
    }
    Ok(())
}
