//! Looks for what GitHub could not tell us, since it never sends an event twice by itself.
//!
//! Failed deliveries are asked for again, which brings back commands and merge groups. Open pull requests are
//! compared with ours, which also finds events that are too old for that, or that were never sent.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{Setback, Worker};
use crate::domain::text::count;
use crate::domain::{Repository, Sighting};
use crate::github::webhook;

/// An event that has failed this often is left to the operator.
const MAX_ATTEMPTS: usize = 4;
const MAX_REDELIVERIES: usize = 100;
const RETRY: Duration = Duration::from_secs(60);

pub async fn run(worker: &Worker) {
    let interval = Duration::from_secs(worker.settings.worker.catch_up_seconds);
    let mut changes = worker.store.estate_changes();
    loop {
        let listed = logged("list the App's repositories", list_repositories(worker).await);
        survey_due(worker).await;
        let redelivered = logged("look for failed deliveries", redeliver(worker).await);
        tracing::info!(complete = listed.is_ok() && redelivered.is_ok(), "looked for missed events");

        let next = Instant::now()
            + if may_mend(&listed) || may_mend(&redelivered) { interval.min(RETRY) } else { interval };
        while Instant::now() < next {
            tokio::select! {
                // Webhooks were refused for as long as the database was away.
                () = worker.database_healed.notified() => break,
                _ = timeout_at(next.min(Instant::now() + RETRY), changes.changed()) => survey_due(worker).await,
            }
        }
    }
}

fn logged(what: &str, result: Result<(), Setback>) -> Result<(), Setback> {
    result.inspect_err(|setback| tracing::warn!("cannot {what}: {setback}"))
}

fn may_mend(result: &Result<(), Setback>) -> bool {
    !matches!(result, Ok(()) | Err(Setback::Fatal(_)))
}

async fn list_repositories(worker: &Worker) -> Result<(), Setback> {
    let (started, mut spared) = (worker.store.now().await?, Vec::new());
    for installation in worker.github.installations().await? {
        if installation.is_suspended() {
            spared.push(installation.id);
            continue;
        }
        match worker.github.repositories(installation.id).await {
            Ok(mut repositories) => {
                repositories.retain(|repository| worker.settings.github.serves(repository.name.owner()));
                worker.store.note_listed(&repositories, installation.since()).await?;
            }
            Err(error) => {
                tracing::warn!(installation = %installation.id, "cannot list an installation's repositories: {error}");
                spared.push(installation.id);
            }
        }
    }
    Ok(worker.store.note_unlisted(started, &spared).await?)
}

async fn survey_due(worker: &Worker) {
    while let Ok(Some((repository, backlog_before))) = worker.store.next_survey(RETRY).await {
        if let Err(setback) = survey(worker, &repository, backlog_before).await {
            tracing::warn!(repository = %repository.name, "cannot list the pull requests: {setback}");
        }
    }
}

async fn survey(worker: &Worker, repository: &Repository, backlog_before: i64) -> Result<(), Setback> {
    let open = worker.github.repository(repository).open_pulls().await?;
    let ready = open.iter().filter(|pull| !pull.draft);
    let ready: Vec<_> = ready
        .map(|pull| (Sighting::from(pull).subject, pull.created_at.unwrap_or(0) < backlog_before))
        .collect();
    let differing = worker.store.compare(repository, &ready).await?;
    if differing > 0 {
        tracing::info!(repository = %repository.name, "no event told of {}", count(differing, "pull request"));
    }
    Ok(worker.store.surveyed(repository.id).await?)
}

async fn redeliver(worker: &Worker) -> Result<(), Setback> {
    let attempts = worker.github.delivery_attempts().await?;
    let mut by_event: HashMap<&str, Vec<_>> = HashMap::new();
    attempts.iter().for_each(|attempt| by_event.entry(&attempt.guid).or_default().push(attempt));

    let mut asked = 0;
    // Oldest first, and not those of pull requests, which the survey has dealt with as they stand now.
    for attempt in attempts.iter().rev().filter(|attempt| attempt.event != "pull_request") {
        let Some(tries) = by_event.remove(attempt.guid.as_str()) else { continue };
        let arrived =
            tries.iter().any(|it| it.status_code.is_some_and(|status| (200..400).contains(&status)));
        let matters = webhook::may_matter(&attempt.event, attempt.action.as_deref().unwrap_or_default());
        if matters
            && !arrived
            && tries.len() < MAX_ATTEMPTS
            && asked < MAX_REDELIVERIES
            && !worker.store.has_delivery(&attempt.guid).await?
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
