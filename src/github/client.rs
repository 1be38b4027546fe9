//! A client for one repository. Its calls are in one file per topic.

use std::sync::{Arc, PoisonError, RwLock};

use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api::Api;
use super::error::if_found;
use super::models::{Repo, User, has_login};
use super::permissions::Scope;
use super::tokens::TokenSource;
use super::{App, Error};
use crate::domain::write_limit::WritePriority;
use crate::domain::{RepoName, Repository};

/// Each reply in a thread also counts as a review, so a long discussion has many of both.
const MAX_POSTS: usize = 3000;

#[derive(Clone)]
pub struct Client {
    pub(super) app: App,
    /// Its name is updated as soon as GitHub reports a rename.
    repository: Arc<RwLock<Repository>>,
    priority: WritePriority,
}

impl App {
    pub fn repository(&self, repository: &Repository) -> Client {
        let repository = Arc::new(RwLock::new(repository.clone()));
        Client { app: self.clone(), repository, priority: WritePriority::Normal }
    }
}

impl Client {
    /// A copy whose writes have this priority under the write limit.
    pub fn with_priority(&self, priority: WritePriority) -> Self {
        Self { priority, ..self.clone() }
    }

    pub fn web_url(&self) -> String {
        format!("{}/{}", self.app.web_url(), self.repository().name)
    }

    /// The URL to fetch from, and a token that can only read this repository's contents.
    pub async fn git_remote(&self) -> Result<(String, SecretString), Error> {
        Ok((format!("{}.git", self.web_url()), self.tokens(Scope::Git).token().await?))
    }

    /// The URL to push to, and a token that can only write this repository's contents.
    pub async fn push_remote(&self) -> Result<(String, SecretString), Error> {
        Ok((format!("{}.git", self.web_url()), self.tokens(Scope::Push).token().await?))
    }

    /// The login of the App's bot account.
    pub async fn login(&self) -> Result<String, Error> {
        self.app.login(self.repository().installation).await
    }

    pub(super) fn repository(&self) -> Repository {
        self.repository.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn set_name(&self, name: RepoName) {
        self.repository.write().unwrap_or_else(PoisonError::into_inner).name = name;
    }

    /// For routes below `/repos/{owner}/{name}`.
    pub(super) fn api(&self) -> Api {
        self.api_with(Scope::Api)
    }

    pub(super) fn api_with(&self, scope: Scope) -> Api {
        Api { prefix: format!("/repos/{}", self.repository().name), ..self.root_api(scope) }
    }

    /// For routes that do not name the repository.
    pub(super) fn root_api(&self, scope: Scope) -> Api {
        let api = self.app.rate_limited_api(self.repository().installation);
        Api { priority: self.priority, ..api.layer(self.tokens(scope), TokenSource::authenticate) }
    }

    fn tokens(&self, scope: Scope) -> TokenSource {
        self.app.token_source(&self.repository(), scope)
    }

    /// The App's own comments or reviews, oldest first. They are recognised by author, as anyone can copy their text.
    pub(super) async fn list_own<T: DeserializeOwned>(&self, route: &str) -> Result<Vec<T>, Error> {
        #[derive(Deserialize)]
        struct Authored<T> {
            user: Option<User>,
            #[serde(flatten)]
            item: T,
        }

        let api = self.api();
        let list = api.list_newest(route, |posts: &[Authored<T>]| posts.len() >= MAX_POSTS);
        let (login, list) = tokio::try_join!(self.login(), list)?;
        let own = list.items.into_iter().filter(|post| has_login(post.user.as_ref(), &login));
        Ok(own.map(|post| post.item).collect())
    }

    /// After a 404, looks up the repository's name and reads again if it has changed. An old name stops redirecting
    /// once another repository takes it.
    pub(super) async fn retry_if_renamed<T, F>(&self, read: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let old = self.repository();
        let not_found = match read().await {
            Err(error) if error.is_not_found() => error,
            result => return result,
        };
        // The token is restricted to this repository, so the list has one entry.
        let repos = self.root_api(Scope::Api).list::<Repo>("/installation/repositories", 1).await;
        let repos = if_found(repos)?.unwrap_or_default();
        let renamed = repos.into_iter().find(|repo| repo.id == old.id && repo.full_name != old.name);
        self.set_name(renamed.ok_or(not_found)?.full_name);
        read().await
    }
}
