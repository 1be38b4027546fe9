//! The one shape of an answer that is not a success.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::service::{Denial, Ground};

#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Error)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    /// What went wrong, for a person to read.
    #[serde(rename = "error")]
    pub reason: String,
    /// The field of the request that is at fault, if one is.
    pub field: Option<String>,
}

impl Refusal {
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

impl From<Denial> for Refusal {
    fn from(Denial { ground, field, message }: Denial) -> Self {
        let status = match ground {
            Ground::Invalid => StatusCode::BAD_REQUEST,
            Ground::SignedOut => StatusCode::UNAUTHORIZED,
            Ground::Forbidden => StatusCode::FORBIDDEN,
            Ground::NotFound => StatusCode::NOT_FOUND,
            Ground::Conflict => StatusCode::CONFLICT,
            Ground::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self { status, reason: message, field }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let challenge =
            (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, Json(self)).into_response()
    }
}
