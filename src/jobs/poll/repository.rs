//! Polls one repository: its open pull requests and, with `github.poll_seconds`, its merge groups and comments.

use super::comments::CommentPoller;
use super::schedule::{Intervals, LastRun, now};
use crate::domain::text::count;
use crate::domain::{Pull, Repository, Subject};
use crate::github::{CachedList, PollingClient};
use crate::jobs::Worker;
use crate::queue::JobError;
use crate::service::polling;
use crate::store::PollTarget;

/// How many new merge groups are confirmed in one poll. GitHub builds at most this many at once.
const MAX_NEW_GROUPS: usize = 100;

#[derive(Default)]
pub struct RepositoryPoller {
    pub last_poll: LastRun,
    /// The time of the latest push, or change to a pull request, that is known.
    pub active_at: i64,
    pulls: CachedList<Pull>,
    /// When all open pull requests were last compared with ours. `None` after a failure.
    fully_compared_at: Option<i64>,
    /// The newest `updated_at` among the pull requests that have been compared.
    newest_update: Option<i64>,
    groups: CachedList<Subject>,
    comments: CommentPoller,
}

impl RepositoryPoller {
    pub fn new(pushed_at: Option<i64>) -> Self {
        Self { active_at: pushed_at.unwrap_or(0), ..Self::default() }
    }

    pub fn mark_active(&mut self) {
        self.active_at = now();
    }

    pub fn compare_soon(&mut self) {
        self.last_poll = LastRun::default();
        self.fully_compared_at = None;
    }

    pub async fn poll(
        &mut self,
        worker: &Worker,
        client: &PollingClient,
        target: &PollTarget,
    ) -> Result<(), JobError> {
        let started = now();
        // Pull requests come first, so that a command is checked against the head that is current now.
        let mut result = self.poll_pulls(worker, client, target).await;
        if result.is_ok() && worker.settings.github.polls() {
            let groups = self.poll_groups(worker, client, &target.repository).await;
            let comments = self.comments.poll(worker, client, target, self.active_at).await;
            result = groups.and(comments);
        }
        self.last_poll = LastRun::of(started, &result);
        result
    }

    /// A long list is read only as far as it has changed, except once every `worker.catch_up_seconds`.
    async fn poll_pulls(
        &mut self,
        worker: &Worker,
        client: &PollingClient,
        target: &PollTarget,
    ) -> Result<(), JobError> {
        let Worker { settings, store, .. } = worker;
        let started = now();
        let earlier = self.fully_compared_at.take();
        let recent = earlier.filter(|time| (0..Intervals::of(settings).catch_up).contains(&(started - time)));
        let is_full = recent.is_none() || !settings.github.polls();
        let updated_since = if is_full { None } else { self.newest_update };
        let has_changed = client.refresh_pulls(&target.repository, &mut self.pulls, updated_since).await?;

        if has_changed || is_full {
            let open: Vec<&Pull> = self.pulls.items().collect();
            let mut changed = polling::receive_pulls(settings, store, target, &open).await?;
            if self.pulls.is_complete() {
                changed += polling::close_unlisted(store, &target.repository, &open).await?;
            }
            self.newest_update = open.iter().filter_map(|pull| pull.updated_at).max();
            self.active_at = self.active_at.max(self.newest_update.unwrap_or(0));
            if changed > 0 && !settings.github.polls() {
                let pulls = count(changed, "pull request");
                tracing::info!(repository = %target.repository.name, "found {pulls} with missed webhooks");
            }
        }
        if earlier.is_none() {
            store.finish_scan(target.repository.id).await?;
        }
        self.fully_compared_at = if is_full { Some(started) } else { earlier };
        Ok(())
    }

    /// Anyone with write access can name a branch like a merge queue's, so GitHub must confirm each group.
    async fn poll_groups(
        &mut self,
        worker: &Worker,
        client: &PollingClient,
        repository: &Repository,
    ) -> Result<(), JobError> {
        if self.pulls.items().all(|pull| pull.draft) {
            return Ok(());
        }
        client.refresh_queue_branches(repository, &mut self.groups).await?;
        let mut new = Vec::new();
        for group in self.groups.items() {
            if new.len() < MAX_NEW_GROUPS && polling::is_new_group(&worker.store, group).await? {
                new.push(Subject { repository: repository.clone(), ..group.clone() });
            }
        }
        let confirmed = client.confirm_groups(repository, new).await?;
        if !confirmed.is_empty() {
            self.mark_active();
        }
        Ok(polling::receive_groups(&worker.settings, &worker.store, confirmed).await?)
    }
}
