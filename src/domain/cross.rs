//! The result of a cross-review: another family's judgement of a change against its contract.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::verdict::Outcome;
use super::{CiResult, LineRange, RepoPath, SCHEMA_VERSION, Sha, Side, StageUsage, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CrossReview {
    pub schema_version: u32,
    /// `passed`, `blocked` or `incomplete`.
    pub outcome: Outcome,
    pub head: Option<Sha>,
    pub gates: Vec<GateResult>,
    /// The families that may have written the change. Empty where nothing tells.
    pub implementer: BTreeSet<String>,
    /// Absent if no model gave a judgement.
    pub reviewer: Option<ModelIdentity>,
    pub blocking: Vec<Issue>,
    pub non_blocking: Vec<Issue>,
    pub suggestions: Vec<Issue>,
    /// The titles of issues whose quotation is in neither the diff nor the contract.
    pub dropped: Vec<String>,
    /// Why there is no judgement, if there is none for another reason than a red gate.
    #[serde(rename = "obstacle")]
    pub incomplete_reason: Option<String>,
    pub notices: Vec<String>,
    pub usage: Usage,
    pub stages: Vec<StageUsage>,
}

impl CrossReview {
    /// Nothing has been judged yet, so it is blocked by a red gate or else incomplete.
    pub fn from_gates(gates: Vec<GateResult>, head: Option<Sha>) -> Self {
        let is_red = gates.iter().any(|gate| gate.state == GateState::Red);
        Self {
            schema_version: SCHEMA_VERSION,
            outcome: if is_red { Outcome::Blocked } else { Outcome::Incomplete },
            head,
            gates,
            implementer: BTreeSet::new(),
            reviewer: None,
            blocking: Vec::new(),
            non_blocking: Vec::new(),
            suggestions: Vec::new(),
            dropped: Vec::new(),
            incomplete_reason: None,
            notices: Vec::new(),
            usage: Usage::default(),
            stages: Vec::new(),
        }
    }

    pub fn stopped(self, incomplete_reason: impl Into<String>) -> Self {
        Self { incomplete_reason: Some(incomplete_reason.into()), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = Byline)]
pub struct ModelIdentity {
    pub model: String,
    pub family: Option<String>,
}

/// One of a repository's commands, or one job of its CI.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct GateResult {
    pub name: String,
    pub state: GateState,
    /// How it ended, such as "exit status: 1".
    pub detail: String,
    /// The end of what a red command printed.
    pub output: String,
}

/// A state that GitHub adds later is red until it is known here.
impl From<CiResult> for GateResult {
    fn from(job: CiResult) -> Self {
        let state = match job.state.as_str() {
            "success" | "neutral" | "skipped" => GateState::Green,
            "pending" | "queued" | "in_progress" | "waiting" | "requested" => GateState::Pending,
            _ => GateState::Red,
        };
        let output = job.summary.filter(|_| state == GateState::Red).unwrap_or_default();
        Self { name: job.name, state, detail: job.state, output }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum GateState {
    Green,
    Red,
    Pending,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Issue {
    pub title: String,
    pub body: String,
    pub quote: String,
    /// Absent if the quotation is from the contract.
    pub place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Place {
    pub path: RepoPath,
    pub side: Side,
    #[serde(flatten)]
    pub lines: LineRange,
}

impl Issue {
    /// Lines are set aside, since they move between the rounds of a fix.
    pub fn is_same(&self, other: &Self) -> bool {
        let path = |issue: &Self| issue.place.as_ref().map(|place| place.path.clone());
        self.title == other.title
            && path(self) == path(other)
            && super::text::same_code(&self.quote, &other.quote)
    }
}
