//! The forms of a task's page and of a repository's. Each ends in a redirect, or in the page with what went wrong.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use serde_json::json;

use super::format::sentence;
use super::layout::Page;
use super::session::{Fields, Session, SubmittedForm};
use super::task::{FormError, page};
use crate::domain::command::Command;
use crate::domain::document::{Edits, FindingEdit};
use crate::domain::fix::Selection;
use crate::domain::{PullNumber, RepoId, Scope, TaskId};
use crate::http::api::Id;
use crate::http::{AppState, HttpError};
use crate::service::{RepoRef, ServiceError};

pub async fn start(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, form): SubmittedForm,
) -> Page {
    let command = Command::Review { scope: Scope::Changes, plain: false };
    let pull = PullNumber(form.number("number")?);
    let hold = form.find("hold").is_some();
    Ok(redirect_to_task(
        app.service.start(&session.viewer, RepoRef::Id(RepoId(id.0)), pull, command, hold).await?.task.id,
    ))
}

pub async fn save(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, form): SubmittedForm,
) -> Page {
    let (service, base) = (&app.service, form.number("revision")?);
    let mut document = service.document(&service.task(&session.viewer, id).await?).await?;
    document.revisions.retain(|revision| revision.number <= base);
    let edits = changed(&form, document.parts(&[]).unwrap_or_default());
    let saved = service.save(&session.viewer, id, base, edits.clone()).await;
    redirect_or_show_error(&app, &session, id, saved.map(|()| id), Some(edits)).await
}

pub async fn amend(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, form): SubmittedForm,
) -> Page {
    let amended = app.service.amend(&session.viewer, id, form.all("part"), form.get("instruction")).await;
    redirect_or_show_error(&app, &session, id, amended.map(|_| id), None).await
}

pub async fn post(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, form): SubmittedForm,
) -> Page {
    let event = serde_json::from_value(json!(form.get("event")))
        .map_err(|_| ServiceError::invalid("event", "must be chosen"))?;
    let posted = app.service.post(&session.viewer, id, event, Some(form.number("revision")?)).await;
    redirect_or_show_error(&app, &session, id, posted.map(|()| id), None).await
}

pub async fn resolve(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, form): SubmittedForm,
) -> Page {
    let selection = Selection { ids: form.all("finding"), severity: None };
    let started = app.service.resolve(&session.viewer, id, selection).await;
    redirect_or_show_error(&app, &session, id, started.map(|started| started.task.id), None).await
}

pub async fn cancel(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, _): SubmittedForm,
) -> Page {
    let cancelled = app.service.cancel(&session.viewer, id).await;
    redirect_or_show_error(&app, &session, id, cancelled.map(|task| task.id), None).await
}

pub async fn retry(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, _): SubmittedForm,
) -> Page {
    let started = app.service.retry(&session.viewer, id).await;
    redirect_or_show_error(&app, &session, id, started.map(|started| started.task.id), None).await
}

async fn redirect_or_show_error(
    app: &AppState,
    session: &Session,
    id: TaskId,
    next: Result<TaskId, ServiceError>,
    unsaved: Option<Edits>,
) -> Page {
    let error: HttpError = match next {
        Ok(next) => return Ok(redirect_to_task(next)),
        Err(error) => error.into(),
    };
    let kept = if unsaved.is_some() { " Your edits are in the form below, and are not saved." } else { "" };
    let form_error = FormError { alert: Some(sentence(&error.reason) + kept), unsaved };
    Ok((error.status, page(app, session, id, form_error).await?).into_response())
}

fn redirect_to_task(id: TaskId) -> axum::response::Response {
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
