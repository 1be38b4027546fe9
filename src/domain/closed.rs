//! How a finding is closed: fixed by a push, dismissed by a person, or withdrawn by Tribunal.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::text::same_code;
use super::{Finding, Location, MemoryId, PullNumber, Severity};

/// The evidence that a finding is fixed. With neither `code_gone` nor `by`, the fix has no lines to quote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Remedy)]
pub struct FixEvidence {
    /// The quoted code left the change.
    pub code_gone: bool,
    /// Lines that changed since the finding last held, and that fix it.
    pub by: Option<Location>,
    pub reason: String,
}

/// Who decided, when and why.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub by: String,
    /// Milliseconds since the epoch.
    pub at: i64,
    pub reason: String,
    /// Absent if `by` decided this on this pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Basis {
    /// The same defect in the same code was dismissed on that pull request.
    Remembered { entry: MemoryId, pull: PullNumber },
    /// Someone objected, and this code defeats the finding.
    Withdrawn {
        evidence: Box<Location>,
        /// For a finding that can block: a digest of the definitions around it and around the evidence.
        definitions: Option<String>,
    },
}

impl Decision {
    pub fn is_withdrawal(&self) -> bool {
        matches!(self.basis, Some(Basis::Withdrawn { .. }))
    }
}

/// The names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum DecisionKind {
    Dismissal,
    Override,
    Withdrawal,
    /// A second verifier refused a withdrawal.
    RefusedWithdrawal,
}

/// A person's decision that a finding needs no action. It covers only the code and the severity that they saw.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dismissal {
    /// The finding's id.
    pub finding: String,
    pub quote: String,
    pub severity: Severity,
    pub decision: Decision,
}

impl Dismissal {
    pub fn of(finding: &Finding, decision: Decision) -> Self {
        let quote = finding.location.quote.clone();
        Self { finding: finding.id.to_string(), quote, severity: finding.severity, decision }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Fixed {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(rename = "remedy")]
    pub evidence: FixEvidence,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Dismissed {
    #[serde(flatten)]
    pub finding: Finding,
    pub decision: Decision,
}

/// The decision that dismisses `finding`, if one does.
pub fn decision_on(finding: &Finding, dismissals: &[Dismissal]) -> Option<Decision> {
    let about = |it: &&Dismissal| {
        it.finding == finding.id.as_str()
            && same_code(&it.quote, &finding.location.quote)
            && finding.severity <= it.severity
    };
    dismissals.iter().find(about).map(|dismissal| dismissal.decision.clone())
}
