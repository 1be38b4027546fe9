//! A token that is not an App's to manage: a workflow's `GITHUB_TOKEN`, or a person's.

use octocrab::AuthState;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use super::app::{NO_INSTALLATION, anonymous_api, api_url};
use super::models::User;
use super::request::RequestKind;
use super::{Error, RetryPolicy};
use crate::config::GithubSettings;
use crate::domain::{RepoId, RepoName, Repository};

const WORKFLOW_LOGIN: &str = "github-actions[bot]";

pub struct PlainToken {
    pub secret: SecretString,
    pub api: Api,
    pub login: String,
    /// The repository's page, without a trailing slash.
    pub repository_url: String,
}

impl PlainToken {
    pub async fn connect(
        settings: &GithubSettings,
        secret: SecretString,
        name: &RepoName,
    ) -> Result<(Self, Repository), Error> {
        #[derive(Deserialize)]
        struct Repo {
            id: RepoId,
            full_name: RepoName,
            html_url: String,
        }

        let auth = AuthState::AccessToken { token: secret.clone() };
        let api = Api { auth, ..anonymous_api(&api_url(settings)?, settings)? };
        let Repo { id, full_name, html_url } = api.get(&format!("/repos/{name}")).await?;
        let login = login(&api).await?;
        let repository = Repository { id, installation: NO_INSTALLATION, name: full_name };
        Ok((Self { secret, api, login, repository_url: html_url }, repository))
    }
}

/// REST names only a person. GraphQL also names the bot of an installation's token.
async fn login(api: &Api) -> Result<String, Error> {
    match api.get::<User>("/user").await {
        Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {}
        user => return Ok(user?.login),
    }
    let data = match api.graphql(RequestKind::Safe, json!({"query": "query { viewer { login } }"})).await {
        Err(error) if error.retry_policy() == RetryPolicy::GiveUp => return Ok(WORKFLOW_LOGIN.to_owned()),
        data => data?,
    };
    let name = data["viewer"]["login"].as_str().unwrap_or(WORKFLOW_LOGIN);
    Ok(format!("{}[bot]", name.trim_end_matches("[bot]")))
}
