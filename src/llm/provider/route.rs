//! What each provider builds from a model's settings, and helpers for its address.

use std::time::Duration;

use futures::future::BoxFuture;
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::{Credential, CredentialError, Help};
use crate::config::ModelSettings;
use crate::llm::secrets::Secrets;

/// A credential with less time left is refreshed before a request.
pub const REQUEST_LIFETIME: Duration = Duration::from_secs(120);

pub struct Route {
    /// The address to which a client appends its route, with the operator's query.
    pub url: Url,
    /// The headers that carry an `api_key`.
    pub key_headers: &'static [&'static str],
    pub cloud: Option<Box<dyn CloudProvider>>,
}

pub trait CloudProvider: Send + Sync {
    fn help(&self) -> &'static Help;

    /// The path of a request that was encoded for the vendor's own API. The body is changed to match.
    fn rewrite(&self, path: &str, _body: &mut Value, _is_streamed: bool) -> String {
        path.to_owned()
    }

    /// A short-lived credential from the cloud's standard ones, which should last for `lifetime`.
    fn credential(&self, lifetime: Duration) -> BoxFuture<'_, Result<Credential, CredentialError>>;

    /// Authenticates a finished request with the cloud's standard credentials, and tells `secrets` what it used.
    fn authenticate<'a>(
        &'a self,
        request: &'a mut reqwest::Request,
        secrets: &'a Secrets,
    ) -> BoxFuture<'a, Result<(), CredentialError>> {
        Box::pin(async move {
            let credential = self.credential(REQUEST_LIFETIME).await?;
            secrets.add_token(credential.secret.expose_secret());
            request.headers_mut().extend(credential.headers);
            Ok(())
        })
    }
}

/// A region becomes part of a host's name.
pub fn check_region(region: &str) -> Result<(), &'static str> {
    if region.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') {
        Ok(())
    } else {
        Err("region must be a region's id, in lower-case letters, digits and hyphens")
    }
}

/// The operator's `base_url`, or else the cloud's own host.
pub fn url_or(settings: &ModelSettings, host: &str) -> Result<Url, String> {
    match &settings.base_url {
        Some(url) => Ok(url.clone()),
        None => Url::parse(&format!("https://{host}"))
            .map_err(|_| format!("region gives no valid address: {host}")),
    }
}

/// The path of an address that was copied with some of an API's route at its end, without that part.
pub fn path_before_route(url: &Url) -> &str {
    let mut path = url.path().trim_end_matches('/');
    for end in ["/messages", "/chat/completions", "/responses", "/v1", "/anthropic", "/openai"] {
        path = path.strip_suffix(end).unwrap_or(path);
    }
    path
}

pub fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url
}
