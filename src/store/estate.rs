//! The repositories that the App is installed on, known by id through renames, transfers and removals.

use std::time::Duration;

use sqlx::Row;

use super::dialect::millis;
use super::transaction::Tx;
use super::{Error, Store, tasks};
use crate::domain::{Access, InstallationId, RepoId, Repository, TaskId};

/// With an empty database and an old installation, older pull requests than this are a backlog, not missed events.
const MISSED_AT_MOST: Duration = Duration::from_secs(3 * 24 * 60 * 60);

impl Store {
    /// The database's time, which is the one that stored times are compared by.
    pub async fn now(&self) -> Result<i64, Error> {
        Ok(self.sql("SELECT {now} AS now").fetch_one(&self.0.readers).await?.try_get("now")?)
    }

    /// Takes in repositories that GitHub lists, and has each surveyed. `since` is when they were added at the latest.
    pub async fn note_listed(&self, repositories: &[Repository], since: Option<i64>) -> Result<(), Error> {
        for repository in repositories {
            let mut tx = self.begin().await?;
            tx.note_repository(repository).await?;
            let update = tx.sql(
                "UPDATE repositories SET survey_at = 0, backlog_before = COALESCE(
                     backlog_before, CASE WHEN $2 < {now} - $3 THEN {now} - $3 ELSE COALESCE($2, {now}) END)
                 WHERE id = $1",
            );
            tx.run(update.bind(repository.id.0).bind(since).bind(millis(MISSED_AT_MOST))).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    /// After a whole listing that began at `started`: what it did not have, and nothing has named since, is gone.
    /// `spared` are the installations that could not be listed.
    pub async fn note_unlisted(&self, started: i64, spared: &[InstallationId]) -> Result<(), Error> {
        let select = self
            .sql("SELECT id, installation_id FROM repositories WHERE seen_at < $1 AND access <> 'removed'");
        for row in select.bind(started).fetch_all(&self.0.readers).await? {
            if !spared.contains(&InstallationId(row.try_get("installation_id")?)) {
                let mut tx = self.begin().await?;
                let update =
                    tx.sql("UPDATE repositories SET access = 'removed' WHERE id = $1 AND seen_at < $2");
                let id = RepoId(row.try_get("id")?);
                if tx.run(update.bind(id.0).bind(started)).await? > 0 {
                    tx.drop_work(id).await?;
                }
                tx.commit().await?;
            }
        }
        Ok(())
    }

    /// The repositories whose mirrors must not be kept.
    pub async fn removed_repositories(&self) -> Result<Vec<RepoId>, Error> {
        let rows = self
            .sql("SELECT id FROM repositories WHERE access = 'removed'")
            .fetch_all(&self.0.readers)
            .await?;
        rows.iter().map(|row| Ok(RepoId(row.try_get("id")?))).collect()
    }

    /// Takes a repository whose open pull requests are due to be compared with ours, with the time before which
    /// one counts as backlog. Unless [`Store::surveyed`] follows, it is due again after `retry`.
    pub async fn next_survey(&self, retry: Duration) -> Result<Option<(Repository, i64)>, Error> {
        let mut tx = self.begin().await?;
        let take = tx.sql(
            "UPDATE repositories SET survey_at = {now} + $1
             WHERE id = (SELECT id FROM repositories WHERE access = 'active' AND survey_at <= {now}
                         ORDER BY survey_at, id LIMIT 1 {skip_locked})
             RETURNING id AS repo_id, installation_id, name, COALESCE(backlog_before, 0) AS backlog_before",
        );
        let row = tx.row(take.bind(millis(retry))).await?;
        tx.commit().await?;
        row.map(|row| Ok((tasks::repository(&row)?, row.try_get("backlog_before")?))).transpose()
    }

    /// From here on, a pull request that we do not know is one whose event we missed.
    pub async fn surveyed(&self, repository: RepoId) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        let update = tx.sql(
            "UPDATE repositories SET survey_at = NULL, backlog_before = 0 WHERE id = $1 AND survey_at > 0",
        );
        tx.run(update.bind(repository.0)).await?;
        tx.commit().await
    }
}

impl Tx {
    /// Also locks the repository's row.
    pub async fn note_repository(&mut self, repository: &Repository) -> Result<(), Error> {
        let upsert = self.sql(
            "INSERT INTO repositories (id, installation_id, name, seen_at) VALUES ($1, $2, $3, {now})
             ON CONFLICT (id) DO UPDATE SET installation_id = excluded.installation_id, name = excluded.name,
                                            access = 'active', seen_at = excluded.seen_at",
        );
        let upsert =
            upsert.bind(repository.id.0).bind(repository.installation.0).bind(repository.name.to_string());
        self.run(upsert).await.map(drop)
    }

    pub async fn add_repository(&mut self, repository: &Repository) -> Result<(), Error> {
        self.note_repository(repository).await?;
        self.wake_upkeep();
        let update = self.sql("UPDATE repositories SET survey_at = 0, backlog_before = {now} WHERE id = $1");
        self.run(update.bind(repository.id.0)).await.map(drop)
    }

    /// An installation that has lost the repository to another one has no say over it.
    pub async fn remove_repository(&mut self, repository: &Repository) -> Result<(), Error> {
        let update =
            self.sql("UPDATE repositories SET access = 'removed' WHERE id = $1 AND installation_id = $2");
        match self.run(update.bind(repository.id.0).bind(repository.installation.0)).await? {
            0 => Ok(()),
            _ => self.drop_work(repository.id).await,
        }
    }

    pub async fn set_access(&mut self, installation: InstallationId, access: Access) -> Result<(), Error> {
        let update = self.sql(
            "UPDATE repositories SET access = $2, survey_at = 0 WHERE installation_id = $1 AND access <> 'removed'
             RETURNING id",
        );
        self.wake_upkeep();
        for row in self.rows(update.bind(installation.0).bind(access.as_str())).await? {
            if access != Access::Active {
                self.drop_work(RepoId(row.try_get("id")?)).await?;
            }
        }
        Ok(())
    }

    /// Nothing can be written to the repository now. If it comes back, upkeep ends its open runs and a survey
    /// finds the heads that are left without a result.
    async fn drop_work(&mut self, repository: RepoId) -> Result<(), Error> {
        let reason = "The App lost its access to the repository.";
        let cancel = self.sql(
            "UPDATE tasks SET state = 'cancelled', reason = $2, finished_at = {now}
             WHERE repo_id = $1 AND state IN ('queued', 'running') RETURNING id",
        );
        for row in self.rows(cancel.bind(repository.0).bind(reason)).await? {
            self.stop_worker(TaskId(row.try_get("id")?));
        }
        self.wake_upkeep();
        let end = self.sql(
            "UPDATE checks SET wanted = 'cancelled', reason = $2, revisit_at = 0
             WHERE shown <> 'ended' AND review_id IN (SELECT id FROM tasks WHERE repo_id = $1 AND kind = 'review')",
        );
        self.run(end.bind(repository.0).bind(reason)).await.map(drop)
    }
}
