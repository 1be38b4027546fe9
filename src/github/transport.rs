//! One HTTP exchange with the API: bounded in time and size, never resent, and never to another origin.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use octocrab::service::middleware::reqwest_connector::ReqwestConnector;
use octocrab::{AuthState, Octocrab, OctocrabBuilder};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::Error;
use super::response::Response;
use crate::config::GithubSettings;
use crate::domain::write_limit::WritePriority;
use crate::tls::CertificateError;

const API_VERSION: &str = "2022-11-28";
const USER_AGENT: &str = concat!("tribunal/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 3;
/// Room for a full page of comments that each have the greatest length.
const MAX_RESPONSE_BYTES: usize = 32 << 20;

/// What a request does to GitHub's state, which decides how it is paced and whether it may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    Changes,
    Creates,
}

pub struct Request {
    method: Method,
    url: Url,
    body: Option<Bytes>,
    pub effect: Effect,
    pub priority: WritePriority,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        let effect = match method {
            Method::GET => Effect::None,
            Method::POST => Effect::Creates,
            _ => Effect::Changes,
        };
        Self { method, url, body: None, effect, priority: WritePriority::Normal }
    }

    pub fn json(self, body: &Value) -> Self {
        Self { body: Some(body.to_string().into()), ..self }
    }

    /// For a POST that does no harm when it arrives twice.
    pub fn harmless(self) -> Self {
        Self { effect: Effect::None, ..self }
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.method, self.url.path())
    }
}

/// Why an exchange gave no response.
pub enum Failure {
    /// The network, a proxy or the server broke off, for this reason.
    Broken(String),
    Fatal(Error),
}

pub struct Transport {
    octocrab: Octocrab,
    base: Url,
    timeout: Duration,
}

impl Transport {
    pub fn new(base: Url, settings: &GithubSettings) -> Result<Self, Error> {
        let client = settings.roots.client_builder().build().map_err(|error| {
            Error::Settings(format!("no HTTPS client for GitHub: {}", root_cause(&error)))
        })?;
        // Octocrab's usual layers would follow a redirect to any host, and turn a redirected POST into a GET.
        let Ok(octocrab) = OctocrabBuilder::new_empty()
            .with_service(ReqwestConnector::new(client))
            .with_auth(AuthState::None)
            .build();
        Ok(Self { octocrab, base, timeout: Duration::from_secs(settings.timeout_seconds) })
    }

    /// `path` starts with a slash and may end in a query. On Enterprise Server it lands below `/api/v3`.
    pub fn url(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/')));
        url.set_query(query);
        url
    }

    pub async fn exchange(&self, request: &Request, token: &SecretString) -> Result<Response, Failure> {
        tokio::time::timeout(self.timeout, self.follow(request, token)).await.unwrap_or_else(|_| {
            Err(Failure::Broken(format!(
                "no answer in {} s (github.timeout_seconds)",
                self.timeout.as_secs()
            )))
        })
    }

    /// A renamed repository redirects to its id, and the request is then due there unchanged.
    async fn follow(&self, request: &Request, token: &SecretString) -> Result<Response, Failure> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(request, &url, token).await?;
            let moved = response.status.is_redirection() && response.status != StatusCode::SEE_OTHER;
            match response.header("location").and_then(|location| url.join(location).ok()) {
                Some(location) if moved => url = location,
                _ => return Ok(response),
            }
        }
        Err(unreadable(request, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    async fn send(&self, request: &Request, url: &Url, token: &SecretString) -> Result<Response, Failure> {
        if url.origin() != self.base.origin() {
            let origin = url.origin().ascii_serialization();
            return Err(Failure::Fatal(Error::ForeignOrigin { request: request.label(), origin }));
        }
        let mut authorization = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
            .map_err(|_| unreadable(request, "the token for it is not plain text".to_owned()))?;
        authorization.set_sensitive(true);
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(url.as_str())
            .header(header::USER_AGENT, USER_AGENT)
            .header("x-github-api-version", API_VERSION);
        // The routes that take no token are those of registering and signing in, and the site knows only plain JSON.
        builder = match token.expose_secret() {
            "" => builder.header(header::ACCEPT, "application/json"),
            _ => builder
                .header(header::ACCEPT, "application/vnd.github+json")
                .header(header::AUTHORIZATION, authorization),
        };
        if request.body.is_some() {
            builder = builder.header(header::CONTENT_TYPE, "application/json");
        }
        let outgoing = builder
            .body(request.body.clone().unwrap_or_default())
            .map_err(|error| unreadable(request, error.to_string()))?;

        let incoming = self.octocrab.execute(outgoing).await.map_err(|error| broken(&error))?;
        let mut incoming = reqwest::Response::from(incoming.map(reqwest::Body::wrap));
        let mut body = Vec::new();
        while let Some(chunk) = incoming.chunk().await.map_err(|error| broken(&error))? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(unreadable(request, format!("it is over {} MiB", MAX_RESPONSE_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        let (status, headers) = (incoming.status(), std::mem::take(incoming.headers_mut()));
        tracing::debug!(request = request.label(), status = status.as_u16(), "GitHub answered");
        Ok(Response { request: request.label(), status, headers, body })
    }
}

fn unreadable(request: &Request, reason: String) -> Failure {
    Failure::Fatal(Error::Unreadable { request: request.label(), reason })
}

fn broken(error: &(dyn std::error::Error + 'static)) -> Failure {
    match CertificateError::cause_of(error) {
        Some(problem) => Failure::Fatal(Error::Certificate(problem)),
        None => Failure::Broken(root_cause(error)),
    }
}

/// The outer errors say only that sending failed; the innermost says why.
fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
