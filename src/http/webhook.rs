//! `POST /webhook`: check the signature, read the event, store it, and only then acknowledge it.

use std::borrow::Cow;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};

use super::{AppState, HttpError};
use crate::config::Settings;
use crate::domain::webhook::WebhookEvent;
use crate::github::webhook::{self, Parsed};
use crate::service::webhooks::Receipt;
use crate::telemetry::METRICS;

const MAX_HEADER_BYTES: usize = 200;

pub async fn receive(
    State(app): State<Arc<AppState>>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Receipt>), HttpError> {
    let receipt = accept(&app, &headers, body).await.inspect_err(|error| {
        let delivery = header(&headers, "X-GitHub-Delivery").ok();
        METRICS.webhook(error.status.as_u16());
        tracing::warn!(delivery, status = error.status.as_u16(), "refused a webhook: {}", error.reason);
    })?;
    METRICS.webhook(StatusCode::ACCEPTED.as_u16());
    Ok((StatusCode::ACCEPTED, Json(receipt)))
}

async fn accept(app: &AppState, headers: &HeaderMap, body: Body) -> Result<Receipt, HttpError> {
    let parsed = read(app, headers, body).await?;
    let delivery = header(headers, "X-GitHub-Delivery")?;
    let event = match parsed {
        Parsed::Event(event) => *event,
        Parsed::Ignored(reason) => {
            tracing::debug!(delivery, "ignored: {reason}");
            return Ok(Receipt::ignored(reason));
        }
    };
    let repository = event.repository().map(|repository| repository.name.to_string());
    let pull =
        if let WebhookEvent::Pull(event) = &event { Some(event.snapshot.subject.pull.0) } else { None };

    let receipt = app.intake.receive(delivery, event).await.map_err(|error| {
        tracing::error!(delivery, repository, pull, "cannot store a delivery: {error}");
        HttpError::unavailable(
            "the database is unavailable or full, so the event was not stored; deliver it again",
        )
    })?;
    let task = receipt.task_id.map(|task| task.0);
    if repository.is_some() {
        tracing::info!(delivery, task, repository, pull, "{}: {}", receipt.status, receipt.reason);
    } else {
        tracing::debug!(delivery, "{}: {}", receipt.status, receipt.reason);
    }
    Ok(receipt)
}

async fn read(app: &AppState, headers: &HeaderMap, body: Body) -> Result<Parsed, HttpError> {
    let body = app.bodies.read(body).await?;
    if !body.is_large() {
        return verify_and_parse(&app.settings, headers, &body.bytes);
    }
    // Hashing and parsing megabytes would hold up every other request on this thread.
    let (settings, headers, bytes) = (app.settings.clone(), headers.clone(), body.bytes.clone());
    tokio::task::spawn_blocking(move || verify_and_parse(&settings, &headers, &bytes))
        .await
        .map_err(HttpError::unavailable)?
}

fn verify_and_parse(settings: &Settings, headers: &HeaderMap, body: &[u8]) -> Result<Parsed, HttpError> {
    let (github, missing) = (&settings.github, settings.missing());
    if github.only_polls() {
        return Err(HttpError::unavailable(
            "this service polls GitHub; to take webhooks too, set github.webhook_secret",
        ));
    }
    let secret = github.webhook_secret.as_ref().filter(|_| missing.is_empty());
    let secret = secret.ok_or_else(|| HttpError::unconfigured(&missing))?;
    let signature = headers.get("X-Hub-Signature-256").map(|value| value.as_bytes());
    webhook::verify(secret, body, signature)
        .or_else(|error| {
            webhook::verify(github.previous_webhook_secret.as_ref().ok_or(error)?, body, signature)
        })
        .map_err(|error| HttpError::new(StatusCode::UNAUTHORIZED, error))?;
    webhook::parse(header(headers, "X-GitHub-Event")?, &payload(body)?).map_err(HttpError::bad_request)
}

/// The body itself tells JSON from a form, since relays and `curl` often send the wrong `Content-Type`.
fn payload(body: &[u8]) -> Result<Cow<'_, [u8]>, HttpError> {
    if body.trim_ascii_start().starts_with(b"{") {
        return Ok(body.into());
    }
    let field = form_urlencoded::parse(body).find(|(name, _)| name == "payload");
    let (_, json) = field.ok_or_else(|| {
        HttpError::bad_request("the body is neither a JSON object nor a form with a `payload` field")
    })?;
    Ok(json.into_owned().into_bytes().into())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, HttpError> {
    let value =
        headers.get(name).ok_or_else(|| HttpError::bad_request(format!("the {name} header is missing")))?;
    value.to_str().ok().filter(|value| (1..=MAX_HEADER_BYTES).contains(&value.len())).ok_or_else(|| {
        HttpError::bad_request(format!("the {name} header must be 1 to {MAX_HEADER_BYTES} ASCII characters"))
    })
}
