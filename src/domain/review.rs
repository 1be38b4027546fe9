//! What the engine found in one change.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::closed::{Decision, Dismissed, Fixed};
use super::{
    DependencyChange, Depth, Excluded, Finding, FindingId, Item, LockFile, Rejected, RepoPath, RoleUsage,
    Sha, StageUsage, Strategy, Summarised, Usage,
};

/// What the engine found, before any policy is applied to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Review {
    /// The merge base. Absent for a bare patch.
    pub base: Option<Sha>,
    /// Absent for a bare patch.
    pub head: Option<Sha>,
    /// Absent when the review ended before one was chosen.
    pub strategy: Option<Strategy>,
    /// Why that strategy.
    pub reason: String,
    /// Absent when the review ended before one was chosen.
    pub depth: Option<Depth>,
    /// Why that depth.
    pub depth_reason: String,
    /// What the change does, in up to four sentences.
    pub summary: Option<String>,
    /// Up to three places where a human reviewer should start.
    pub look_first: Vec<Place>,
    /// The newest of the commits that the change exactly reverts, if it is a revert.
    pub reverts: Option<Sha>,
    /// The rule that exempts the change from review, if one does.
    pub skipped: Option<String>,
    /// Why the review waits for a person, if it does.
    pub waiting: Option<Hold>,
    /// A maintainer's waiver of this head.
    pub overridden: Option<Decision>,
    pub coverage: Coverage,
    /// Every item of the checklist. Those in `coverage.missed` were not reviewed.
    pub manifest: Vec<Item>,
    pub excluded: Vec<Excluded>,
    /// Changed files of which the models saw only a summary, in whole or in part.
    pub summarised: Vec<Summarised>,
    /// What changed in the lock files, additions first.
    pub dependencies: Vec<DependencyChange>,
    /// The changed lock files whose formats code reads. They are in `excluded` too, since no model reads them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lock_files: Vec<LockFile>,
    /// Changed files that steer the reviewer itself: its settings and the agents' guidance.
    #[serde(rename = "steeringFiles")]
    pub reviewer_config_files: Vec<RepoPath>,
    /// Every open finding, those of earlier pushes included. Most severe first.
    pub findings: Vec<Finding>,
    /// The code around each open finding.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<Excerpt>,
    pub fixed: Vec<Fixed>,
    pub dismissed: Vec<Dismissed>,
    pub rejected: Vec<Rejected>,
    pub suspicions: Vec<Suspicion>,
    pub strengths: Vec<String>,
    /// What a person had follow the recommended action.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closing_words: Option<String>,
    /// Everything that keeps the review from being complete.
    pub gaps: Vec<Gap>,
    /// When the unreviewed part is retried automatically, in milliseconds since the epoch.
    pub retry_at: Option<i64>,
    /// What a reader should know although it does not bear on the outcome.
    pub notices: Vec<String>,
    pub usage: Usage,
    pub stages: Vec<StageUsage>,
    /// The same usage, by who spent it.
    pub roles: Vec<RoleUsage>,
    pub seconds: f64,
}

impl Review {
    /// A review that ended before any agent ran.
    pub fn stopped(cause: Cause, detail: impl Into<String>) -> Self {
        Self { gaps: vec![Gap { cause, detail: detail.into() }], ..Self::default() }
    }

    /// Completeness must be shown: a review of nothing is not complete.
    pub fn is_complete(&self) -> bool {
        let has_read_lock_files = self.skipped.is_none() && !self.lock_files.is_empty();
        let has_read_something = self.coverage.total > 0 || has_read_lock_files;
        self.gaps.is_empty() && has_read_something && self.coverage.covered == self.coverage.total
    }

    pub fn has_unread_lock_file(&self) -> bool {
        self.lock_files.iter().any(|file| file.unread.is_some())
    }

    /// The changed files that neither a model nor code has read, each with the reason.
    pub fn unread_files(&self) -> Vec<(&RepoPath, &str)> {
        let is_lock_file = |path: &RepoPath| self.lock_files.iter().any(|file| file.path == *path);
        let lock_files =
            self.lock_files.iter().filter_map(|file| Some((&file.path, file.unread.as_deref()?)));
        let others = self.excluded.iter().filter(|file| !is_lock_file(&file.path));
        lock_files.chain(others.map(|file| (&file.path, file.reason.as_str()))).collect()
    }
}

/// A finding's lines, with a few before and after them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    pub finding: FindingId,
    pub start_line: u32,
    pub code: String,
}

/// A line of a changed file, and why it deserves a person's attention.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Place {
    pub path: RepoPath,
    pub line: u32,
    pub quote: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Coverage {
    pub total: usize,
    pub covered: usize,
    /// How many of the covered items an earlier review had covered with the very same patch.
    pub carried: usize,
    pub missed: Vec<Item>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Hold {
    Paused {
        by: String,
    },
    Cancelled {
        by: String,
    },
    /// The head is from a fork of a public repository, by someone without write access.
    Outsider,
    BeforeInstall,
    /// `review.triggers` leaves this event out.
    OnRequest,
    /// What the check shows in the place of a review that is held for a person to post.
    Draft,
}

/// A defect that the pre-audit suspected, and what became of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Suspicion {
    pub path: RepoPath,
    pub title: String,
    pub confirmed: bool,
    /// The finding that it became part of, unless it was refuted.
    pub finding: Option<FindingId>,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    pub cause: Cause,
    /// A sentence for the reader: what went wrong, and where.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// The model answered, but not usably, or the provider rejected the request.
    ModelFailed,
    /// The provider was down or rate limited, so a later try may succeed.
    ModelUnavailable,
    Budget,
    DailyBudget,
    Deadline,
    MissedItems,
    TooLarge,
    Settings,
    /// GitHub, git or the service itself failed.
    Service,
}
