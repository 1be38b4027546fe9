//! Which process polls GitHub, and how far each repository has been polled.

use std::time::Duration;

use sqlx::FromRow;

use super::columns::Millis;
use super::query::sql;
use super::{Error, Store, Tx};
use crate::domain::{InstallationId, RepoId, Repository};

/// Random, and new each time that a process starts its worker.
#[derive(Clone, Copy)]
pub struct PollerId(pub i64);

#[derive(FromRow)]
pub struct PollTarget {
    #[sqlx(flatten)]
    pub repository: Repository,
    /// Pull requests from before this time were open before the App was installed.
    pub backlog_before: i64,
    /// Comments from before this time have been handled, or predate polling.
    pub comments_since: Option<i64>,
}

impl Store {
    /// Takes the lease on polling from whoever has it.
    pub async fn take_polling_lease(&self, poller: PollerId, duration: Duration) -> Result<(), Error> {
        let update = sql("UPDATE poller SET holder = $1, expires_at = {now} + $2");
        update.bind(poller.0).bind(Millis(duration)).execute(&mut self.autocommit()).await
    }

    /// Renews the lease, or takes one that has expired. False if another process holds it.
    pub async fn renew_polling_lease(&self, poller: PollerId, duration: Duration) -> Result<bool, Error> {
        let update = sql(
            "UPDATE poller SET holder = $1, expires_at = {now} + $2 WHERE holder = $1 OR expires_at < {now}",
        );
        Ok(update.bind(poller.0).bind(Millis(duration)).count_changes(&mut self.autocommit()).await? > 0)
    }

    /// Takes the requests to scan a repository, if `poller` still holds the lease. `comments_since` counts for those
    /// that have no such time yet.
    pub async fn claim_scans(
        &self,
        poller: PollerId,
        comments_since: Option<i64>,
    ) -> Result<Vec<(InstallationId, RepoId)>, Error> {
        let is_any_requested =
            sql("SELECT 1 FROM repositories WHERE access = 'active' AND scan_at = 0 LIMIT 1");
        if !is_any_requested.exists(&mut self.read()).await? {
            return Ok(Vec::new());
        }
        let update =
            sql("UPDATE repositories SET scan_at = {now}, comments_since = COALESCE(comments_since, $2)
             WHERE id IN (SELECT id FROM repositories WHERE access = 'active' AND scan_at = 0 {skip_locked})
               AND EXISTS (SELECT 1 FROM poller WHERE holder = $1)
             RETURNING installation_id, id");
        update.bind(poller.0).bind(comments_since).all(&mut self.autocommit()).await
    }

    /// From here on, an unknown pull request is a new one, and not a backlog.
    pub async fn finish_scan(&self, repository: RepoId) -> Result<(), Error> {
        let update =
            sql("UPDATE repositories SET scan_at = NULL, backlog_before = 0 WHERE id = $1 AND scan_at > 0");
        update.bind(repository).execute(&mut self.autocommit()).await
    }

    pub async fn set_comments_since(&self, repository: RepoId, time: i64) -> Result<(), Error> {
        let update = sql("UPDATE repositories SET comments_since = $2 WHERE id = $1");
        update.bind(repository).bind(time).execute(&mut self.autocommit()).await
    }
}

impl Tx {
    /// `None` unless the repository is an active one of this installation.
    pub async fn poll_target(
        &mut self,
        installation: InstallationId,
        repository: RepoId,
    ) -> Result<Option<PollTarget>, Error> {
        let select = sql(
            "SELECT id AS repo_id, installation_id, name, COALESCE(backlog_before, 0) AS backlog_before, comments_since
             FROM repositories WHERE installation_id = $1 AND id = $2 AND access = 'active'",
        );
        select.bind(installation).bind(repository).optional(self).await
    }

    /// For a repository that was added just now.
    pub async fn request_first_scan(&mut self, repository: RepoId) -> Result<(), Error> {
        self.on_commit.repositories_changed = true;
        let update = sql("UPDATE repositories SET scan_at = 0, backlog_before = {now} WHERE id = $1");
        update.bind(repository).execute(self).await
    }

    /// `backlog_before` counts only if the repository has none yet.
    pub async fn request_scan(&mut self, repository: RepoId, backlog_before: i64) -> Result<(), Error> {
        let update = sql(
            "UPDATE repositories SET scan_at = 0, backlog_before = COALESCE(backlog_before, $2) WHERE id = $1",
        );
        update.bind(repository).bind(backlog_before).execute(self).await
    }
}
