//! Clears up after tasks and processes that ended badly: at the start, and then at intervals.

use std::time::Duration;

use super::Worker;
use crate::domain::text::count;

pub async fn run(worker: &Worker) {
    loop {
        tokio::join!(adopt_checks(worker), worker.mirrors.sweep());
        tokio::time::sleep(Duration::from_secs(worker.settings.worker.upkeep_seconds)).await;
    }
}

async fn adopt_checks(worker: &Worker) {
    match worker.store.adopt_checks().await {
        Ok(0) => {}
        Ok(adopted) => {
            tracing::info!("finishing {} that no task was left to finish", count(adopted, "check run"))
        }
        Err(error) => tracing::warn!("cannot look for unfinished check runs: {error}"),
    }
}
