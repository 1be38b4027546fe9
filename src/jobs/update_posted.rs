//! Updates a posted review to its latest wording. These tasks run in order, so an old revision never overwrites a new one.

use std::time::Duration;

use super::Worker;
use crate::domain::TaskId;
use crate::domain::task_view::TaskState;
use crate::publish;
use crate::queue::JobError;
use crate::store::Lease;

pub async fn run(worker: &Worker, lease: &Lease, review: TaskId) -> Result<(), JobError> {
    let store = &worker.store;
    if store.read().review(review).await?.publish_state.is_some_and(TaskState::is_active) {
        return Ok(store
            .postpone(lease, Duration::from_secs(1), "waiting for the review to be posted")
            .await?);
    }
    let client = worker.client(lease);
    let plan = worker.publish_plan(&client, review).await?;
    if !publish::reword(&client, lease.task.subject.pull, &plan).await? {
        let reason = "this round posted no review of its own, so only the findings' threads were reworded";
        return Ok(store.fail(lease, reason).await?);
    }
    Ok(store.succeed(lease).await?)
}
