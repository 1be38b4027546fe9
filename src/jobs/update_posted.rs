//! Updates a posted review to its latest wording. These tasks run in order, so an old revision never overwrites a new one.

use std::time::Duration;

use super::Worker;
use crate::domain::TaskId;
use crate::domain::task_view::TaskState;
use crate::publish;
use crate::queue::JobError;
use crate::store::Lease;

/// How far back the reports of posted reviews are looked for.
const MAX_ROUNDS: u32 = 200;

pub async fn run(worker: &Worker, lease: &Lease, review: TaskId) -> Result<(), JobError> {
    let store = &worker.store;
    if store.read().review(review).await?.publish_state.is_some_and(TaskState::is_active) {
        return Ok(store
            .postpone(lease, Duration::from_secs(1), "waiting for the review to be posted")
            .await?);
    }
    let subject = &lease.task.subject;
    let tx = &mut store.read();
    let mut rounds = Vec::new();
    for round in tx.published_reviews(subject, MAX_ROUNDS).await?.into_iter().rev() {
        rounds.push(tx.require_document(round).await?);
    }
    let latest = tx.require_document(review).await?;
    if !latest.is_draft && !publish::reword(&worker.client(lease), subject.pull, &latest, &rounds).await? {
        let reason =
            "the pull request has no review by Tribunal to update, so only the check has this wording";
        return Ok(store.fail(lease, reason).await?);
    }
    Ok(store.succeed(lease).await?)
}
