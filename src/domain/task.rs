//! The service's units of work, and the news of pull requests that gives rise to them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Pull, PullNumber, Repository, Sha, TaskId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    Review,
    /// Takes a stored report to GitHub.
    Publish,
    /// Brings a review's check run up to date.
    Check,
    /// Asks GitHub how a pull request stands, when its events leave a doubt.
    Reconcile,
    /// Carries out the commands of a comment or a click.
    Command,
    /// Has a model answer a question.
    Question,
    /// Gives a merge group its check.
    Group,
    Fix,
    CrossReview,
    /// Has a model reword a review.
    Amend,
    /// Takes a review's new wording to GitHub.
    Reword,
    /// Takes it to Notion.
    Notion,
}

impl TaskKind {
    pub const ALL: [Self; 12] = [
        Self::Review,
        Self::Publish,
        Self::Check,
        Self::Reconcile,
        Self::Command,
        Self::Question,
        Self::Group,
        Self::Fix,
        Self::CrossReview,
        Self::Amend,
        Self::Reword,
        Self::Notion,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Publish => "publish",
            Self::Check => "check",
            Self::Reconcile => "reconcile",
            Self::Command => "command",
            Self::Question => "question",
            Self::Group => "group",
            Self::Fix => "fix",
            Self::CrossReview => "cross-review",
            Self::Amend => "amend",
            Self::Reword => "reword",
            Self::Notion => "notion",
        }
    }
}

impl fmt::Display for TaskKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// How much a review is asked to read, from least to most. It is stored in `tasks.depth`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// The items that the ledger does not have as covered.
    Changes,
    Full,
    /// Every item, at depth `deep`.
    Deep,
}

impl Scope {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Changes => "changes",
            Self::Full => "full",
            Self::Deep => "deep",
        }
    }

    pub fn named(name: &str) -> Self {
        [Self::Full, Self::Deep].into_iter().find(|scope| scope.as_str() == name).unwrap_or(Self::Changes)
    }
}

/// What a task is about: one head of a pull request, against one base branch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub repository: Repository,
    pub pull: PullNumber,
    pub head: Sha,
    pub base_branch: String,
}

impl Subject {
    /// Whether the pull request is open, and still this change.
    pub fn is_at(&self, pull: &Pull) -> bool {
        pull.open && pull.head == self.head && pull.base_branch == self.base_branch
    }

    /// Whether it is no draft either. GitHub itself takes a review of any commit that the pull request ever had.
    pub fn is_ready_at(&self, pull: &Pull) -> bool {
        self.is_at(pull) && !pull.draft
    }

    /// Whether both, being of one pull request, ask for the same review.
    pub fn same_change(&self, other: &Self) -> bool {
        self.head == other.head && self.base_branch == other.base_branch
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullStatus {
    Ready,
    Draft,
    Closed,
}

impl PullStatus {
    pub fn of(open: bool, draft: bool) -> Self {
        match (open, draft) {
            (false, _) => Self::Closed,
            (true, true) => Self::Draft,
            (true, false) => Self::Ready,
        }
    }
}

/// How a pull request stood at some moment, according to an event or to GitHub's API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub subject: Subject,
    pub status: PullStatus,
    /// The pull request's `updated_at`, in milliseconds by GitHub's clock.
    pub updated_at: Option<i64>,
    pub title: Option<String>,
}

impl From<&Pull> for Sighting {
    fn from(pull: &Pull) -> Self {
        let subject = Subject {
            repository: pull.repository.clone(),
            pull: pull.number,
            head: pull.head.clone(),
            base_branch: pull.base_branch.clone(),
        };
        Self {
            subject,
            status: PullStatus::of(pull.open, pull.draft),
            updated_at: pull.updated_at,
            title: Some(pull.title.clone()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub id: TaskId,
    pub kind: TaskKind,
    pub subject: Subject,
    /// The review that it serves; its own id if it serves none.
    pub review: TaskId,
    /// The webhook delivery that it goes back to.
    pub delivery: Option<String>,
    /// Counted from 1. Postponing a task, or handing it back, does not use one up.
    pub attempt: u32,
    /// How many reviews of the same change an outage or a budget stopped before this one.
    pub retries: u32,
    /// The time from its creation to this attempt's start.
    pub age: Duration,
}
