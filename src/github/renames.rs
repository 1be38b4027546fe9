//! Finds a renamed repository whose former name no longer redirects, since another repository has taken it.

use serde::Deserialize;

use super::{Client, Error};
use crate::domain::{RepoId, RepoName};

#[derive(Deserialize)]
struct Reachable {
    repositories: Vec<Repo>,
}

#[derive(Deserialize)]
struct Repo {
    id: RepoId,
    full_name: RepoName,
}

impl Client {
    /// Reads something that should be there, and reads it again if only the repository's name was wrong.
    pub(super) async fn under_current_name<T, F>(&self, read: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let tried = self.repository();
        let missing = match read().await {
            Err(error) if error.is_not_found() => error,
            result => return result,
        };
        // The token is narrowed to the repository's id, so this list has that one entry.
        let Reachable { repositories } = match self.get(self.api_url("/installation/repositories")).await {
            Err(error) if error.is_not_found() => return Err(missing),
            result => result?,
        };
        let renamed =
            repositories.into_iter().find(|repo| repo.id == tried.id && repo.full_name != tried.name);
        self.rename(renamed.ok_or(missing)?.full_name);
        read().await
    }
}
