//! Why a use case was not carried out.

use crate::{github, store};

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    /// The message is for the person who asked. `field` is the part of an API request that is at fault.
    #[error("{message}")]
    Refused { kind: ErrorKind, message: String, field: Option<String> },
    #[error("the pull request changed while it was being read; try again")]
    PullChanged,
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    GitHub(#[from] github::Error),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    /// Also for what exists and may not be seen.
    NotFound,
    Forbidden,
    /// The request is valid, but not in the current state.
    Conflict,
    RateLimited,
    /// GitHub no longer accepts the person's token.
    SignedOut,
    Unavailable,
}

impl ServiceError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::Refused { kind, message: message.into(), field: None }
    }

    pub fn of_field(kind: ErrorKind, field: &str, message: impl Into<String>) -> Self {
        Self::Refused { kind, message: message.into(), field: Some(field.to_owned()) }
    }

    pub fn invalid(field: &str, problem: &str) -> Self {
        Self::of_field(ErrorKind::Invalid, field, format!("`{field}` {problem}"))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }
}
