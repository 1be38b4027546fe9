//! Why an assignment has no answer.

use std::time::Duration;

use super::Interrupted;
use crate::domain::Exhausted;
use crate::llm::{self, RetryPolicy};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// A smaller assignment may succeed.
    #[error(transparent)]
    Overflow(#[from] Overflow),
    #[error(transparent)]
    Budget(#[from] Exhausted),
    #[error("the review ran past its deadline (budget.deadline_seconds)")]
    Deadline,
    /// The provider is down or rate limited, so the same assignment may succeed later.
    #[error("{reason}")]
    Unavailable { reason: String, retry_after: Option<Duration> },
    /// With the provider's reason, if it gave one.
    #[error("the model refused to answer, or the provider filtered its answer{}", in_brackets(.0.as_deref()))]
    Refused(Option<String>),
    /// The provider rejected the request, for example for its key or its credit.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}")]
    Unusable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overflow {
    #[error("the work does not fit the model's context (context_tokens)")]
    TooLong,
    #[error(
        "the model's server read only {counted} tokens of a longer prompt, and dropped the rest. Raise the server's \
         context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size) to 32768 or more, and set the model's \
         context_tokens to the same number"
    )]
    Truncated { counted: u64 },
}

impl From<llm::Error> for Failure {
    fn from(error: llm::Error) -> Self {
        match error.policy {
            RetryPolicy::Retry { after } => {
                Self::Unavailable { reason: error.to_string(), retry_after: after }
            }
            RetryPolicy::Throttle { after } => Self::Unavailable {
                reason: format!("{error}; raise the account's rate limit, or give the model a `fallback`"),
                retry_after: after,
            },
            RetryPolicy::Shorten => Self::Overflow(Overflow::TooLong),
            RetryPolicy::GiveUp => Self::Rejected(error.to_string()),
        }
    }
}

fn in_brackets(reason: Option<&str>) -> String {
    reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
}
