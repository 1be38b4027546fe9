//! Signs a user in with GitHub's OAuth flow, and looks up what they can access.

use std::collections::BTreeMap;

use http::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::{anonymous_api, web_url};
use super::error::quote;
use super::installations::MAX_LISTED;
use super::models::{User, WithId};
use super::{App, Error};
use crate::config::GithubSettings;
use crate::domain::{InstallationId, RepoId};

const TOKEN_ROUTE: &str = "/login/oauth/access_token";

pub struct SignIn<'a> {
    pub settings: &'a GithubSettings,
    pub client_id: &'a str,
    pub client_secret: &'a SecretString,
    pub redirect_url: String,
}

impl SignIn<'_> {
    /// The URL of GitHub's authorization page. `challenge` is the PKCE code challenge.
    pub fn address(&self, state: &str, challenge: &str) -> Result<String, Error> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("client_id", self.client_id), ("redirect_uri", &self.redirect_url)])
            .extend_pairs([
                ("state", state),
                ("code_challenge", challenge),
                ("code_challenge_method", "S256"),
            ])
            .finish();
        Ok(format!(
            "{}/login/oauth/authorize?{query}",
            web_url(self.settings)?.as_str().trim_end_matches('/')
        ))
    }

    /// Exchanges the code for the user's token. GitHub reports an invalid code with status 200.
    pub async fn token(&self, code: &str, verifier: &str) -> Result<SecretString, Error> {
        #[derive(Deserialize)]
        struct TokenResponse {
            access_token: Option<SecretString>,
            error: Option<String>,
        }

        let body = json!({
            "client_id": self.client_id, "client_secret": self.client_secret.expose_secret(),
            "code": code, "code_verifier": verifier, "redirect_uri": self.redirect_url,
        });
        let site = anonymous_api(&web_url(self.settings)?, self.settings)?;
        let TokenResponse { access_token, error } = site.post(TOKEN_ROUTE, body).await?;
        let message = quote(&error.unwrap_or_default());
        let request = format!("POST {TOKEN_ROUTE}");
        access_token.ok_or(Error::Refused { request, status: StatusCode::OK, message })
    }
}

impl App {
    pub async fn user_login(&self, token: &SecretString) -> Result<String, Error> {
        Ok(self.user_api(token).get::<User>("/user").await?.login)
    }

    /// The App's repositories that this user can read, each with whether they can also push to it.
    pub async fn user_repositories(&self, token: &SecretString) -> Result<BTreeMap<RepoId, bool>, Error> {
        #[derive(Deserialize)]
        struct RepoAccess {
            id: RepoId,
            #[serde(default)]
            permissions: Value,
        }

        let api = self.user_api(token);
        let mut can_push = BTreeMap::new();
        for WithId { id } in api.list::<WithId<InstallationId>>("/user/installations", MAX_LISTED).await? {
            match api.list::<RepoAccess>(&format!("/user/installations/{id}/repositories"), MAX_LISTED).await
            {
                Ok(repos) => can_push.extend(repos.iter().map(|it| (it.id, it.permissions["push"] == true))),
                // The installation is suspended, or its organisation requires single sign-on.
                Err(Error::Refused { status, .. }) if matches!(status.as_u16(), 403 | 404) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(can_push)
    }
}
