//! The repositories that the App is installed on, known by id through renames, transfers and removals.

use super::query::sql;
use super::{Error, Tx};
use crate::domain::task_view::Visibility;
use crate::domain::webhook::Access;
use crate::domain::{InstallationId, RepoId, Repository};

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

    /// The installations that have a repository which is not removed.
    pub async fn installations(&mut self) -> Result<Vec<InstallationId>, Error> {
        sql("SELECT DISTINCT installation_id FROM repositories WHERE access <> 'removed'").values(self).await
    }

    pub async fn repositories_of_installation(
        &mut self,
        installation: InstallationId,
        access: Access,
    ) -> Result<Vec<Repository>, Error> {
        let select = sql(
            "SELECT id AS repo_id, installation_id, name FROM repositories WHERE installation_id = $1 AND access = $2",
        );
        select.bind(installation).bind(access).all(self).await
    }

    /// False if it now belongs to another installation, or has been seen since `seen_before`.
    pub async fn remove_repository(
        &mut self,
        repository: &Repository,
        seen_before: i64,
    ) -> Result<bool, Error> {
        self.on_commit.repositories_changed = true;
        let update =
            sql("UPDATE repositories SET access = 'removed', backlog_before = NULL, comments_since = NULL
             WHERE id = $1 AND installation_id = $2 AND seen_at < $3");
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
}
