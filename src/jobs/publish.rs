//! Posts a stored report as a review, and updates the threads of earlier findings.

use super::Worker;
use crate::domain::TaskId;
use crate::domain::write_limit::WritePriority;
use crate::publish;
use crate::queue::JobError;
use crate::service::reports;
use crate::store::Lease;

pub async fn run(worker: &Worker, lease: &Lease, review: TaskId) -> Result<(), JobError> {
    let subject = &lease.task.subject;
    let client = worker.client(lease);
    let plan = worker.publish_plan(&client, review).await?;
    let priority = if plan.is_override() { WritePriority::Urgent } else { WritePriority::Normal };
    let checkpoints = worker.task_store(lease);
    let posted = publish::post_review(&client.with_priority(priority), &*checkpoints, subject, &plan).await;
    let Some(posted) = posted.map_err(|error| checkpoints.cause_of(error))? else {
        reports::withhold(&worker.store, lease).await?;
        tracing::info!("not published, since the pull request has changed");
        return Ok(());
    };
    if let Some(refusal) = &posted.refusal
        && reports::return_to_draft(&worker.store, lease, review, refusal).await?
    {
        return Ok(());
    }
    // The check does not wait for replies that have to be retried.
    let threads = publish::update_threads(&client, subject, &plan, &posted.history).await;
    reports::record_posted(&worker.store, lease, review, &posted, threads.is_ok()).await?;
    threads?;
    tracing::info!("published");
    Ok(())
}
