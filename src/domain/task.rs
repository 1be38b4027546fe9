//! A row of the queue, and the state of the pull request that it is about.

use std::time::Duration;

use super::job::JobKind;
use super::{Pull, PullNumber, Repository, Sha, TaskId};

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

    /// Whether it is also not a draft. GitHub itself accepts a review of any commit that the pull request ever had.
    pub fn is_ready_at(&self, pull: &Pull) -> bool {
        self.is_at(pull) && !pull.draft
    }

    /// Whether two subjects of one pull request need the same review.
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

/// A pull request's state at some moment, according to a webhook or to GitHub's API.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullSnapshot {
    pub subject: Subject,
    pub status: PullStatus,
    /// The pull request's `updated_at`, in milliseconds by GitHub's clock.
    pub updated_at: Option<i64>,
    pub title: Option<String>,
    pub author: Option<String>,
}

impl From<&Pull> for Subject {
    fn from(pull: &Pull) -> Self {
        Self {
            repository: pull.repository.clone(),
            pull: pull.number,
            head: pull.head.clone(),
            base_branch: pull.base_branch.clone(),
        }
    }
}

impl From<&Pull> for PullSnapshot {
    fn from(pull: &Pull) -> Self {
        Self {
            subject: pull.into(),
            status: PullStatus::of(pull.open, pull.draft),
            updated_at: pull.updated_at,
            title: Some(pull.title.clone()),
            author: pull.author.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub id: TaskId,
    pub kind: JobKind,
    pub subject: Subject,
    /// The webhook delivery that caused it.
    pub delivery: Option<String>,
    /// Counted from 1. Postponing a task does not use an attempt.
    pub attempt: u32,
    /// How many reviews of the same change an outage or a budget stopped before this one.
    pub retries: u32,
    /// The time from its creation to this attempt's start.
    pub age: Duration,
}
