//! A failed model call, and whether to retry it.

use std::time::Duration;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    pub policy: RetryPolicy,
    /// False only where the provider surely charged nothing.
    pub maybe_billed: bool,
    pub(super) reason: String,
    pub(super) rejection: Option<Rejection>,
}

/// Why the provider rejected a call, with its message.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Rejection {
    /// Its filter rejected the prompt or the answer.
    Content(String),
    /// It rejected the request as invalid, and charged nothing.
    Request(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryPolicy {
    /// The same request may succeed later. `after` is what the provider asked for.
    Retry {
        after: Option<Duration>,
    },
    /// The provider's rate limit refused it. `after` is what the provider asked for.
    Throttle {
        after: Option<Duration>,
    },
    /// The request does not fit the model's context.
    Shorten,
    GiveUp,
}

impl Error {
    pub(super) fn new(policy: RetryPolicy, maybe_billed: bool, reason: String) -> Self {
        Self { policy, maybe_billed, reason, rejection: None }
    }
}
