//! Where a model is served, and the key that goes there.

use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::{Origin, Url};

use super::Error;
use crate::config::{Api, ModelSettings, Provider};
use crate::domain::family;

/// A shorter key is a placeholder for a server that wants none, and would match ordinary words.
const SHORTEST_SECRET: usize = 6;
const SHORTEST_REAL_KEY: usize = 20;

pub struct Endpoint {
    pub api: Api,
    /// As the operator gave it, with any credentials and query.
    url: Url,
    key: Option<SecretString>,
    credentials: HeaderMap,
}

impl Endpoint {
    /// The error starts with the name of the setting that is wrong.
    pub fn new(settings: &ModelSettings, _client: &reqwest::Client) -> Result<Self, String> {
        let api = api(settings);
        let key =
            settings.api_key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty());
        let home = match api {
            Api::Anthropic => Url::parse("https://api.anthropic.com").ok(),
            Api::Openai => Url::parse("https://api.openai.com").ok(),
            Api::Gemini => Url::parse("https://generativelanguage.googleapis.com").ok(),
            Api::OpenaiCompatible => None,
        };
        let url =
            settings.base_url.clone().or(home).ok_or("base_url is missing: give the server's address")?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("base_url must start with http:// or https://".to_owned());
        }
        if key.is_none() && settings.base_url.is_none() {
            return Err("api_key is missing: set it, or api_key_file".to_owned());
        }
        let mut credentials = HeaderMap::new();
        if let Some(key) = key {
            let (name, value) = match api {
                Api::Anthropic => (HeaderName::from_static("x-api-key"), key.to_owned()),
                Api::Gemini => (HeaderName::from_static("x-goog-api-key"), key.to_owned()),
                Api::Openai | Api::OpenaiCompatible => (AUTHORIZATION, format!("Bearer {key}")),
            };
            let mut value = HeaderValue::try_from(value)
                .map_err(|_| "api_key holds a line break or a control character: copy it again")?;
            value.set_sensitive(true);
            credentials.insert(name, value);
        }
        Ok(Self { api, url, key: key.map(SecretString::from), credentials })
    }

    pub fn origin(&self) -> Origin {
        self.url.origin()
    }

    pub fn key(&self) -> Option<&str> {
        self.key.as_ref().map(ExposeSecret::expose_secret)
    }

    /// Addresses and authenticates a request that was encoded for the maker's own API. Nothing may change it after.
    pub async fn request(
        &self,
        path: &str,
        mut headers: HeaderMap,
        body: Value,
        is_streamed: bool,
    ) -> Result<reqwest::Request, Error> {
        let mut url = self.url_of(path);
        if is_streamed && self.api == Api::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        headers.remove("x-api-key");
        headers.remove(AUTHORIZATION);
        headers.extend(self.credentials.clone());
        let mut request = reqwest::Request::new(http::Method::POST, url);
        *request.headers_mut() = headers;
        *request.body_mut() = Some(body.to_string().into());
        Ok(request)
    }

    /// What to do about a 401 or a 403.
    pub fn credentials_advice(&self) -> &'static str {
        "check the model's api_key"
    }

    /// The address to which a client appends its route. It holds no secret.
    pub fn base(&self) -> String {
        let given = self.url.path().trim_end_matches('/');
        let without = |ends: &[&str]| ends.iter().find_map(|end| given.strip_suffix(end));
        let path = match self.api {
            Api::Anthropic => without(&["/v1/messages", "/v1"]).unwrap_or(given).to_owned(),
            Api::Gemini => without(&["/v1beta", "/v1"]).unwrap_or(given).to_owned(),
            Api::Openai | Api::OpenaiCompatible => match without(&["/chat/completions", "/responses"]) {
                Some(path) => path.to_owned(),
                None if given.split('/').any(is_version) => given.to_owned(),
                None => format!("{given}/v1"),
            },
        };
        format!("{}{path}", self.origin().ascii_serialization())
    }

    /// Only the path is taken from the request, so that the key can go to no other origin.
    fn url_of(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(path);
        url
    }

    /// Servers quote a key that they reject, and their errors end up in logs and on pull requests.
    pub fn scrub(&self, text: &str) -> String {
        [self.key(), self.url.password(), self.url.query()]
            .into_iter()
            .flatten()
            .filter(|secret| secret.len() >= SHORTEST_SECRET)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    /// The same for a file, whose other bytes stay as they are. A short key is a placeholder such as `ollama`, which
    /// the file may well mean to hold.
    pub fn scrub_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let key = self.key().filter(|key| key.len() >= SHORTEST_REAL_KEY);
        let scrub = |text: &str| key.map_or_else(|| text.to_owned(), |key| text.replace(key, "[redacted]"));
        let pieces = bytes.utf8_chunks();
        pieces.flat_map(|piece| [scrub(piece.valid()).as_bytes(), piece.invalid()].concat()).collect()
    }
}

/// The wire format in which a model is called.
pub(super) fn api(settings: &ModelSettings) -> Api {
    settings.api.unwrap_or(match (settings.provider, family::of_model(&settings.model)) {
        (Provider::Anthropic | Provider::ClaudeCode, _) | (Provider::Pi, Some("anthropic")) => Api::Anthropic,
        (Provider::Openai | Provider::Codex, _) | (Provider::Pi, Some("openai")) => Api::Openai,
        (Provider::Gemini, _) | (Provider::Pi, Some("google")) => Api::Gemini,
        (Provider::OpenaiCompatible | Provider::Pi, _) => Api::OpenaiCompatible,
    })
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(provider: &str, url: &str) -> Endpoint {
        let text =
            format!("provider = '{provider}'\nmodel = 'm'\napi_key = ' sk-secret '\nbase_url = '{url}'");
        Endpoint::new(&toml::from_str(&text).unwrap(), &reqwest::Client::new()).unwrap()
    }

    #[test]
    fn an_address_works_however_it_is_copied() {
        for (provider, given, base) in [
            ("anthropic", "/v1/", ""),
            ("anthropic", "/proxy", "/proxy"),
            ("gemini", "/v1beta", ""),
            ("openai", "/", "/v1"),
            ("openai", "/v1/", "/v1"),
            ("openai-compatible", "/api", "/api/v1"),
            ("openai-compatible", "/v1beta/openai/", "/v1beta/openai"),
            ("openai-compatible", "/deployments/m/chat/completions?api-version=1", "/deployments/m"),
        ] {
            let endpoint = endpoint(provider, &format!("http://user:hunter22@localhost:81{given}"));
            assert_eq!(endpoint.base(), format!("http://localhost:81{base}"));
        }
    }

    #[test]
    fn secrets_are_scrubbed() {
        let endpoint = endpoint("openai", "http://user:hunter22@localhost");
        assert_eq!(endpoint.scrub("sk-secret or hunter22"), "[redacted] or [redacted]");
    }
}
