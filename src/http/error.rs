//! The body and status of every error response.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::github::RetryPolicy;
use crate::service::{ErrorKind, ServiceError};
use crate::{github, store};

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Error)]
pub struct HttpError {
    #[serde(skip)]
    pub status: StatusCode,
    /// What went wrong, for a person to read.
    #[serde(rename = "error")]
    pub reason: String,
    /// The field of the request that is at fault, if one is.
    pub field: Option<String>,
}

impl HttpError {
    pub fn new(status: StatusCode, reason: impl ToString) -> Self {
        Self { status, reason: reason.to_string(), field: None }
    }

    pub fn bad_request(reason: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, reason)
    }

    pub fn unavailable(reason: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, reason)
    }

    pub fn unconfigured(missing: &[&str]) -> Self {
        Self::unavailable(format!("Tribunal is not configured yet; it is missing {}", missing.join("; ")))
    }
}

impl From<ServiceError> for HttpError {
    fn from(error: ServiceError) -> Self {
        let (kind, field) = match &error {
            ServiceError::Refused { kind, field, .. } => (*kind, field.clone()),
            ServiceError::PullChanged => (ErrorKind::Conflict, None),
            ServiceError::GitHub(error) if error.retry_policy() == RetryPolicy::GiveUp => {
                (ErrorKind::Conflict, None)
            }
            ServiceError::GitHub(_) => (ErrorKind::Unavailable, None),
            ServiceError::Store(error) => {
                tracing::error!("a request failed: {error}");
                return Self::unavailable("the database is unavailable; the service's log has the cause");
            }
        };
        let status = match kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::SignedOut => StatusCode::UNAUTHORIZED,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self { status, reason: error.to_string(), field }
    }
}

impl From<store::Error> for HttpError {
    fn from(error: store::Error) -> Self {
        ServiceError::from(error).into()
    }
}

impl From<github::Error> for HttpError {
    fn from(error: github::Error) -> Self {
        ServiceError::from(error).into()
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}
