//! The providers, one file each: the address of a model, the header that takes its key, and for a cloud its standard
//! credentials.

mod azure;
mod bedrock;
mod cache;
mod credential;
mod entra;
mod error;
mod plain;
mod vertex;

use std::time::Duration;

use futures::future::BoxFuture;
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::secrets::Secrets;
use crate::config::{Api, Cloud, ModelSettings, Provider};
use crate::domain::family;
pub use bedrock::is_mantle;
pub use credential::Credential;
pub use error::{CredentialError, Help};
pub use vertex::VERTEX_DEFAULT_REGION;

/// A credential with less time left is refreshed before a request.
const REQUEST_LIFETIME: Duration = Duration::from_secs(120);

pub struct Route {
    /// The address to which a client appends its route, with the operator's query.
    pub url: Url,
    /// The headers that carry an `api_key`.
    pub key_headers: &'static [&'static str],
    pub cloud: Option<Box<dyn CloudProvider>>,
}

pub trait CloudProvider: Send + Sync {
    fn help(&self) -> &'static Help;

    /// The path of a request that was encoded for the maker's own API. The body is changed to match.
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

/// The error starts with the name of the setting that is wrong.
pub fn route(settings: &ModelSettings, api: Api, client: &reqwest::Client) -> Result<Route, String> {
    match settings.cloud() {
        None => plain::route(settings, api),
        Some(Cloud::Bedrock) => bedrock::route(settings, api),
        Some(Cloud::Vertex) => vertex::route(settings, api),
        Some(Cloud::Azure) => azure::route(settings, api, client),
    }
}

/// The wire format in which a model is called.
pub fn api(settings: &ModelSettings) -> Api {
    if let Some(api) = settings.api {
        return api;
    }
    match (settings.provider, settings.cloud()) {
        (Provider::Anthropic | Provider::ClaudeCode, _) => Api::Anthropic,
        (Provider::Openai | Provider::Codex, _) => Api::Openai,
        (Provider::Gemini, _) => Api::Gemini,
        (Provider::OpenaiCompatible, _) => Api::OpenaiCompatible,
        (_, None) => makers_api(settings),
        (_, Some(Cloud::Azure)) => {
            azure::api_in_url(settings).unwrap_or_else(|| api_on(Cloud::Azure, settings))
        }
        (_, Some(cloud)) => api_on(cloud, settings),
    }
}

fn model_name(settings: &ModelSettings) -> &str {
    settings.like.as_deref().unwrap_or(&settings.model)
}

fn makers_api(settings: &ModelSettings) -> Api {
    match family::of_model(model_name(settings)) {
        Some("anthropic") => Api::Anthropic,
        Some("openai") => Api::Openai,
        Some("google") => Api::Gemini,
        _ => Api::OpenaiCompatible,
    }
}

/// The clouds serve open-weight models over Chat Completions, whoever made them.
fn api_on(cloud: Cloud, settings: &ModelSettings) -> Api {
    let name = model_name(settings).to_lowercase();
    match makers_api(settings) {
        Api::Openai if name.contains("gpt-oss") => Api::OpenaiCompatible,
        Api::Gemini if cloud != Cloud::Vertex || !name.contains("gemini") => Api::OpenaiCompatible,
        api => api,
    }
}

pub fn key(settings: &ModelSettings) -> Option<&str> {
    settings.api_key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty())
}

/// A region becomes part of a host's name.
fn check_region(region: &str) -> Result<(), &'static str> {
    if region.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') {
        Ok(())
    } else {
        Err("region must be a region's id, in lower-case letters, digits and hyphens")
    }
}

/// The operator's `base_url`, or else the cloud's own host.
fn url_or(settings: &ModelSettings, host: &str) -> Result<Url, String> {
    match &settings.base_url {
        Some(url) => Ok(url.clone()),
        None => Url::parse(&format!("https://{host}"))
            .map_err(|_| format!("region gives no valid address: {host}")),
    }
}

/// The path of an address that was copied with some of an API's route at its end, without that part.
fn path_before_route(url: &Url) -> &str {
    let mut path = url.path().trim_end_matches('/');
    for end in ["/messages", "/chat/completions", "/responses", "/v1", "/anthropic", "/openai"] {
        path = path.strip_suffix(end).unwrap_or(path);
    }
    path
}

fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_path(path);
    url
}
