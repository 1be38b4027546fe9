//! Reads the settings file of a repository that is known only by its name.

use octocrab::AuthState;
use serde_json::json;

use super::api::Api;
use super::app::NO_INSTALLATION;
use super::error::if_found;
use super::models::{Repo, WithId};
use super::tokens::create_token;
use super::{App, Error};
use crate::domain::{InstallationId, RepoName, Repository, SETTINGS_PATH};

impl App {
    /// The file is read each time, and the repository's ids are cached.
    pub async fn shared_settings(&self, name: &RepoName) -> Result<Vec<u8>, Error> {
        let cached = self.shared_repository().lock().await.clone();
        if let Some(repository) = cached
            && let Ok(Some(file)) = self.repository(&repository).read_default_branch_file(SETTINGS_PATH).await
        {
            return Ok(file);
        }
        // The App may have been installed again, under another id.
        let repository = self.find_repository(name).await?;
        *self.shared_repository().lock().await = Some(repository.clone());
        let file = self.repository(&repository).read_default_branch_file(SETTINGS_PATH).await?;
        file.ok_or_else(|| Error::Settings("its default branch has no such file".to_owned()))
    }

    async fn find_repository(&self, name: &RepoName) -> Result<Repository, Error> {
        let route = format!("/repos/{name}");
        let found = if_found(self.jwt_api(NO_INSTALLATION).get(&format!("{route}/installation")).await)?;
        let WithId::<InstallationId> { id: installation } =
            found.ok_or_else(|| Error::Settings("the App is not installed on that repository".to_owned()))?;
        let restrictions = json!({"repositories": [name.name()], "permissions": {"metadata": "read"}});
        let token = create_token(&self.jwt_api(installation), installation, restrictions).await?.secret;
        let api = Api { auth: AuthState::AccessToken { token }, ..self.rate_limited_api(installation) };
        let Repo { id, full_name, .. } = api.get(&route).await?;
        Ok(Repository { id, installation, name: full_name })
    }
}
