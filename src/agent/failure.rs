//! Why an assignment has no answer.

use std::time::Duration;

use super::Interrupted;
use crate::domain::Exhausted;
use crate::llm::{self, Remedy};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// A smaller assignment may succeed.
    #[error("the work does not fit the model's context (context_tokens)")]
    Overflow,
    #[error(transparent)]
    Budget(#[from] Exhausted),
    #[error("the review ran past its deadline (budget.deadline_seconds)")]
    Deadline,
    /// The provider is down or throttling, so the same assignment may succeed later.
    #[error("{reason}")]
    Unavailable { reason: String, retry_after: Option<Duration> },
    #[error("{0}")]
    Unusable(String),
}

impl From<llm::Error> for Failure {
    fn from(error: llm::Error) -> Self {
        match error.remedy {
            Remedy::Retry { after } | Remedy::Throttle { after } => {
                Self::Unavailable { reason: error.to_string(), retry_after: after }
            }
            Remedy::Shorten => Self::Overflow,
            Remedy::GiveUp => Self::Unusable(error.to_string()),
        }
    }
}
