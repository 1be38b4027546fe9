//! Asks GitHub to send failed webhooks again, since it never retries one by itself.

use std::collections::HashMap;

use crate::domain::text::count;
use crate::github::webhook;
use crate::jobs::Worker;
use crate::queue::JobError;

/// An event that has failed this often is left to the operator.
const MAX_ATTEMPTS: usize = 4;
const MAX_REDELIVERIES: usize = 100;

pub async fn run(worker: &Worker) -> Result<(), JobError> {
    let attempts = worker.github.delivery_attempts().await?;
    let mut by_event: HashMap<&str, Vec<_>> = HashMap::new();
    attempts.iter().for_each(|attempt| by_event.entry(&attempt.guid).or_default().push(attempt));

    let mut asked = 0;
    // Oldest first, and not those of pull requests, since a scan finds their current state.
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
