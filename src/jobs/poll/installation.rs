//! Polls one installation's repositories, the most overdue first, within its share of GitHub's rate limit.

use std::collections::BTreeMap;

use super::repository::RepositoryPoller;
use super::schedule::{Intervals, LastRun, now};
use crate::domain::{InstallationId, RepoId};
use crate::github::{Activity, CachedList, ListedRepository, PollingClient};
use crate::jobs::Worker;
use crate::queue::JobError;
use crate::service::repositories::{self, Listing};

/// After this many, the other installations and the listings get their turn.
const MAX_POLLS_IN_A_ROW: usize = 25;

pub struct InstallationPoller<'a> {
    worker: &'a Worker,
    id: InstallationId,
    /// When GitHub says that the installation was created or last changed.
    pub changed_at: Option<i64>,
    client: PollingClient,
    intervals: Intervals,
    listed: CachedList<ListedRepository>,
    last_listing: LastRun,
    /// When the last listing that succeeded began.
    listed_at: Option<i64>,
    activity: BTreeMap<RepoId, Activity>,
    repositories: BTreeMap<RepoId, RepositoryPoller>,
    /// GitHub is down or rate limiting until then.
    paused_until: i64,
}

impl<'a> InstallationPoller<'a> {
    pub fn new(worker: &'a Worker, id: InstallationId) -> Self {
        Self {
            worker,
            id,
            changed_at: None,
            client: worker.github.polling_client(id),
            intervals: Intervals::of(&worker.settings),
            listed: CachedList::default(),
            last_listing: LastRun::default(),
            listed_at: None,
            activity: BTreeMap::new(),
            repositories: BTreeMap::new(),
            paused_until: 0,
        }
    }

    pub fn scan_soon(&mut self, id: RepoId) {
        let pushed_at = self.activity.get(&id).and_then(|activity| activity.pushed_at);
        self.repositories.insert(id, RepositoryPoller::new(pushed_at));
    }

    pub fn poll_all_soon(&mut self) {
        self.last_listing = LastRun::default();
        self.repositories.values_mut().for_each(RepositoryPoller::compare_soon);
    }

    pub async fn list_repositories_if_due(&mut self) {
        if !self.last_listing.is_due(self.intervals.for_listing(self.listed.pages())) || !self.may_send() {
            return;
        }
        let started = now();
        let result = self.list_repositories().await;
        self.last_listing = LastRun::of(started, &result);
        if let Err(error) = result {
            tracing::warn!(installation = %self.id, "cannot list an installation's repositories: {error}");
            self.pause_after(&error);
        }
    }

    async fn list_repositories(&mut self) -> Result<(), JobError> {
        let Worker { store, settings, .. } = self.worker;
        let started = store.read().now().await?;
        self.client.refresh_repositories(&mut self.listed).await?;
        let mut served = Vec::new();
        for ListedRepository { repository, activity } in self.listed.items() {
            if !settings.github.serves(repository.name.owner()) {
                continue;
            }
            served.push(repository.clone());
            let has_changed =
                self.activity.insert(repository.id, *activity).is_some_and(|old| old != *activity);
            if let Some(poller) = self.repositories.get_mut(&repository.id).filter(|_| has_changed) {
                poller.mark_active();
            }
        }
        let added_after = self.changed_at.max(self.listed_at);
        let listing = Listing { installation: self.id, repositories: &served, started, added_after };
        repositories::apply_listing(store, listing, |id| self.repositories.contains_key(&id)).await?;
        // It is compared with GitHub's times, which are in whole seconds.
        self.listed_at = Some(started / 1000 * 1000);
        Ok(())
    }

    pub async fn poll_due_repositories(&mut self) {
        for id in self.due_repositories().into_iter().take(MAX_POLLS_IN_A_ROW) {
            if !self.may_send() {
                return;
            }
            let Ok(target) = self.worker.store.read().poll_target(self.id, id).await else { return };
            let (Some(target), Some(poller)) = (target, self.repositories.get_mut(&id)) else {
                self.repositories.remove(&id);
                continue;
            };
            if let Err(error) = poller.poll(self.worker, &self.client, &target).await {
                tracing::warn!(repository = %target.repository.name, "cannot poll the repository: {error}");
                self.pause_after(&error);
            }
        }
    }

    /// The most overdue come first, and among equals the most recently active.
    fn due_repositories(&self) -> Vec<RepoId> {
        let now = now();
        let mut due = Vec::new();
        for (id, poller) in &self.repositories {
            let interval = self.intervals.for_repository(now - poller.active_at, self.repositories.len());
            let passed = poller.last_poll.intervals_passed(interval, now);
            if passed >= 1.0 {
                due.push((passed, poller.active_at, *id));
            }
        }
        due.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        due.into_iter().map(|(_, _, id)| id).collect()
    }

    fn may_send(&self) -> bool {
        now() >= self.paused_until && self.client.has_quota()
    }

    fn pause_after(&mut self, error: &JobError) {
        if let JobError::Outage(wait, _) = error {
            self.paused_until = now() + wait.as_millis() as i64;
        }
    }
}
