//! A client for one repository. Its calls are in one file per topic.

use std::sync::{Arc, PoisonError, RwLock};

use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api::Api;
use super::error::if_found;
use super::models::{Repo, User, has_login};
use super::permissions::Scope;
use super::plain_token::PlainToken;
use super::tokens::{TokenKey, TokenSource};
use super::{App, Error};
use crate::config::GithubSettings;
use crate::domain::write_limit::WritePriority;
use crate::domain::{RepoName, Repository};

/// Each reply in a thread also counts as a review, so a long discussion has many of both.
const MAX_POSTS: usize = 3000;
/// How the hidden marker starts that ends each of Tribunal's posts.
const MARKER_PREFIX: &str = "<!-- tribunal:";

#[derive(Clone)]
pub struct Client {
    credentials: Credentials,
    /// Its name is updated as soon as GitHub reports a rename.
    repository: Arc<RwLock<Repository>>,
    priority: WritePriority,
}

#[derive(Clone)]
enum Credentials {
    App(App),
    Token(Arc<PlainToken>),
}

impl App {
    pub fn repository(&self, repository: &Repository) -> Client {
        Client::new(Credentials::App(self.clone()), repository.clone())
    }
}

impl Client {
    fn new(credentials: Credentials, repository: Repository) -> Self {
        Self { credentials, repository: Arc::new(RwLock::new(repository)), priority: WritePriority::Normal }
    }

    /// For a workflow's or a person's token, in place of an App.
    pub async fn with_token(
        settings: &GithubSettings,
        token: SecretString,
        name: &RepoName,
    ) -> Result<Self, Error> {
        let (token, repository) = PlainToken::connect(settings, token, name).await?;
        Ok(Self::new(Credentials::Token(Arc::new(token)), repository))
    }

    /// A copy whose writes have this priority under the write limit.
    pub fn with_priority(&self, priority: WritePriority) -> Self {
        Self { priority, ..self.clone() }
    }

    pub fn web_url(&self) -> String {
        match &self.credentials {
            Credentials::App(app) => format!("{}/{}", app.web_url(), self.repository().name),
            Credentials::Token(token) => token.repository_url.clone(),
        }
    }

    /// The URL to fetch from, and a token for it. An App's can only read this repository's contents.
    pub async fn git_remote(&self) -> Result<(String, SecretString), Error> {
        self.remote(Scope::Git).await
    }

    /// The URL to push to, and a token for it. An App's can only write this repository's contents.
    pub async fn push_remote(&self) -> Result<(String, SecretString), Error> {
        self.remote(Scope::Push).await
    }

    async fn remote(&self, scope: Scope) -> Result<(String, SecretString), Error> {
        let token = match &self.credentials {
            Credentials::App(app) => self.tokens(app, scope).token().await?,
            Credentials::Token(token) => token.secret.clone(),
        };
        Ok((format!("{}.git", self.web_url()), token))
    }

    /// The login that Tribunal posts under.
    pub async fn login(&self) -> Result<String, Error> {
        match &self.credentials {
            Credentials::App(app) => app.login(self.repository().installation).await,
            Credentials::Token(token) => Ok(token.login.clone()),
        }
    }

    /// GitHub gives no App the id 0.
    pub(super) fn app_id(&self) -> u64 {
        match &self.credentials {
            Credentials::App(app) => app.id(),
            Credentials::Token(_) => 0,
        }
    }

    /// Whether Tribunal wrote a post. The author decides, as anyone can copy a post's text. A plain token's account is
    /// also a person's or other workflows', so there the post needs one of our markers too.
    pub(super) fn is_own_post(&self, login: &str, author: Option<&User>, body: &str) -> bool {
        let has_own_account = matches!(self.credentials, Credentials::App(_));
        let last_line = body.trim_end().lines().last().unwrap_or_default();
        has_login(author, login) && (has_own_account || last_line.starts_with(MARKER_PREFIX))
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
        let api = match &self.credentials {
            Credentials::App(app) => {
                let api = app.rate_limited_api(self.repository().installation);
                api.layer(self.tokens(app, scope), TokenSource::authenticate)
            }
            Credentials::Token(token) => token.api.clone(),
        };
        Api { priority: self.priority, ..api }
    }

    fn tokens(&self, app: &App, scope: Scope) -> TokenSource {
        let Repository { id, installation, .. } = self.repository();
        app.token_source(TokenKey { installation, repository: Some(id), scope })
    }

    /// Tribunal's own comments or reviews, oldest first.
    pub(super) async fn list_own<T: DeserializeOwned>(
        &self,
        route: &str,
        body_of: fn(&T) -> &str,
    ) -> Result<Vec<T>, Error> {
        #[derive(Deserialize)]
        struct Authored<T> {
            user: Option<User>,
            #[serde(flatten)]
            item: T,
        }

        let api = self.api();
        let list = api.list_newest(route, |posts: &[Authored<T>]| posts.len() >= MAX_POSTS);
        let (login, mut list) = tokio::try_join!(self.login(), list)?;
        list.items.retain(|post| self.is_own_post(&login, post.user.as_ref(), body_of(&post.item)));
        Ok(list.items.into_iter().map(|post| post.item).collect())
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
