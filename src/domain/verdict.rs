//! Score and verdict: pure functions of a review's findings. No model has a say here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use utoipa::ToSchema;

use super::{Finding, Review, Severity};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    pub mode: Mode,
    pub block_on: Severity,
    pub max_risk: Option<f64>,
    pub approve: bool,
    pub on_incomplete: OnIncomplete,
    #[serde(default)]
    pub author_may_dismiss: bool,
    #[serde(default)]
    pub withdraw_on_evidence: bool,
    /// Blockers are proved once the review is posted. That has no bearing on the outcome.
    #[serde(default)]
    pub prove: bool,
}

impl Default for Gate {
    fn default() -> Self {
        Self {
            mode: Mode::Blocking,
            block_on: Severity::Critical,
            max_risk: None,
            approve: false,
            on_incomplete: OnIncomplete::Block,
            author_may_dismiss: false,
            withdraw_on_evidence: false,
            prove: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Blocking,
    Advisory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnIncomplete {
    Block,
    Pass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Passed,
    Blocked,
    Incomplete,
    Waiting,
    Skipped,
    Overridden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    Approve,
    RequestChanges,
    NeedsDiscussion,
}

/// Spelled as GitHub spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewEvent {
    Comment,
    RequestChanges,
    Approve,
}

/// Spelled as GitHub spells it, and ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Conclusion {
    Skipped,
    Neutral,
    Success,
    Cancelled,
    ActionRequired,
    Failure,
}

impl Conclusion {
    /// Whether a required check lets the change through.
    pub fn passes(self) -> bool {
        self <= Self::Success
    }
}

impl Gate {
    pub fn blocks(&self, finding: &Finding) -> bool {
        finding.affects_verdict() && finding.severity >= self.block_on
    }

    /// Whether the finding fails the check, or may come to. A question or an older defect of blocking severity counts,
    /// since a later push can make it a blocker. `open` are all the open findings.
    pub fn can_block(&self, finding: &Finding, open: &[Finding]) -> bool {
        finding.severity >= self.block_on || finding.affects_verdict() && self.too_risky(open)
    }

    pub fn too_risky(&self, findings: &[Finding]) -> bool {
        risk(findings).zip(self.max_risk).is_some_and(|(risk, ceiling)| risk > ceiling)
    }

    pub fn outcome(&self, review: &Review) -> Outcome {
        if review.overridden.is_some() {
            Outcome::Overridden
        } else if review.waiting.is_some() {
            Outcome::Waiting
        } else if review.findings.iter().any(|finding| self.blocks(finding))
            || self.too_risky(&review.findings)
        {
            Outcome::Blocked
        } else if review.skipped.is_some() && review.gaps.is_empty() {
            Outcome::Skipped
        } else if review.is_complete() {
            Outcome::Passed
        } else {
            Outcome::Incomplete
        }
    }
}

/// `1 − ∏(1 − w)` over the findings that count, or nothing if there are none.
pub fn risk(findings: &[Finding]) -> Option<f64> {
    let weight = |finding: &Finding| match finding.severity {
        Severity::Critical => 0.5,
        Severity::Important => 0.3,
        Severity::Suggestion => 0.05,
    };
    let counted = findings.iter().filter(|finding| finding.affects_verdict());
    let safe = counted.map(|finding| 1.0 - weight(finding)).reduce(|a, b| a * b)?;
    // Unrounded, one important finding scores 0.30000000000000004 and breaks a ceiling of 0.3.
    Some(((1.0_f64 - safe) * 1e9).round() / 1e9)
}

pub fn recommendation(outcome: Outcome, review: &Review) -> Recommendation {
    match outcome {
        Outcome::Blocked => Recommendation::RequestChanges,
        // Nothing read these files, so the check may pass but the review cannot vouch for it.
        _ if !review.summarised.is_empty() || review.has_unread_lock_file() => {
            Recommendation::NeedsDiscussion
        }
        Outcome::Passed | Outcome::Skipped if !has_serious_finding(review) => Recommendation::Approve,
        _ => Recommendation::NeedsDiscussion,
    }
}

/// A serious question never blocks, but it is reason enough not to approve.
pub fn has_serious_finding(review: &Review) -> bool {
    review.findings.iter().any(|finding| !finding.pre_existing && finding.severity >= Severity::Important)
}
