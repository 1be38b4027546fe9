//! The forms of a run's page and of a repository's. Each ends in a redirect, or in the page with what went wrong.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use serde_json::json;

use super::frame::Page;
use super::run::{Rejection, page};
use super::visit::{Fields, Submitted, Visit};
use super::words::sentence;
use crate::domain::command::Command;
use crate::domain::document::{Edits, FindingEdit};
use crate::domain::fix::Selection;
use crate::domain::{PullNumber, RepoId, Scope, TaskId};
use crate::http::api::Id;
use crate::http::{Refusal, Shared};
use crate::service::{RepoRef, ServiceError};

pub async fn start(State(shared): State<Arc<Shared>>, Id(id): Id, Submitted(visit, form): Submitted) -> Page {
    let command = Command::Review { scope: Scope::Changes, plain: false };
    let pull = PullNumber(form.number("number")?);
    let hold = form.find("hold").is_some();
    Ok(to_run(
        shared.service.start(&visit.viewer, RepoRef::Id(RepoId(id.0)), pull, command, hold).await?.task.id,
    ))
}

pub async fn save(State(shared): State<Arc<Shared>>, Id(id): Id, Submitted(visit, form): Submitted) -> Page {
    let (service, base) = (&shared.service, form.number("revision")?);
    let mut document = service.document(&service.task(&visit.viewer, id).await?).await?;
    document.revisions.retain(|revision| revision.number <= base);
    let edits = changed(&form, document.parts(&[]).unwrap_or_default());
    let saved = service.save(&visit.viewer, id, base, edits.clone()).await;
    conclude(&shared, &visit, id, saved.map(|()| id), Some(edits)).await
}

pub async fn amend(State(shared): State<Arc<Shared>>, Id(id): Id, Submitted(visit, form): Submitted) -> Page {
    let amended = shared.service.amend(&visit.viewer, id, form.all("part"), form.get("instruction")).await;
    conclude(&shared, &visit, id, amended.map(|_| id), None).await
}

pub async fn post(State(shared): State<Arc<Shared>>, Id(id): Id, Submitted(visit, form): Submitted) -> Page {
    let event = serde_json::from_value(json!(form.get("event")))
        .map_err(|_| ServiceError::invalid("event", "must be chosen"))?;
    let posted = shared.service.post(&visit.viewer, id, event, Some(form.number("revision")?)).await;
    conclude(&shared, &visit, id, posted.map(|()| id), None).await
}

pub async fn resolve(
    State(shared): State<Arc<Shared>>,
    Id(id): Id,
    Submitted(visit, form): Submitted,
) -> Page {
    let selection = Selection { ids: form.all("finding"), severity: None };
    let started = shared.service.resolve(&visit.viewer, id, selection).await;
    conclude(&shared, &visit, id, started.map(|started| started.task.id), None).await
}

pub async fn cancel(State(shared): State<Arc<Shared>>, Id(id): Id, Submitted(visit, _): Submitted) -> Page {
    let cancelled = shared.service.cancel(&visit.viewer, id).await;
    conclude(&shared, &visit, id, cancelled.map(|run| run.id), None).await
}

pub async fn retry(State(shared): State<Arc<Shared>>, Id(id): Id, Submitted(visit, _): Submitted) -> Page {
    let started = shared.service.retry(&visit.viewer, id).await;
    conclude(&shared, &visit, id, started.map(|started| started.task.id), None).await
}

async fn conclude(
    shared: &Shared,
    visit: &Visit,
    id: TaskId,
    next: Result<TaskId, ServiceError>,
    unsaved: Option<Edits>,
) -> Page {
    let refusal: Refusal = match next {
        Ok(next) => return Ok(to_run(next)),
        Err(denial) => denial.into(),
    };
    let kept = if unsaved.is_some() { " Your edits are in the form below, and are not saved." } else { "" };
    let rejection = Rejection { alert: Some(sentence(&refusal.reason) + kept), unsaved };
    Ok((refusal.status, page(shared, visit, id, rejection).await?).into_response())
}

fn to_run(id: TaskId) -> axum::response::Response {
    Redirect::to(&format!("/runs/{id}")).into_response()
}

/// The form sends every field. Only those that differ from what it was `shown` are this editor's.
fn changed(form: &Fields, shown: Edits) -> Edits {
    let text = |name: &str, shown: &Option<String>| {
        let tidy = |text: &str| text.replace("\r\n", "\n").trim().to_owned();
        form.find(name).map(tidy).filter(|text| Some(text) != shown.as_deref().map(tidy).as_ref())
    };
    let finding = |(id, shown): (String, FindingEdit)| {
        let edit = FindingEdit {
            title: text(&format!("title-{id}"), &shown.title),
            body: text(&format!("body-{id}"), &shown.body),
            omitted: Some(form.find(&format!("omitted-{id}")).is_some())
                .filter(|omitted| Some(*omitted) != shown.omitted),
        };
        (id, edit)
    };
    let strengths = text("strengths", &shown.strengths.map(|strengths| strengths.join("\n")));
    Edits {
        findings: shown.findings.into_iter().map(finding).collect(),
        strengths: strengths.map(|text| text.lines().map(str::to_owned).collect()),
        recommendation: text("recommendation", &shown.recommendation),
    }
}
