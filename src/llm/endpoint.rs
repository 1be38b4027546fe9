//! Where a model is served, and how each request to it is addressed and authenticated.

use std::time::Duration;

use http::header::{AUTHORIZATION, HeaderMap};
use secrecy::ExposeSecret;
use serde_json::Value;
use url::{Origin, Url};

use super::Error;
use super::extras::Extras;
use super::provider::{self, CloudProvider, Credential, CredentialError, Route, api, is_mantle};
use super::secrets::Secrets;
use crate::config::{Api, CliKind, Cloud, ModelSettings};
use crate::domain::text::{one_line, shorten};

const QUOTED_BYTES: usize = 300;

pub struct Endpoint {
    pub api: Api,
    /// The address to which a client appends its route, with the operator's query.
    url: Url,
    key: Option<Credential>,
    cloud: Option<Box<dyn CloudProvider>>,
    extras: Extras,
    pub secrets: Secrets,
}

impl Endpoint {
    /// Reads no credential but the key. The error starts with the name of the setting that is wrong.
    pub fn new(settings: &ModelSettings, client: &reqwest::Client) -> Result<Self, String> {
        let api = api(settings);
        let Route { url, key_headers, cloud } = provider::route(settings, api, client)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("base_url must start with http:// or https://".to_owned());
        }
        check_cli_support(settings, api, &url)?;
        let invalid = "api_key holds a line break or a control character: copy it again";
        let key = settings.key().map(|key| Credential::key(key_headers, key).ok_or(invalid)).transpose()?;
        let extras = Extras::new(settings)?;
        let credential_headers = match (&key, &cloud) {
            (Some(_), _) => key_headers,
            (None, Some(_)) => &["authorization"],
            (None, None) => &[],
        };
        if let Some(name) = credential_headers.iter().find(|name| extras.headers.contains_key(**name)) {
            return Err(format!(
                "headers sets {name}, which carries the model's credential: give it as api_key alone"
            ));
        }
        let secrets = Secrets::new(settings, &url);
        Ok(Self { api, url, key, cloud, extras, secrets })
    }

    pub fn origin(&self) -> Origin {
        self.url.origin()
    }

    /// The address to which a client appends its route. It holds no secret.
    pub fn base(&self) -> String {
        format!("{}{}", self.origin().ascii_serialization(), self.url.path().trim_end_matches('/'))
    }

    /// The query that every request carries.
    pub fn query(&self) -> Vec<(String, String)> {
        self.url.query_pairs().into_owned().collect()
    }

    /// The operator's `headers`.
    pub fn headers(&self) -> &HeaderMap {
        &self.extras.headers
    }

    /// Addresses and authenticates a request that was encoded for the vendor's own API. Nothing may change it after.
    pub async fn request(
        &self,
        path: &str,
        mut headers: HeaderMap,
        mut body: Value,
        is_streamed: bool,
    ) -> Result<reqwest::Request, Error> {
        // Only the path is taken from the request, so that a credential can go to no other origin.
        let mut url = self.url.clone();
        match &self.cloud {
            Some(cloud) => url.set_path(&cloud.rewrite(path, &mut body, is_streamed)),
            None => url.set_path(path),
        }
        if is_streamed && self.api == Api::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        headers.remove("x-api-key");
        headers.remove(AUTHORIZATION);
        self.extras.apply(&mut headers, &mut body);

        let mut request = reqwest::Request::new(http::Method::POST, url);
        *request.headers_mut() = headers;
        *request.body_mut() = Some(body.to_string().into());
        if let Some(key) = &self.key {
            request.headers_mut().extend(key.headers.clone());
        } else if let Some(cloud) = &self.cloud {
            let authenticated = cloud.authenticate(&mut request, &self.secrets).await;
            authenticated.map_err(|error| self.failure(cloud.as_ref(), error))?;
        }
        Ok(request)
    }

    /// A credential for another program, which needs it for as long as `lifetime`.
    pub(super) async fn credential(&self, lifetime: Duration) -> Result<Option<Credential>, Error> {
        let (None, Some(cloud)) = (&self.key, &self.cloud) else { return Ok(self.key.clone()) };
        let credential =
            cloud.credential(lifetime).await.map_err(|error| self.failure(cloud.as_ref(), error))?;
        self.secrets.add_token(credential.secret.expose_secret());
        Ok(Some(credential))
    }

    fn failure(&self, cloud: &dyn CloudProvider, error: CredentialError) -> Error {
        error.explain(cloud.help(), |cause| self.quote(cause))
    }

    /// What to do about a 401 or a 403.
    pub fn credentials_advice(&self) -> &'static str {
        match (&self.key, &self.cloud) {
            (None, Some(cloud)) => cloud.help().when_denied,
            _ => "check the model's api_key",
        }
    }

    /// A provider's text as one short line for an error. It is scrubbed first, as shortening could split a key.
    pub(super) fn quote(&self, text: &str) -> String {
        shorten(&one_line(&self.secrets.scrub_error(text).replace(char::is_control, " ")), QUOTED_BYTES)
    }
}

/// Refuses what a coding CLI has no way to send. The error starts with the name of the setting that is wrong.
fn check_cli_support(settings: &ModelSettings, api: Api, url: &Url) -> Result<(), &'static str> {
    let Some(kind) = settings.provider.cli_kind() else { return Ok(()) };
    let needs_query = url.query_pairs().any(|(name, _)| name == "api-version");
    match (kind, settings.cloud) {
        (CliKind::ClaudeCode | CliKind::Pi, _) if needs_query => Err(
            "base_url has an api-version, which claude-code and pi cannot send; give the address without it",
        ),
        (CliKind::Pi, Some(Cloud::Vertex)) if api == Api::Anthropic => {
            Err("cloud is vertex, where pi cannot call Claude; use provider = \"claude-code\" for this model")
        }
        (CliKind::ClaudeCode, Some(Cloud::Bedrock)) if is_mantle(url) => Err(
            "base_url is Bedrock's Mantle endpoint, which is not supported with claude-code; leave it out",
        ),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
