//! Queues retries, and deletes what is no longer needed: at the start, and then at intervals.

use std::time::Duration;

use super::Worker;
use crate::domain::text::count;
use crate::queue::JobError;
use crate::service::retries;

const PRUNING_INTERVAL: Duration = Duration::from_secs(3600);

pub async fn run(worker: &Worker) {
    let mut changes = worker.store.repository_changes();
    loop {
        let (tasks, mirrors) = tokio::join!(queue_retries(worker), clean_mirrors(worker));
        if let Err(error) = tasks.and(mirrors) {
            tracing::warn!("upkeep is incomplete: {error}");
        }
        let interval = Duration::from_secs(worker.settings.worker.upkeep_seconds);
        tokio::time::timeout(interval, changes.changed()).await.ok();
    }
}

/// A loop of its own, since a first pruning may take long.
pub async fn prune(worker: &Worker) {
    loop {
        match worker.store.prune(&worker.settings.retention).await {
            Ok(0) => {}
            Ok(rows) => tracing::info!(rows, "pruned what is past its retention"),
            Err(error) => tracing::warn!("cannot prune: {error}"),
        }
        tokio::time::sleep(PRUNING_INTERVAL).await;
    }
}

async fn queue_retries(worker: &Worker) -> Result<(), JobError> {
    let checks = retries::retry_checks(&worker.store).await?;
    if checks > 0 {
        tracing::info!("queued an update of {} that may be out of date", count(checks, "check"));
    }
    let reviews = retries::retry_reviews(&worker.store).await?;
    if reviews > 0 {
        tracing::info!("retrying {}", count(reviews, "incomplete review"));
    }
    Ok(())
}

/// Each process has mirrors of its own, so each looks for those of repositories that the App has lost.
async fn clean_mirrors(worker: &Worker) -> Result<(), JobError> {
    worker.mirrors.clean_up_all().await;
    for repository in worker.store.read().removed_repositories().await? {
        worker.mirrors.remove(repository).await?;
    }
    if let Err(full) = worker.mirrors.check_free_space() {
        tracing::error!("this process can start no review: {full}");
    }
    Ok(())
}
