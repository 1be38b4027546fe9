//! The GitHub App: its credentials, and the state that all its clients share.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use octocrab::AuthState;
use octocrab::auth::AppAuth;
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use super::api::Api;
use super::rate_limit::{RateLimiter, WriteLimiter};
use super::tokens::{TokenCache, TokenKey, TokenSource};
use super::{Error, jwt, transport};
use crate::config::GithubSettings;
use crate::domain::{InstallationId, Repository};

/// The rate limiter's key for requests that belong to no installation. GitHub never assigns this id.
pub const NO_INSTALLATION: InstallationId = InstallationId(0);
/// The bot's login changes when the App is renamed.
const LOGIN_TTL: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct App(Arc<Inner>);

struct Inner {
    auth: AppAuth,
    transport: Api,
    web_url: String,
    tokens: Arc<TokenCache>,
    write_limiter: Option<WriteLimiter>,
    rate_limiters: Mutex<HashMap<InstallationId, Arc<RateLimiter>>>,
    login: tokio::sync::Mutex<Option<(String, Instant)>>,
    shared_repository: tokio::sync::Mutex<Option<Repository>>,
}

/// The App's registration on GitHub.
#[derive(Deserialize)]
pub struct Profile {
    pub slug: String,
    pub html_url: String,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    #[serde(default)]
    pub events: Vec<String>,
}

impl App {
    /// Checks the settings without using the network. A command that only reads needs no `write_limiter`.
    pub fn new(settings: &GithubSettings, write_limiter: Option<WriteLimiter>) -> Result<Self, Error> {
        let unset = |key| Error::Settings(format!("{key} is not set; it is on the App's settings page"));
        let app_id = settings.app_id.ok_or_else(|| unset("github.app_id"))?;
        let key = settings.private_key.as_ref().ok_or_else(|| unset("github.private_key_file"))?;
        Ok(Self(Arc::new(Inner {
            transport: transport::connect(&api_url(settings)?, settings)?,
            web_url: web_url(settings)?.as_str().trim_end_matches('/').to_owned(),
            auth: jwt::load_key(app_id, key)?,
            tokens: Arc::default(),
            write_limiter,
            rate_limiters: Mutex::default(),
            login: tokio::sync::Mutex::default(),
            shared_repository: tokio::sync::Mutex::default(),
        })))
    }

    pub async fn profile(&self) -> Result<Profile, Error> {
        self.jwt_api(NO_INSTALLATION).get("/app").await
    }

    pub(super) fn id(&self) -> u64 {
        self.0.auth.app_id.0
    }

    /// The cache of the repository that `github.shared_settings` names.
    pub(super) fn shared_repository(&self) -> &tokio::sync::Mutex<Option<Repository>> {
        &self.0.shared_repository
    }

    /// Has no trailing slash.
    pub(super) fn web_url(&self) -> &str {
        &self.0.web_url
    }

    /// The login of the App's bot account. A user cannot impersonate it, as logins may not contain brackets.
    pub(super) async fn login(&self, installation: InstallationId) -> Result<String, Error> {
        let mut cached = self.0.login.lock().await;
        if let Some((login, _)) = cached.as_ref().filter(|(_, fetched)| fetched.elapsed() < LOGIN_TTL) {
            return Ok(login.clone());
        }
        let Profile { slug, .. } = self.jwt_api(installation).get("/app").await?;
        Ok(cached.insert((format!("{slug}[bot]"), Instant::now())).0.clone())
    }

    /// Has no credentials yet.
    pub(super) fn rate_limited_api(&self, installation: InstallationId) -> Api {
        self.transport().layer(self.rate_limiter(installation), RateLimiter::send)
    }

    pub(super) fn transport(&self) -> Api {
        self.0.transport.clone()
    }

    pub(super) fn rate_limiter(&self, installation: InstallationId) -> Arc<RateLimiter> {
        let mut limiters = self.0.rate_limiters.lock().unwrap_or_else(PoisonError::into_inner);
        let create = || Arc::new(RateLimiter::new(installation, self.0.write_limiter.clone()));
        limiters.entry(installation).or_insert_with(create).clone()
    }

    /// Authenticated as the App.
    pub(super) fn jwt_api(&self, installation: InstallationId) -> Api {
        let api = self.rate_limited_api(installation).layer((), jwt::explain_rejection);
        Api { auth: AuthState::App(self.0.auth.clone()), ..api }
    }

    /// Has its own rate limiter, so that one user's rate limit delays nobody else.
    pub(super) fn user_api(&self, token: &SecretString) -> Api {
        let api = self.0.transport.clone().layer(Arc::default(), RateLimiter::send);
        Api { auth: AuthState::AccessToken { token: token.clone() }, ..api }
    }

    pub(super) fn token_source(&self, key: TokenKey) -> TokenSource {
        TokenSource { cache: self.0.tokens.clone(), jwt_api: self.jwt_api(key.installation), key }
    }
}

/// Has no credentials, as for registering the App and signing in.
pub fn anonymous_api(base: &Url, settings: &GithubSettings) -> Result<Api, Error> {
    Ok(transport::connect(base, settings)?.layer(Arc::default(), RateLimiter::send))
}

pub fn api_url(settings: &GithubSettings) -> Result<Url, Error> {
    parse_url("github.api_url", &settings.api_url)
}

pub fn web_url(settings: &GithubSettings) -> Result<Url, Error> {
    parse_url("github.web_url", &settings.web_url)
}

fn parse_url(key: &str, text: &str) -> Result<Url, Error> {
    let is_valid = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && [url.password(), url.query(), url.fragment()] == [None; 3]
    };
    Url::parse(text).ok().filter(is_valid).ok_or_else(|| {
        Error::Settings(format!("{key} must be an http or https URL without credentials or a query"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invalid_url_is_reported_with_its_setting() {
        for text in ["", "api.github.com", "ftp://example.com", "https://name:word@example.com"] {
            let error = parse_url("github.api_url", text).unwrap_err().to_string();
            assert!(error.starts_with("github.api_url must be"), "{text}");
        }
    }
}
