//! A pull request as GitHub has it now.

use serde::Deserialize;

use super::user::User;
use super::{Client, Error};
use crate::domain::{Pull, PullNumber, RepoId, RepoName, Sha};

#[derive(Deserialize)]
struct PullRequest {
    title: Option<String>,
    body: Option<String>,
    user: Option<User>,
    state: String,
    draft: Option<bool>,
    head: Head,
    base: Base,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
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

    async fn pull_by_name(&self, number: PullNumber) -> Result<Pull, Error> {
        let url = self.url(&format!("/pulls/{number}"));
        let pull: PullRequest = self.get(url.clone()).await?;
        let repo = pull.base.repo;
        if repo.id != self.repository().id {
            return Err(Error::Refused {
                request: format!("GET {}", url.path()),
                status: http::StatusCode::NOT_FOUND,
                message: "that name now belongs to another repository".to_owned(),
            });
        }
        self.rename(repo.full_name);
        Ok(Pull {
            repository: self.repository(),
            number,
            title: pull.title.unwrap_or_default(),
            description: pull.body.unwrap_or_default(),
            author: pull.user.map(|user| user.login),
            open: pull.state == "open",
            draft: pull.draft == Some(true),
            head: pull.head.sha,
            base_branch: pull.base.branch,
            default_branch: repo.default_branch,
            from_fork: pull.head.repo.is_none_or(|fork| fork.id != repo.id),
            public: repo.private != Some(true),
        })
    }
}
