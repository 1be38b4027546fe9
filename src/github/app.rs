//! The App: its credentials, its name, and what it remembers about each installation.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::Method;
use serde::Deserialize;
use url::Url;

use super::installation::{Installation, WriteLimiter};
use super::jwt::Signer;
use super::tokens::Tokens;
use super::transport::{Request, Transport};
use super::{Client, Error};
use crate::config::GithubSettings;
use crate::domain::{InstallationId, Repository};

/// The App's login changes when the App is renamed.
const LOGIN_LIFE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct App(Arc<Shared>);

pub(super) struct Shared {
    pub signer: Signer,
    pub tokens: Tokens,
    /// Without a final slash.
    pub web_url: String,
    transport: Arc<Transport>,
    bookings: Option<WriteLimiter>,
    installations: Mutex<HashMap<InstallationId, Arc<Installation>>>,
    login: tokio::sync::Mutex<Option<(String, Instant)>>,
}

impl App {
    /// Checks the settings without using the network. Must be called inside the runtime.
    ///
    /// A command that only reads needs no `bookings`.
    pub fn new(settings: &GithubSettings, bookings: Option<WriteLimiter>) -> Result<Self, Error> {
        let unset = |key| Error::Settings(format!("{key} is not set; it is on the App's settings page"));
        let app_id = settings.app_id.ok_or_else(|| unset("github.app_id"))?;
        let key = settings.private_key.as_ref().ok_or_else(|| unset("github.private_key_file"))?;
        let (api_url, web_url) = addresses(settings)?;
        Ok(Self(Arc::new(Shared {
            signer: Signer::new(app_id, key)?,
            tokens: Tokens::default(),
            web_url,
            transport: Arc::new(Transport::new(api_url, settings)?),
            bookings,
            installations: Mutex::default(),
            login: tokio::sync::Mutex::default(),
        })))
    }

    pub fn repository(&self, repository: &Repository) -> Client {
        Client::new(self.0.clone(), self.installation(repository.installation), repository)
    }

    pub(super) fn installation(&self, id: InstallationId) -> Arc<Installation> {
        let app = &self.0;
        let mut installations = app.installations.lock().unwrap_or_else(PoisonError::into_inner);
        let fresh = || Arc::new(Installation::new(id, app.transport.clone(), app.bookings.clone()));
        installations.entry(id).or_insert_with(fresh).clone()
    }

    /// A way to the API with a pace of its own, so that a person's rate limit holds back nobody else.
    pub(super) fn apart(&self) -> Installation {
        Installation::new(super::survey::APP_ITSELF, self.0.transport.clone(), None)
    }

    pub(super) fn signer(&self) -> &Signer {
        &self.0.signer
    }
}

impl Shared {
    /// The account that the App writes as. No person can register a name with brackets in it.
    pub async fn login(&self, installation: &Installation) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Identity {
            slug: String,
        }

        let mut known = self.login.lock().await;
        if let Some((login, _)) = known.as_ref().filter(|(_, asked)| asked.elapsed() < LOGIN_LIFE) {
            return Ok(login.clone());
        }
        let request = Request::new(Method::GET, self.transport.url("/app"));
        let Identity { slug } = self.signer.send(installation, &request).await?.success()?.json()?;
        Ok(known.insert((format!("{slug}[bot]"), Instant::now())).0.clone())
    }
}

/// The addresses of the API and of the site.
pub(super) fn addresses(settings: &GithubSettings) -> Result<(Url, String), Error> {
    let api = address("github.api_url", &settings.api_url)?;
    let web = address("github.web_url", &settings.web_url)?.as_str().trim_end_matches('/').to_owned();
    Ok((api, web))
}

fn address(key: &str, text: &str) -> Result<Url, Error> {
    let plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && [url.password(), url.query(), url.fragment()] == [None; 3]
    };
    Url::parse(text).ok().filter(plain).ok_or_else(|| {
        Error::Settings(format!("{key} must be an http or https address with no credentials and no query"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn web_url(api_url: &str) -> Result<String, Error> {
        let settings = GithubSettings { api_url: api_url.to_owned(), ..GithubSettings::default() };
        addresses(&settings).map(|(_, web)| web)
    }

    #[test]
    fn a_bad_address_is_refused_by_its_key() {
        for text in ["", "api.github.com", "ftp://example.com", "https://name:word@example.com"] {
            assert!(web_url(text).unwrap_err().to_string().starts_with("github.api_url must be"), "{text}");
        }
    }
}
