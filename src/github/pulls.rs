//! A pull request as GitHub has it now.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::user::User;
use super::{Client, Error};
use crate::domain::{Pull, PullNumber, RepoId, RepoName, Sha};

const MAX_OPEN: usize = 3000;

#[derive(Deserialize)]
struct PullRequest {
    number: PullNumber,
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
    title: Option<String>,
    body: Option<String>,
    user: Option<User>,
    state: String,
    draft: Option<bool>,
    head: Head,
    base: Base,
    stack: Option<Stack>,
}

#[derive(Deserialize)]
struct Stack {
    base: StackBase,
}

#[derive(Deserialize)]
struct StackBase {
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
    #[serde(rename = "ref", default)]
    branch: String,
    /// Absent once a fork is deleted.
    repo: Option<Fork>,
}

#[derive(Deserialize)]
struct Fork {
    id: RepoId,
}

#[derive(Deserialize)]
struct Base {
    #[serde(rename = "ref")]
    branch: String,
    repo: Repo,
}

#[derive(Deserialize)]
struct Repo {
    id: RepoId,
    full_name: RepoName,
    default_branch: String,
    private: Option<bool>,
}

impl Client {
    pub async fn pull(&self, number: PullNumber) -> Result<Pull, Error> {
        self.under_current_name(|| self.pull_by_name(number)).await
    }

    /// The newest ones, if there are very many.
    pub async fn open_pulls(&self) -> Result<Vec<Pull>, Error> {
        let listed = self.first("/pulls?state=open", MAX_OPEN, std::convert::identity).await?;
        listed.into_iter().map(|pull| self.own(pull)).collect()
    }

    async fn pull_by_name(&self, number: PullNumber) -> Result<Pull, Error> {
        self.own(self.get(self.url(&format!("/pulls/{number}"))).await?)
    }

    /// Takes a pull request only if it is really this repository's.
    fn own(&self, pull: PullRequest) -> Result<Pull, Error> {
        let repo = pull.base.repo;
        if repo.id != self.repository().id {
            return Err(Error::Refused {
                request: format!("GET {}", self.url("/pulls").path()),
                status: http::StatusCode::NOT_FOUND,
                message: "that name now belongs to another repository".to_owned(),
            });
        }
        self.rename(repo.full_name);
        Ok(Pull {
            repository: self.repository(),
            number: pull.number,
            title: pull.title.unwrap_or_default(),
            description: pull.body.unwrap_or_default(),
            author: pull.user.map(|user| user.login),
            open: pull.state == "open",
            draft: pull.draft == Some(true),
            head: pull.head.sha,
            head_branch: pull.head.branch,
            base_branch: pull.base.branch,
            stack_base: pull.stack.map(|stack| stack.base.branch),
            default_branch: repo.default_branch,
            from_fork: pull.head.repo.is_none_or(|fork| fork.id != repo.id),
            public: repo.private != Some(true),
            created_at: pull.created_at.map(|time| time.timestamp_millis()),
            updated_at: pull.updated_at.map(|time| time.timestamp_millis()),
        })
    }
}
