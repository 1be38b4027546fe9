//! Clears up after tasks and processes that ended badly: at the start, and then at intervals.

use std::time::Duration;

use super::{Setback, Worker};
use crate::domain::text::count;

const PRUNING_INTERVAL: Duration = Duration::from_secs(3600);

pub async fn run(worker: &Worker) {
    let mut changes = worker.store.estate_changes();
    loop {
        let (tasks, mirrors) = tokio::join!(tend_tasks(worker), tend_mirrors(worker));
        if let Err(setback) = tasks.and(mirrors) {
            tracing::warn!("upkeep is incomplete: {setback}");
        }
        let interval = Duration::from_secs(worker.settings.worker.upkeep_seconds);
        tokio::time::timeout(interval, changes.changed()).await.ok();
    }
}

/// Apart from the rest, since a first pruning may take long.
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

async fn tend_tasks(worker: &Worker) -> Result<(), Setback> {
    worker.store.wake_for_new_checks().await?;
    let adopted = worker.store.adopt_checks().await?;
    if adopted > 0 {
        tracing::info!("finishing {} that no task was left to finish", count(adopted, "check run"));
    }
    let retried = worker.store.retry_stopped().await?;
    if retried > 0 {
        tracing::info!("trying {} again", count(retried, "stopped review"));
    }
    Ok(())
}

/// Each process has mirrors of its own, so each looks for those of repositories that the App has lost.
async fn tend_mirrors(worker: &Worker) -> Result<(), Setback> {
    worker.mirrors.sweep().await;
    for repository in worker.store.removed_repositories().await? {
        worker.mirrors.remove(repository).await?;
    }
    if let Err(full) = worker.mirrors.has_room() {
        tracing::error!("this process can start no review: {full}");
    }
    Ok(())
}
