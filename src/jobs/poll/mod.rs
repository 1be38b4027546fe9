//! Finds events by asking GitHub: all of them with `github.poll_seconds`, and otherwise those whose webhooks were missed.
//!
//! One process does this at a time, under a lease. What it keeps in memory is only a cache and a schedule.

mod comments;
mod installation;
mod redeliver;
mod repository;
mod schedule;

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use self::installation::InstallationPoller;
use self::schedule::{Intervals, LastRun, now};
use super::Worker;
use crate::domain::InstallationId;
use crate::queue::JobError;
use crate::service::repositories;
use crate::store::PollerId;

const TICK: Duration = Duration::from_secs(1);
const CONCURRENT_INSTALLATIONS: usize = 8;

/// A process that starts takes the lease at once, so that a restart finds what was missed without delay.
pub async fn run(worker: &Worker, database_recovered: &Notify) {
    let id = PollerId(rand::random());
    let lease = Duration::from_secs(worker.settings.worker.lease_seconds);
    while worker.store.take_polling_lease(id, lease).await.is_err() {
        sleep(TICK).await;
    }
    // The answer is unknown while the database is down, and then nothing changes.
    let wait_until_held = async |wanted: bool| loop {
        sleep(lease / 3).await;
        if worker.store.renew_polling_lease(id, lease).await.is_ok_and(|is_held| is_held == wanted) {
            break;
        }
    };
    loop {
        tokio::select! {
            () = Poller::new(worker, id).run(database_recovered) => {}
            () = wait_until_held(false) => tracing::info!("another process has taken over the polling of GitHub"),
        }
        wait_until_held(true).await;
        tracing::info!("taking over the polling of GitHub");
    }
}

struct Poller<'a> {
    worker: &'a Worker,
    id: PollerId,
    intervals: Intervals,
    installations: BTreeMap<InstallationId, InstallationPoller<'a>>,
    last_listing: LastRun,
    last_redelivery: LastRun,
}

impl<'a> Poller<'a> {
    fn new(worker: &'a Worker, id: PollerId) -> Self {
        Self {
            worker,
            id,
            intervals: Intervals::of(&worker.settings),
            installations: BTreeMap::new(),
            last_listing: LastRun::default(),
            last_redelivery: LastRun::default(),
        }
    }

    async fn run(mut self, database_recovered: &Notify) {
        let mut changes = self.worker.store.repository_changes();
        loop {
            self.do_what_is_due().await;
            tokio::select! {
                // Webhooks were refused for as long as the database was down.
                () = database_recovered.notified() => {
                    self.installations.values_mut().for_each(InstallationPoller::poll_all_soon);
                    self.last_listing = LastRun::default();
                    self.last_redelivery = LastRun::default();
                }
                _ = timeout(TICK, changes.changed()) => {}
            }
        }
    }

    async fn do_what_is_due(&mut self) {
        let started = now();
        let mut is_complete = true;
        if self.last_listing.is_due(self.intervals.shortest()) {
            let listed = self.list_installations().await;
            is_complete = log_failure("list the App's installations", &listed);
            self.last_listing = LastRun::of(started, &listed);
        }
        let listings: Vec<_> =
            self.installations.values_mut().map(|it| it.list_repositories_if_due()).collect();
        run_concurrently(listings).await;
        if let Err(error) = self.claim_scans().await {
            tracing::debug!("cannot read which repositories to scan: {error}");
        }
        let polls: Vec<_> = self.installations.values_mut().map(|it| it.poll_due_repositories()).collect();
        run_concurrently(polls).await;

        if self.last_redelivery.is_due(self.intervals.catch_up) {
            let has_webhook = self.worker.settings.github.has_webhook();
            let redelivered = if has_webhook { redeliver::run(self.worker).await } else { Ok(()) };
            is_complete &= log_failure("look for failed deliveries", &redelivered);
            self.last_redelivery = LastRun::of(started, &redelivered);
            tracing::info!(complete = is_complete, "looked for missed events");
        }
    }

    async fn list_installations(&mut self) -> Result<(), JobError> {
        let store = &self.worker.store;
        let started = store.read().now().await?;
        let listed = self.worker.github.installations().await?;
        let ids: Vec<_> = listed.iter().map(|installation| installation.id).collect();
        self.installations.retain(|id, _| ids.contains(id));
        for installation in listed {
            if !installation.is_suspended() {
                self.installation(installation.id).changed_at = installation.since();
                continue;
            }
            self.installations.remove(&installation.id);
            if self.worker.settings.github.polls() {
                repositories::suspend(store, installation.id).await?;
            }
        }
        Ok(repositories::remove_uninstalled(store, &ids, started).await?)
    }

    /// A repository is polled from its first scan on. A listing or a webhook asks for that.
    async fn claim_scans(&mut self) -> Result<(), JobError> {
        let comments_since = self.worker.settings.github.polls().then(comments::first_cutoff);
        for (installation, repository) in self.worker.store.claim_scans(self.id, comments_since).await? {
            self.installation(installation).scan_soon(repository);
        }
        Ok(())
    }

    fn installation(&mut self, id: InstallationId) -> &mut InstallationPoller<'a> {
        self.installations.entry(id).or_insert_with(|| InstallationPoller::new(self.worker, id))
    }
}

async fn run_concurrently(work: Vec<impl Future<Output = ()>>) {
    stream::iter(work).buffer_unordered(CONCURRENT_INSTALLATIONS).collect().await
}

/// Returns whether it succeeded.
fn log_failure(what: &str, result: &Result<(), JobError>) -> bool {
    result.as_ref().inspect_err(|error| tracing::warn!("cannot {what}: {error}")).is_ok()
}
