//! What can go wrong with GitHub, and what a caller should do about it.

use std::time::Duration;

use http::StatusCode;

use crate::tls::CertificateError;

/// In each variant, `request` is a method and a path.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error(
        "GitHub did not accept the App's key ({message}); check that github.private_key is a current key of \
         the App with the id in github.app_id, and that the App is registered at github.api_url"
    )]
    Key { message: String },
    #[error(
        "GitHub did not accept the App's signature ({message}) because this machine's clock is off; \
         synchronise it"
    )]
    Clock { message: String },
    #[error(
        "the App may not work on this repository ({message}); check on the App's installation page that it \
         is installed there and not suspended"
    )]
    Installation { message: String },
    #[error(
        "the App lacks a permission ({needed}); grant it in the App's settings, then accept the change on \
         the installation's page"
    )]
    Permission { needed: String },
    #[error("GitHub's rate limit holds back {request} for {} s", wait.as_secs().max(1))]
    Throttled { request: String, wait: Duration },
    #[error(
        "the allowance of writes to GitHub is used up for {} s (github.writes_per_minute, \
         github.writes_per_hour)",
        wait.as_secs().max(1)
    )]
    WriteLimit { wait: Duration },
    #[error("a write to GitHub could not be counted against its allowance, and was not sent: {reason}")]
    WriteNotCounted { reason: String },
    #[error("GitHub is unavailable for {request}: {reason}")]
    Unavailable { request: String, reason: String, wait: Duration },
    #[error("cannot connect to GitHub: {0}")]
    Certificate(CertificateError),
    #[error("GitHub's answer to {request} cannot be read: {reason}; check that github.api_url is its API")]
    Unreadable { request: String, reason: String },
    #[error(
        "the answer to {request} points to {origin}, which gets no credentials; if that is the API's real \
         address, put it in github.api_url"
    )]
    ForeignOrigin { request: String, origin: String },
    #[error("GitHub refused {request} with {}: {message}", status.as_u16())]
    Refused { request: String, status: StatusCode, message: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryPolicy {
    /// Try again, and count the failure.
    Retry,
    /// Nothing is wrong on our side: come back after this long.
    Postpone(Duration),
    GiveUp,
}

impl Error {
    pub fn retry_policy(&self) -> RetryPolicy {
        match self {
            Self::Throttled { wait, .. } | Self::WriteLimit { wait } | Self::Unavailable { wait, .. } => {
                RetryPolicy::Postpone(*wait)
            }
            Self::WriteNotCounted { .. } => RetryPolicy::Postpone(Duration::from_secs(1)),
            Self::Key { .. } | Self::Clock { .. } | Self::Certificate(_) | Self::Unreadable { .. } => {
                RetryPolicy::Retry
            }
            Self::Refused { status: StatusCode::UNAUTHORIZED | StatusCode::CONFLICT, .. } => {
                RetryPolicy::Retry
            }
            Self::Settings(_)
            | Self::Installation { .. }
            | Self::Permission { .. }
            | Self::ForeignOrigin { .. }
            | Self::Refused { .. } => RetryPolicy::GiveUp,
        }
    }

    /// Whether a write that failed like this may have taken effect all the same.
    pub fn is_ambiguous(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Unreadable { .. })
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND | StatusCode::GONE, .. })
    }

    /// GitHub objected to what was sent. A throttle in the guise of a 422 is never this.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::UNPROCESSABLE_ENTITY, .. })
    }

    /// A review cannot be created while the App has another one pending.
    pub fn is_pending_review(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("one pending review"))
    }
}
