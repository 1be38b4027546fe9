//! Pull requests as the dashboard and the API show them.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};
use utoipa::ToSchema;

use super::verdict::{Conclusion, Outcome};
use super::{Finding, PullNumber, Sha};

/// What a pull request's check shows, or why it has none. Those that need a person come first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString, VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PullState {
    Blocked,
    Incomplete,
    Waiting,
    Cancelled,
    /// It has findings that would block it, but the check is only advisory.
    Advisory,
    Running,
    Queued,
    Passed,
    Overridden,
    Skipped,
    /// Pull requests into its branch get no check.
    Exempt,
    Draft,
    Closed,
}

impl PullState {
    pub fn outcome(self) -> Option<Outcome> {
        match self {
            Self::Blocked | Self::Advisory => Some(Outcome::Blocked),
            Self::Incomplete => Some(Outcome::Incomplete),
            Self::Waiting => Some(Outcome::Waiting),
            Self::Passed => Some(Outcome::Passed),
            Self::Overridden => Some(Outcome::Overridden),
            Self::Skipped => Some(Outcome::Skipped),
            Self::Cancelled | Self::Running | Self::Queued | Self::Exempt | Self::Draft | Self::Closed => {
                None
            }
        }
    }
}

impl From<Outcome> for PullState {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Blocked => Self::Blocked,
            Outcome::Incomplete => Self::Incomplete,
            Outcome::Waiting => Self::Waiting,
            Outcome::Passed => Self::Passed,
            Outcome::Overridden => Self::Overridden,
            Outcome::Skipped => Self::Skipped,
        }
    }
}

/// A pull request in a list.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullSummary {
    /// `owner/name`.
    pub repo: String,
    pub number: PullNumber,
    pub title: Option<String>,
    pub author: Option<String>,
    pub head: Sha,
    pub base_branch: String,
    pub state: PullState,
    /// What the check on the head shows. Null while it has no result: during a review, or on a draft or an exempt branch.
    pub outcome: Option<Outcome>,
    /// The check's own line, such as "Blocked: 1 critical issue".
    pub check_title: Option<String>,
    #[serde(skip)]
    pub conclusion: Option<Conclusion>,
    /// When it was last opened, closed or pushed to, in milliseconds since the epoch.
    pub updated_at: i64,
}

/// A pull request, with the findings that are open now.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Pull)]
pub struct PullView {
    #[serde(flatten)]
    pub summary: PullSummary,
    #[serde(flatten)]
    pub cost: TotalCost,
    /// The commit that the findings are about, which can be older than `head`. Null before the first review.
    pub reviewed_head: Option<Sha>,
    /// Most severe first.
    pub findings: Vec<Finding>,
}

/// What all of a pull request's tasks have used, including answers to replies and questions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TotalCost {
    pub spent_tokens: i64,
    /// Null if the price of any call is unknown.
    pub cost_usd: Option<f64>,
    /// Above zero, the other two figures are estimates.
    pub estimated_calls: i64,
}
