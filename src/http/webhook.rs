//! `POST /webhook`: check the signature, read the event, store it, and only then say so.

use std::borrow::Cow;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde::Serialize;

use super::{Refusal, Shared};
use crate::config::Settings;
use crate::domain::TaskId;
use crate::github::webhook::{self, Event};
use crate::service::Receipt;
use crate::store::Admission;
use crate::telemetry::METRICS;

const MAX_HEADER_BYTES: usize = 200;

/// What GitHub's list of recent deliveries shows to the operator.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    status: &'static str,
    reason: &'static str,
    task_id: Option<TaskId>,
}

pub async fn receive(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Answer>), Refusal> {
    let answer = accept(&shared, &headers, body).await.inspect_err(|refusal| {
        let delivery = header(&headers, "X-GitHub-Delivery").ok();
        METRICS.webhook(refusal.status.as_u16());
        tracing::warn!(delivery, status = refusal.status.as_u16(), "refused a webhook: {}", refusal.reason);
    })?;
    METRICS.webhook(StatusCode::ACCEPTED.as_u16());
    Ok((StatusCode::ACCEPTED, Json(answer)))
}

async fn accept(shared: &Shared, headers: &HeaderMap, body: Body) -> Result<Answer, Refusal> {
    let event = read(shared, headers, body).await?;
    let delivery = header(headers, "X-GitHub-Delivery")?;
    let (repository, pull) = match &event {
        Event::Pull(event) => (Some(&event.sighting.subject.repository), Some(event.sighting.subject.pull.0)),
        Event::Other(news) => (news.repository(), None),
        Event::Ignored(_) => (None, None),
    };
    let repository = repository.map(|repository| repository.name.to_string());

    let receipt = shared.intake.receive(delivery, event).await.map_err(|error| {
        tracing::error!(delivery, repository, pull, "cannot store a delivery: {error}");
        Refusal::unavailable(
            "the database is unavailable or full, so the event was not taken; deliver it again",
        )
    })?;
    let answer = Answer::from(receipt);
    let task = answer.task_id.map(|task| task.0);
    if repository.is_some() {
        tracing::info!(delivery, task, repository, pull, "{}: {}", answer.status, answer.reason);
    } else {
        tracing::debug!(delivery, "{}: {}", answer.status, answer.reason);
    }
    Ok(answer)
}

async fn read(shared: &Shared, headers: &HeaderMap, body: Body) -> Result<Event, Refusal> {
    let body = shared.bodies.read(body).await?;
    if !body.is_large() {
        return open(&shared.settings, headers, &body.bytes);
    }
    // Hashing and parsing megabytes would hold up every other request on this thread.
    let (settings, headers, bytes) = (shared.settings.clone(), headers.clone(), body.bytes.clone());
    tokio::task::spawn_blocking(move || open(&settings, &headers, &bytes))
        .await
        .map_err(Refusal::unavailable)?
}

fn open(settings: &Settings, headers: &HeaderMap, body: &[u8]) -> Result<Event, Refusal> {
    let (github, missing) = (&settings.github, settings.missing());
    let secret = github.webhook_secret.as_ref().filter(|_| missing.is_empty());
    let secret = secret.ok_or_else(|| Refusal::unconfigured(&missing))?;
    let signature = headers.get("X-Hub-Signature-256").map(|value| value.as_bytes());
    webhook::verify(secret, body, signature)
        .or_else(|error| {
            webhook::verify(github.previous_webhook_secret.as_ref().ok_or(error)?, body, signature)
        })
        .map_err(|error| Refusal::new(StatusCode::UNAUTHORIZED, error))?;
    webhook::parse(header(headers, "X-GitHub-Event")?, &payload(body)?).map_err(Refusal::bad_request)
}

/// The body itself tells JSON from a form, since relays and `curl` often send the wrong `Content-Type`.
fn payload(body: &[u8]) -> Result<Cow<'_, [u8]>, Refusal> {
    if body.trim_ascii_start().starts_with(b"{") {
        return Ok(body.into());
    }
    let field = form_urlencoded::parse(body).find(|(name, _)| name == "payload");
    let (_, json) = field.ok_or_else(|| {
        Refusal::bad_request("the body is neither a JSON object nor a form with a `payload` field")
    })?;
    Ok(json.into_owned().into_bytes().into())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<&'a str, Refusal> {
    let value =
        headers.get(name).ok_or_else(|| Refusal::bad_request(format!("the {name} header is missing")))?;
    value.to_str().ok().filter(|value| (1..=MAX_HEADER_BYTES).contains(&value.len())).ok_or_else(|| {
        Refusal::bad_request(format!("the {name} header must be 1 to {MAX_HEADER_BYTES} ASCII characters"))
    })
}

impl From<Receipt> for Answer {
    fn from(receipt: Receipt) -> Self {
        let admission = match receipt {
            Receipt::Stored(admission) => admission,
            Receipt::Ignored(reason) => return Self { status: "ignored", reason, task_id: None },
        };
        let (status, reason) = match admission {
            Admission::Queued(_) => ("queued", "a review is queued"),
            Admission::Existing(_) => ("existing", "this head and base branch have a review already"),
            Admission::Cancelled(_) => ("cancelled", "the pull request's review is cancelled"),
            Admission::Doubted(_) => ("checking", "the event may be out of date, so GitHub will be asked"),
            Admission::NothingToDo => ("ignored", "the pull request is closed or a draft"),
            Admission::Ordered(_) => ("queued", "a command is queued"),
            Admission::Grouped(_) => ("queued", "the merge group's check is queued"),
            Admission::Flooded => ("ignored", "this person has given too many commands"),
            Admission::Unknown => ("ignored", "the check is not of any pull request that is known here"),
            Admission::Noted => ("noted", "the App's repositories have changed"),
            Admission::Duplicate(_) => ("duplicate", "this delivery was received before"),
        };
        Self { status, reason, task_id: admission.task() }
    }
}
