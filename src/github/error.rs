//! What can go wrong with GitHub, and what a caller should do about it.

use std::time::Duration;

use http::StatusCode;

use crate::domain::text::{one_line, shorten};
use crate::tls::CertificateError;

const MAX_QUOTE_BYTES: usize = 400;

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
        "the App has no access to this repository ({message}); check on the App's installation page that it \
         is installed there and not suspended"
    )]
    Installation { message: String },
    #[error(
        "the App lacks a permission ({needed}); grant it in the App's settings, then accept the change on \
         the installation's page"
    )]
    Permission { needed: String },
    #[error("GitHub's rate limit was reached; {request} can be retried in {} s", wait.as_secs().max(1))]
    Throttled { request: String, wait: Duration },
    #[error(
        "Tribunal's limit on writes to GitHub is used up (github.writes_per_minute, \
         github.writes_per_hour); the next write can be sent in {} s",
        wait.as_secs().max(1)
    )]
    WriteLimit { wait: Duration },
    #[error("a write to GitHub could not be counted against the write limit and was not sent: {reason}")]
    WriteNotCounted { reason: String },
    #[error("GitHub is unavailable for {request}: {reason}")]
    Unavailable { request: String, reason: String, wait: Duration },
    #[error("cannot connect to GitHub: {0}")]
    Certificate(CertificateError),
    #[error(
        "cannot read GitHub's response to {request}: {reason}; check that github.api_url is the API's URL"
    )]
    Unreadable { request: String, reason: String },
    #[error(
        "{request} was not sent to {origin}, where a redirect or link points, because that is not the \
         configured host; if the API has moved there, update github.api_url"
    )]
    ForeignOrigin { request: String, origin: String },
    #[error("GitHub refused {request} with {}: {message}", status.as_u16())]
    Refused { request: String, status: StatusCode, message: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryPolicy {
    /// Try again, and count the failure.
    Retry,
    /// Try again after this long, without counting a failure.
    Postpone(Duration),
    GiveUp,
}

impl Error {
    /// For `map_err` on a call to octocrab.
    pub(super) fn from_octocrab(method: &str, route: &str) -> impl FnOnce(octocrab::Error) -> Self {
        move |error| {
            let request = format!("{method} {}", route.split('?').next().unwrap_or_default());
            // serde's messages quote the value, which could be a token (test `errors_quote_whole_bodies`).
            let reason = match error {
                octocrab::Error::Service { source, .. } => match source.downcast::<Self>() {
                    Ok(from_layer) => return *from_layer,
                    Err(other) => root_cause(&*other),
                },
                octocrab::Error::Graphql { source, .. } => {
                    let message = quote(source.0.first().map_or("", |error| &error.message));
                    return Self::Refused { request, status: StatusCode::OK, message };
                }
                octocrab::Error::Json { source, .. } if source.inner().is_data() => {
                    format!("its JSON has an unexpected value at `{}`", source.path())
                }
                octocrab::Error::Json { .. } | octocrab::Error::Serde { .. } => {
                    "it is not the expected JSON".to_owned()
                }
                other => root_cause(&other),
            };
            Self::Unreadable { request, reason }
        }
    }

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

    /// Whether a write that failed with this error may still have taken effect.
    pub fn is_ambiguous(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Unreadable { .. })
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::NOT_FOUND | StatusCode::GONE, .. })
    }

    /// GitHub rejected the request's content. A rate limit that was reported as a 422 does not count.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Self::Refused { status: StatusCode::UNPROCESSABLE_ENTITY, .. })
    }

    /// A review cannot be created while the App has another one pending.
    pub fn is_pending_review(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.contains("one pending review"))
    }
}

/// Turns "not found" into `None`.
pub fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

/// Shortens text from GitHub for use in an error message.
pub fn quote(text: &str) -> String {
    shorten(&one_line(text), MAX_QUOTE_BYTES)
}

/// The outer errors say only that sending failed; the innermost says why.
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
