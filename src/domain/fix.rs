//! What a fix is asked to do, and what came of it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::cross::{CrossReview, Issue, ModelIdentity};
use super::proof::Proof;
use super::{DiscussionComment, Finding, SCHEMA_VERSION, Sha, StageUsage, Usage};

/// What the implementer must bring about.
#[derive(Clone, Debug, Default)]
pub struct FixTargets {
    pub findings: Vec<Finding>,
    /// The blocking issues of an earlier cross-review.
    pub issues: Vec<Issue>,
    /// Unresolved threads, each with its comments in order.
    pub threads: Vec<Vec<DiscussionComment>>,
    /// Earlier proofs on the same code, newest first. The tests that reproduced these findings are reused.
    pub proofs: Vec<Proof>,
}

impl FixTargets {
    pub fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.issues.is_empty() && self.threads.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Fix {
    pub schema_version: u32,
    pub outcome: FixOutcome,
    /// Why it ended as it did, unless it is fixed.
    pub reason: Option<String>,
    /// The commit that the patch applies to. Absent with uncommitted work.
    pub head: Option<Sha>,
    pub implementer: Option<ModelIdentity>,
    /// The findings that it set out to fix.
    pub findings: Vec<Finding>,
    /// How many unresolved threads it set out to settle.
    pub threads: usize,
    pub rounds: Vec<Round>,
    pub fix_tasks: Vec<FixTask>,
    /// All that the implementer changed, for `git apply`.
    pub patch: String,
    pub commit: Option<Sha>,
    pub branch: Option<String>,
    pub notices: Vec<String>,
    pub usage: Usage,
    pub stages: Vec<StageUsage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FixOutcome {
    /// The gates are green, and nothing blocks.
    Fixed,
    NothingToFix,
    /// The work was judged, and something is left.
    Blocked,
    /// Something was missing or failed, so there is no judgement.
    Incomplete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Round {
    /// The implementer's own account.
    pub summary: String,
    /// The gates and the cross-review. Absent if the round ended before them.
    pub judgement: Option<CrossReview>,
}

/// A blocking issue that went back to the implementer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FixTask {
    /// Such as `T2`.
    pub id: String,
    /// The round that raised it; zero for a cross-review before the fix.
    pub round: usize,
    #[serde(flatten)]
    pub issue: Issue,
    /// A later cross-review did not raise it again.
    pub done: bool,
}

impl Fix {
    /// One that has not got anywhere yet.
    pub fn new(head: Option<Sha>) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            outcome: FixOutcome::Incomplete,
            reason: None,
            head,
            implementer: None,
            findings: Vec::new(),
            threads: 0,
            rounds: Vec::new(),
            fix_tasks: Vec::new(),
            patch: String::new(),
            commit: None,
            branch: None,
            notices: Vec::new(),
            usage: Usage::default(),
            stages: Vec::new(),
        }
    }

    pub fn ended(self, outcome: FixOutcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: Some(reason.into()), ..self }
    }

    pub fn last_judgement(&self) -> Option<&CrossReview> {
        self.rounds.iter().rev().find_map(|round| round.judgement.as_ref())
    }

    /// The last judgement, with the follow-ups of all rounds.
    pub fn combined_judgement(&self) -> Option<CrossReview> {
        let mut last = self.last_judgement()?.clone();
        for earlier in self.rounds.iter().filter_map(|round| round.judgement.as_ref()) {
            for (all, more) in [
                (&mut last.non_blocking, &earlier.non_blocking),
                (&mut last.suggestions, &earlier.suggestions),
            ] {
                let new: Vec<_> =
                    more.iter().filter(|issue| !all.iter().any(|it| it.is_same(issue))).cloned().collect();
                all.extend(new);
            }
        }
        Some(last)
    }

    /// Records a cross-review's blocking issues. It judged the whole patch, so what it does not raise is done.
    pub fn record_blocking_issues(&mut self, blocking: &[Issue]) {
        let round = self.rounds.len();
        for task in &mut self.fix_tasks {
            task.done = !blocking.iter().any(|issue| issue.is_same(&task.issue));
        }
        for issue in blocking {
            match self.fix_tasks.iter_mut().find(|task| issue.is_same(&task.issue)) {
                Some(task) => task.issue = issue.clone(),
                None => {
                    let id = format!("T{}", self.fix_tasks.len() + 1);
                    self.fix_tasks.push(FixTask { id, round, issue: issue.clone(), done: false });
                }
            }
        }
    }

    pub fn open_tasks(&self) -> impl Iterator<Item = &FixTask> {
        self.fix_tasks.iter().filter(|task| !task.done)
    }
}
