//! The Notion adapter: one page below a parent page, written as Markdown and replaced in place.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use crate::config::NotionSettings;
use crate::domain::text::{one_line, shorten};
use crate::tls::CertificateError;

const VERSION: &str = "2026-03-11";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 8 << 20;
const MAX_LIST_PAGES: usize = 100;

pub struct Notion {
    client: reqwest::Client,
    api_url: String,
    token: SecretString,
    parent: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// With the wait that Notion asked for.
    #[error("Notion is unavailable: {1}")]
    Unavailable(Duration, String),
    #[error("Notion does not show that page ({0}); share notion.parent_page with the integration")]
    Gone(String),
    #[error("Notion refused the request: {0}")]
    Refused(String),
    #[error("cannot connect to Notion: {0}")]
    Certificate(CertificateError),
}

impl Notion {
    /// Nothing unless it is configured.
    pub fn new(settings: &NotionSettings) -> Result<Option<Self>, reqwest::Error> {
        let Some((token, parent)) = settings.token.clone().zip(settings.parent()) else { return Ok(None) };
        let client = settings.roots.client_builder().timeout(TIMEOUT).build()?;
        Ok(Some(Self { client, api_url: settings.api_url.trim_end_matches('/').to_owned(), token, parent }))
    }

    /// Creates or replaces the page with this title, and returns its id. `known` is its id from an earlier call.
    pub async fn write(&self, known: Option<String>, title: &str, markdown: &str) -> Result<String, Error> {
        if let Some(page) = known {
            match self.replace(&page, markdown).await {
                Err(Error::Gone(_)) => {}
                replaced => return replaced.map(|()| page),
            }
        }
        // Creating is not idempotent, so a page from an attempt whose response was lost is looked up by its title.
        if let Some(page) = self.find(title).await? {
            return self.replace(&page, markdown).await.map(|()| page);
        }
        let title = json!({ "title": { "title": [{ "text": { "content": title } }] } });
        let page = json!({ "parent": { "page_id": self.parent }, "properties": title, "markdown": markdown });
        id(&self.send(Method::POST, "pages", Some(page)).await?["id"])
    }

    pub async fn check(&self) -> Result<(), Error> {
        self.send(Method::GET, &format!("blocks/{}/children?page_size=1", self.parent), None).await.map(drop)
    }

    async fn replace(&self, page: &str, markdown: &str) -> Result<(), Error> {
        let body = json!({ "type": "replace_content", "replace_content": { "new_str": markdown } });
        self.send(Method::PATCH, &format!("pages/{page}/markdown"), Some(body)).await.map(drop)
    }

    async fn find(&self, title: &str) -> Result<Option<String>, Error> {
        let mut cursor = String::new();
        for _ in 0..MAX_LIST_PAGES {
            let path = format!("blocks/{}/children?page_size=100{cursor}", self.parent);
            let list = self.send(Method::GET, &path, None).await?;
            let mut blocks = list["results"].as_array().into_iter().flatten();
            if let Some(page) = blocks.find(|it| it["child_page"]["title"] == title) {
                return id(&page["id"]).map(Some);
            }
            let Some(next) = list["next_cursor"].as_str() else { break };
            let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
            cursor = format!("&start_cursor={next}");
        }
        Ok(None)
    }

    async fn send(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value, Error> {
        let transport_error = |error: reqwest::Error| match CertificateError::cause_of(&error) {
            Some(problem) => Error::Certificate(problem),
            None => Error::Unavailable(Duration::ZERO, error.without_url().to_string()),
        };
        let request = self.client.request(method, format!("{}/v1/{path}", self.api_url));
        let request = request.bearer_auth(self.token.expose_secret()).header("notion-version", VERSION);
        let request = match &body {
            Some(body) => request.json(body),
            None => request,
        };
        let mut response = request.send().await.map_err(transport_error)?;
        let mut bytes = Vec::new();
        while bytes.len() < MAX_RESPONSE_BYTES
            && let Some(chunk) = response.chunk().await.map_err(transport_error)?
        {
            bytes.extend(chunk);
        }
        let status = response.status();
        let json: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let detail =
            json["message"].as_str().unwrap_or_default().replace(self.token.expose_secret(), "[token]");
        let message = shorten(&one_line(&format!("{} {detail}", status.as_u16())), 300);
        match status {
            _ if status.is_success() => Ok(json),
            StatusCode::NOT_FOUND => Err(Error::Gone(message)),
            StatusCode::BAD_REQUEST if detail.contains("archived") || detail.contains("trash") => {
                Err(Error::Gone(message))
            }
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429) => {
                let retry_after = response.headers().get("retry-after");
                let seconds = retry_after.and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
                Err(Error::Unavailable(Duration::from_secs(seconds.unwrap_or(0).min(3600)), message))
            }
            _ => Err(Error::Refused(message)),
        }
    }
}

/// It becomes part of a path.
fn id(value: &Value) -> Result<String, Error> {
    let id =
        value.as_str().filter(|id| id.len() <= 64 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-'));
    id.map(str::to_owned)
        .ok_or_else(|| Error::Refused("its answer names no page; check notion.api_url".to_owned()))
}
