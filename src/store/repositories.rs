//! The repositories that the App is installed on, known by id through renames, transfers and removals.

use std::time::Duration;

use sqlx::FromRow;

use super::columns::Millis;
use super::query::sql;
use super::{Error, Store, Tx};
use crate::domain::task_view::Visibility;
use crate::domain::webhook::Access;
use crate::domain::{InstallationId, RepoId, Repository};

/// A repository whose open pull requests are due to be compared with ours.
#[derive(FromRow)]
pub struct Scan {
    #[sqlx(flatten)]
    pub repository: Repository,
    /// Pull requests from before this time were open before the App was installed.
    pub backlog_before: i64,
}

impl Tx {
    /// The database's time, which all stored times are in.
    pub async fn now(&mut self) -> Result<i64, Error> {
        sql("SELECT {now}").value(self).await
    }

    /// Stores its current name and installation, marks it active, and locks its row.
    pub async fn save_repository(&mut self, repository: &Repository) -> Result<(), Error> {
        let upsert = sql("INSERT INTO repositories (id, installation_id, name, seen_at) VALUES ($1, $2, $3, {now})
             ON CONFLICT (id) DO UPDATE SET installation_id = $2, name = $3, access = 'active', seen_at = {now}");
        upsert.bind(repository.id).bind(repository.installation).bind(&repository.name).execute(self).await
    }

    /// The active ones, by name.
    pub async fn repositories(&mut self, visibility: &Visibility) -> Result<Vec<Repository>, Error> {
        let select = sql("SELECT id AS repo_id, installation_id, name FROM repositories
             WHERE access = 'active' ORDER BY LOWER(name), id");
        let mut repositories: Vec<Repository> = select.all(self).await?;
        repositories.retain(|repository| visibility.has(repository.id));
        Ok(repositories)
    }

    pub async fn removed_repositories(&mut self) -> Result<Vec<RepoId>, Error> {
        sql("SELECT id FROM repositories WHERE access = 'removed'").values(self).await
    }

    pub async fn repositories_not_seen_since(&mut self, time: i64) -> Result<Vec<Repository>, Error> {
        let select = sql(
            "SELECT id AS repo_id, installation_id, name FROM repositories WHERE seen_at < $1 AND access <> 'removed'",
        );
        select.bind(time).all(self).await
    }

    /// False if it now belongs to another installation, or has been seen since `seen_before`.
    pub async fn remove_repository(
        &mut self,
        repository: &Repository,
        seen_before: i64,
    ) -> Result<bool, Error> {
        self.on_commit.repositories_changed = true;
        let update = sql(
            "UPDATE repositories SET access = 'removed' WHERE id = $1 AND installation_id = $2 AND seen_at < $3",
        );
        Ok(update
            .bind(repository.id)
            .bind(repository.installation)
            .bind(seen_before)
            .count_changes(self)
            .await?
            > 0)
    }

    /// Returns the installation's repositories.
    pub async fn set_access(
        &mut self,
        installation: InstallationId,
        access: Access,
    ) -> Result<Vec<RepoId>, Error> {
        self.on_commit.repositories_changed = true;
        let update = sql("UPDATE repositories SET access = $2, scan_at = 0
             WHERE installation_id = $1 AND access <> 'removed' RETURNING id");
        update.bind(installation).bind(access).values(self).await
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

impl Store {
    /// Unless [`Store::finish_scan`] follows, the scan is due again after `retry`.
    pub async fn claim_scan(&self, retry: Duration) -> Result<Option<Scan>, Error> {
        let update = sql("UPDATE repositories SET scan_at = {now} + $1
             WHERE id = (SELECT id FROM repositories WHERE access = 'active' AND scan_at <= {now}
                         ORDER BY scan_at, id LIMIT 1 {skip_locked})
             RETURNING id AS repo_id, installation_id, name, COALESCE(backlog_before, 0) AS backlog_before");
        update.bind(Millis(retry)).optional(&mut self.autocommit()).await
    }

    /// From here on, an unknown pull request is one whose webhook was missed.
    pub async fn finish_scan(&self, repository: RepoId) -> Result<(), Error> {
        let update =
            sql("UPDATE repositories SET scan_at = NULL, backlog_before = 0 WHERE id = $1 AND scan_at > 0");
        update.bind(repository).execute(&mut self.autocommit()).await
    }
}
