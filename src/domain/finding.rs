//! What a review says about one piece of code.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FindingId, LineRange, RepoPath, Rule, Side};

// Ordered from least to most severe. A doc comment would be sent to models with every schema.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Suggestion,
    Important,
    Critical,
}

impl Rule {
    pub fn severity(self) -> Severity {
        match self {
            Self::DependencyUnknownSource
            | Self::DependencyAddressChanged
            | Self::DependencyHashChanged
            | Self::DependencyHashRemoved => Severity::Critical,
            Self::DependencyLeftRegistry | Self::DependencyInstallScript => Severity::Important,
        }
    }
}

/// Where a quotation was found. Code works this out; a model's line numbers are only a hint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Location {
    pub path: RepoPath,
    pub side: Side,
    #[serde(flatten)]
    pub lines: LineRange,
    /// The innermost definition around the first line.
    pub symbol: Option<String>,
    /// The quoted lines in full, as the file has them.
    pub quote: String,
    /// Some quoted line is one that the change adds or removes.
    pub touches_change: bool,
    /// The part of `lines` that lies in a single hunk, and so can carry an inline comment.
    pub anchor: Option<LineRange>,
}

/// How far a finding got past its verifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Standing)]
pub enum Verification {
    Confirmed,
    /// The verifier could neither confirm nor refute it, so it is shown as a question.
    Uncertain,
    /// Its verifier failed, which makes the review incomplete.
    Unverified,
}

// Among findings of one severity, defects are listed before improvements.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    #[default]
    Defect,
    Improvement,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub id: FindingId,
    #[serde(flatten)]
    pub location: Location,
    pub severity: Severity,
    /// An `improvement`, such as a missing test or a simplification, names nothing that goes wrong today.
    #[serde(default)]
    pub category: Category,
    pub title: String,
    pub body: String,
    #[serde(rename = "standing")]
    pub status: Verification,
    /// The defect was there before the change.
    pub pre_existing: bool,
    /// The verifier's reason.
    pub verification: String,
    /// Replaces the located lines. Present only if it applies and the file still parses.
    pub fix: Option<String>,
    /// The roles that raised it. Kept for measurement, and never shown in the document.
    pub found_by: Vec<String>,
    /// Present if code raised it by this rule, and no model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<Rule>,
}

impl Finding {
    /// Only confirmed findings that the change introduced bear on score and verdict.
    pub fn affects_verdict(&self) -> bool {
        self.status == Verification::Confirmed && !self.pre_existing
    }

    /// Orders findings by how much they bear on the verdict.
    pub fn verdict_rank(&self) -> (bool, Severity) {
        (self.affects_verdict(), self.severity)
    }
}

/// A candidate that did not survive the quote check or its verifier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rejected {
    pub path: RepoPath,
    #[serde(flatten)]
    pub lines: LineRange,
    pub severity: Severity,
    pub title: String,
    pub body: String,
    pub reason: String,
    pub found_by: Vec<String>,
}
