//! A pull request, and what people and CI have said about it.

use serde::{Deserialize, Serialize};

use super::{InstallationId, PullNumber, RepoId, RepoName, Sha};

/// What it takes to address a repository on GitHub.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    pub id: RepoId,
    pub installation: InstallationId,
    pub name: RepoName,
}

/// A pull request as GitHub has it now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    /// Under its current name, which may differ from the one that it was asked for by.
    pub repository: Repository,
    pub number: PullNumber,
    pub title: String,
    pub description: String,
    /// Absent once the account is deleted.
    pub author: Option<String>,
    pub open: bool,
    pub draft: bool,
    pub head: Sha,
    /// In the fork, if it is from one.
    pub head_branch: String,
    pub base_branch: String,
    /// The branch that its stack merges into, if it is a layer of a stack.
    pub stack_base: Option<String>,
    pub default_branch: String,
    pub from_fork: bool,
    pub public: bool,
    /// In milliseconds, by GitHub's clock.
    pub created_at: Option<i64>,
    pub updated_at: Option<i64>,
}

impl Pull {
    /// The branch whose rules and merge queue apply. For an upper layer of a stack, that is not the base branch.
    pub fn target_branch(&self) -> &str {
        self.stack_base.as_deref().unwrap_or(&self.base_branch)
    }
}

/// The words around a change. All of it is untrusted, and reaches a model only as fenced data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Context {
    pub title: String,
    pub description: String,
    /// Oldest first.
    pub discussion: Vec<DiscussionComment>,
    pub omitted_remarks: OmittedComments,
    pub linked_issues: Vec<LinkedIssue>,
    pub ci: Vec<CiResult>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiscussionComment {
    pub author: String,
    pub is_bot: bool,
    /// `path:line` for a comment on code, or the state of a review.
    pub about: Option<String>,
    pub body: String,
}

/// How many comments of a discussion are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OmittedComments {
    pub people: usize,
    pub bots: usize,
    /// On pages that were not fetched, so their authors are unknown.
    pub unfetched: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkedIssue {
    pub number: i64,
    pub title: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CiResult {
    pub name: String,
    /// The conclusion, or the status while there is none.
    pub state: String,
    pub summary: Option<String>,
}
