//! Tasks and repositories as people and other programs see them.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};
use utoipa::ToSchema;

use super::job::JobKind;
use super::{PullNumber, RepoId, RepoName, Repository, Scope, Severity, Sha, Subject, TaskId};

/// The kinds of task that the API shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum TaskType {
    Review,
    /// The fix loop.
    Resolve,
    CrossReview,
    Amend,
    Prove,
}

impl TaskType {
    pub fn kind(self) -> JobKind {
        match self {
            Self::Review => JobKind::Review,
            Self::Resolve => JobKind::Fix,
            Self::CrossReview => JobKind::CrossReview,
            Self::Amend => JobKind::Amend,
            Self::Prove => JobKind::Prove,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskState {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
    Superseded,
}

impl TaskState {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

/// Times are milliseconds since the epoch.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Task)]
pub struct TaskView {
    pub id: TaskId,
    pub task_type: TaskType,
    pub state: TaskState,
    pub repo_id: RepoId,
    /// `owner/name`.
    pub repo: String,
    pub item_number: PullNumber,
    pub title: Option<String>,
    pub head: Sha,
    pub base_branch: String,
    /// The review is held as a draft, or will be.
    pub draft: bool,
    /// That of its report, once it has ended with one.
    pub outcome: Option<String>,
    /// Why it waits, or why it ended as it did.
    pub reason: Option<String>,
    pub requested_by: Option<String>,
    /// For an amendment, the review that it amends.
    pub review_id: Option<TaskId>,
    pub attempts: i64,
    /// What the task has used, over all its attempts.
    pub spent_tokens: i64,
    /// Leaves out calls at an unknown price. See `costUsd`.
    pub spent_usd: f64,
    /// The same, but null if the price of any call is unknown.
    pub cost_usd: Option<f64>,
    /// How many calls are under way or were cut off. Above zero, the three figures before are estimates.
    pub estimated_calls: i64,
    pub created_at: i64,
    pub started_at: Option<i64>,
    pub finished_at: Option<i64>,
    #[serde(skip)]
    pub repository: Repository,
    /// It was not to be published, whether or not it got as far as a draft.
    #[serde(skip)]
    pub is_held: bool,
    #[serde(skip)]
    pub scope: Scope,
}

impl TaskView {
    pub fn subject(&self) -> Subject {
        let (head, base_branch) = (self.head.clone(), self.base_branch.clone());
        Subject { repository: self.repository.clone(), pull: self.item_number, head, base_branch }
    }
}

/// The repositories that someone may see.
#[derive(Clone, Debug)]
pub enum Visibility {
    All,
    Only(Vec<RepoId>),
}

impl Visibility {
    pub fn has(&self, repository: RepoId) -> bool {
        match self {
            Self::All => true,
            Self::Only(repositories) => repositories.contains(&repository),
        }
    }
}

/// A dismissal, a withdrawal or an override.
#[derive(Clone, Debug)]
pub struct Waiver {
    pub id: i64,
    pub kind: super::ledger::DecisionKind,
    pub repo_id: RepoId,
    pub repo: RepoName,
    pub pull: PullNumber,
    pub head: Sha,
    /// Absent for an override.
    pub finding: Option<WaivedFinding>,
    pub decision: super::ledger::Decision,
}

#[derive(Clone, Debug)]
pub struct WaivedFinding {
    pub id: String,
    pub severity: Severity,
    /// These two are from the pull request's ledger.
    pub title: Option<String>,
    pub path: Option<String>,
}
