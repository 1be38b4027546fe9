//! Reads a request's body, query and path, and names the field when one is wrong.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, Deserializer};
use serde_json::Value;

use crate::domain::text::shorten;
use crate::domain::{PullNumber, TaskId};
use crate::http::HttpError;
use crate::service::ServiceError;

/// JSON, whatever its `Content-Type` says. No body is an empty object.
pub struct Body<T>(pub T);

pub struct Query<T>(pub T);

pub struct Id(pub TaskId);

/// A repository as `owner/name`, and a number.
pub struct PullPath(pub String, pub PullNumber);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> Result<Self, HttpError> {
        let bytes = Bytes::from_request(request, state).await.map_err(|error| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => {
                HttpError::new(error.status(), "the body is over the limit of 2 MiB")
            }
            _ => HttpError::bad_request("the connection closed before the whole body arrived"),
        })?;
        match serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes }) {
            Ok(object @ Value::Object(_)) => typed(object).map(Self),
            Ok(_) => Err(HttpError::bad_request("the body is not a JSON object")),
            Err(error) => Err(HttpError::bad_request(format!("the body is not JSON: {error}"))),
        }
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, HttpError> {
        // Of a repeated parameter, the last value counts.
        let pairs: BTreeMap<_, _> =
            form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).collect();
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        typed(serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()))).map(Self)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, HttpError> {
        let id = Path::<i64>::from_request_parts(parts, state).await;
        Ok(Self(TaskId(id.map_err(|_| ServiceError::invalid("id", "must be a whole number"))?.0)))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for PullPath {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, HttpError> {
        let path = Path::<(String, String, i64)>::from_request_parts(parts, state).await;
        let Path((owner, name, number)) =
            path.map_err(|_| ServiceError::invalid("number", "must be a whole number"))?;
        Ok(Self(format!("{owner}/{name}"), PullNumber(number)))
    }
}

fn typed<'de, T: DeserializeOwned>(value: impl Deserializer<'de>) -> Result<T, HttpError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let (path, problem) = (error.path().to_string(), error.inner().to_string());
        let missing = problem.strip_prefix("missing field `").map(|name| name.trim_end_matches('`'));
        match missing {
            Some(name) if path == "." => ServiceError::invalid(name, "is missing"),
            _ => ServiceError::invalid(
                &shorten(&path, 200),
                &format!("is not valid: {}", shorten(&problem, 300)),
            ),
        }
        .into()
    })
}
