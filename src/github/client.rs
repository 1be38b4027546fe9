//! Access to one repository. The calls themselves are in a file for each topic.

use std::sync::{Arc, PoisonError, RwLock};

use http::{Method, StatusCode};
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::Error;
use super::app::Shared;
use super::installation::Installation;
use super::permissions::Scope;
use super::response::Response;
use super::tokens::Mint;
use super::transport::Request;
use crate::domain::write_limit::WritePriority;
use crate::domain::{RepoId, RepoName, Repository};

#[derive(Clone)]
pub struct Client {
    app: Arc<Shared>,
    installation: Arc<Installation>,
    id: RepoId,
    /// Follows a rename as soon as GitHub reveals one.
    name: Arc<RwLock<RepoName>>,
    /// The page to which the check runs that it makes link.
    pub(super) details_url: Option<String>,
    priority: WritePriority,
}

impl Client {
    pub(super) fn new(app: Arc<Shared>, installation: Arc<Installation>, repository: &Repository) -> Self {
        Self {
            app,
            installation,
            id: repository.id,
            name: Arc::new(RwLock::new(repository.name.clone())),
            details_url: None,
            priority: WritePriority::Normal,
        }
    }

    pub fn linking_to(self, details_url: Option<String>) -> Self {
        Self { details_url, ..self }
    }

    /// The same client, whose writes have this priority under the write limit.
    pub fn with_priority(&self, priority: WritePriority) -> Self {
        Self { priority, ..self.clone() }
    }

    /// The repository's page.
    pub fn web_url(&self) -> String {
        format!("{}/{}", self.app.web_url, self.repository().name)
    }

    /// Where to fetch from, and a token that can read this repository's contents and nothing else.
    pub async fn git_remote(&self) -> Result<(String, SecretString), Error> {
        self.remote(Scope::Git).await
    }

    /// The same, with a token that can write them.
    pub async fn push_remote(&self) -> Result<(String, SecretString), Error> {
        self.remote(Scope::Push).await
    }

    async fn remote(&self, scope: Scope) -> Result<(String, SecretString), Error> {
        let token = self.app.tokens.get(&self.mint(), scope).await?;
        Ok((format!("{}.git", self.web_url()), token))
    }

    /// The account that the App writes as.
    pub async fn login(&self) -> Result<String, Error> {
        self.app.login(&self.installation).await
    }

    pub(super) fn app_id(&self) -> u64 {
        self.app.signer.app_id
    }

    pub(super) fn repository(&self) -> Repository {
        let name = self.name.read().unwrap_or_else(PoisonError::into_inner).clone();
        Repository { id: self.id, installation: self.installation.id, name }
    }

    pub(super) fn rename(&self, name: RepoName) {
        *self.name.write().unwrap_or_else(PoisonError::into_inner) = name;
    }

    pub(super) fn api_url(&self, path: &str) -> Url {
        self.installation.transport.url(path)
    }

    /// The address of `path` below the repository.
    pub(super) fn url(&self, path: &str) -> Url {
        self.api_url(&format!("/repos/{}{path}", self.repository().name))
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, url: Url) -> Result<T, Error> {
        self.send(Request::new(Method::GET, url)).await?.json()
    }

    pub(super) async fn write(&self, method: Method, path: &str, body: Value) -> Result<Response, Error> {
        self.send(Request::new(method, self.url(path)).json(&body)).await
    }

    pub(super) async fn send(&self, request: Request) -> Result<Response, Error> {
        self.send_with(Scope::Api, request).await
    }

    /// A token can end before its time, so one that is turned down is replaced, once.
    pub(super) async fn send_with(&self, scope: Scope, mut request: Request) -> Result<Response, Error> {
        request.priority = self.priority;
        let (tokens, mint) = (&self.app.tokens, self.mint());
        let token = tokens.get(&mint, scope).await?;
        let mut response = self.installation.send(&request, &token).await?;
        if response.status == StatusCode::UNAUTHORIZED {
            tokens.reject(&mint, scope, &token).await;
            response = self.installation.send(&request, &tokens.get(&mint, scope).await?).await?;
        }
        response.success()
    }

    fn mint(&self) -> Mint<'_> {
        Mint { signer: &self.app.signer, installation: &self.installation, repository: self.id }
    }
}
