//! Why a request of the API or the dashboard is not carried out.

use crate::{github, store};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Denial {
    pub ground: Ground,
    /// The field of the request that is at fault, if one is.
    pub field: Option<String>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ground {
    Invalid,
    /// Also for what exists and may not be seen.
    NotFound,
    Forbidden,
    /// It would be in order if things stood otherwise.
    Conflict,
    /// GitHub no longer takes the person's token.
    SignedOut,
    Unavailable,
}

impl Denial {
    pub fn new(ground: Ground, message: impl Into<String>) -> Self {
        Self { ground, field: None, message: message.into() }
    }

    pub fn invalid(field: &str, fault: &str) -> Self {
        Self::new(Ground::Invalid, format!("`{field}` {fault}")).of(field)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Ground::Conflict, message)
    }

    pub fn of(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }
}

impl From<store::Error> for Denial {
    fn from(error: store::Error) -> Self {
        tracing::error!("a request failed: {error}");
        Self::new(Ground::Unavailable, "the database is unavailable; the service's log has the cause")
    }
}

impl From<github::Error> for Denial {
    fn from(error: github::Error) -> Self {
        let ground = if error.retry_policy() == github::RetryPolicy::GiveUp {
            Ground::Conflict
        } else {
            Ground::Unavailable
        };
        Self::new(ground, error.to_string())
    }
}
