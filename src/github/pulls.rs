//! Reads pull requests.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use super::models::{User, WithId};
use super::{Client, Error};
use crate::domain::{Pull, PullNumber, RepoId, RepoName, Sha};

pub(super) const MAX_OPEN: usize = 3000;

#[derive(Deserialize)]
pub(super) struct PullRequest {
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
    /// Absent if the fork was deleted.
    repo: Option<WithId<RepoId>>,
}

#[derive(Deserialize)]
struct Base {
    #[serde(rename = "ref")]
    branch: String,
    repo: BaseRepo,
}

#[derive(Deserialize)]
struct BaseRepo {
    id: RepoId,
    full_name: RepoName,
    default_branch: String,
    private: Option<bool>,
}

impl Client {
    pub async fn pull(&self, number: PullNumber) -> Result<Pull, Error> {
        let route = format!("/pulls/{number}");
        self.retry_if_renamed(|| async { self.convert_pull(self.api().get(&route).await?) }).await
    }

    /// At most the newest [`MAX_OPEN`].
    pub async fn open_pulls(&self) -> Result<Vec<Pull>, Error> {
        let pulls = self.api().list("/pulls?state=open", MAX_OPEN).await?;
        pulls.into_iter().map(|pull| self.convert_pull(pull)).collect()
    }

    /// Fails if another repository has taken this one's name.
    pub(super) fn convert_pull(&self, pull: PullRequest) -> Result<Pull, Error> {
        let repo = pull.base.repo;
        if repo.id != self.repository().id {
            return Err(Error::Refused {
                request: format!("GET /repos/{}/pulls", self.repository().name),
                status: http::StatusCode::NOT_FOUND,
                message: "that name now belongs to another repository".to_owned(),
            });
        }
        self.set_name(repo.full_name);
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
            from_fork: pull.head.repo.is_none_or(|head| head.id != repo.id),
            public: repo.private != Some(true),
            created_at: pull.created_at.map(|time| time.timestamp_millis()),
            updated_at: pull.updated_at.map(|time| time.timestamp_millis()),
        })
    }
}
