//! The forms of a run's page. Each ends in a redirect, or in the page with what went wrong and all that was typed.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use super::editor::edits_in;
use super::format::sentence;
use super::layout::{FailedForm, Page, PageError};
use super::session::{Fields, Session, SubmittedForm, label_of_field};
use super::task::{self, Feedback};
use crate::domain::command::Work;
use crate::domain::document::Edits;
use crate::domain::selection::Selection;
use crate::domain::{Scope, TaskId};
use crate::http::api::Id;
use crate::http::{AppState, HttpError};
use crate::service::ServiceError;

/// One submitted form of one run.
struct Action {
    app: Arc<AppState>,
    session: Session,
    id: TaskId,
    form: Fields,
    wording: Wording,
}

/// What has become of the form's changes to the wording.
enum Wording {
    Unchanged,
    Unsaved(Edits),
    Saved,
}

pub async fn save(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let mut action = Action::new(app, id, form);
    let result = async {
        let base = action.form.number("revision")?;
        let revision = action.save_wording().await?;
        if matches!(action.wording, Wording::Unchanged) {
            action.app.service.save(&action.session.viewer, id, base, Edits::default()).await?;
        }
        Ok(format!("/runs/{id}?done={}", if revision == Some(base) { "unchanged" } else { "saved" }))
    };
    let result = result.await;
    action.respond(result).await
}

pub async fn amend(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let mut action = Action::new(app, id, form);
    let result = async {
        action.save_wording().await?;
        let Action { app, session, form, .. } = &action;
        app.service.amend(&session.viewer, id, form.all("part"), form.get("instruction")).await?;
        Ok(format!("/runs/{id}?done=started"))
    };
    let result = result.await;
    action.respond(result).await
}

pub async fn post(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let mut action = Action::new(app, id, form);
    let result = async {
        let revision = action.save_wording().await?;
        let revision = revision.ok_or_else(|| ServiceError::invalid("revision", "is missing"))?;
        let event =
            action.form.get("event").parse().map_err(|_| ServiceError::invalid("event", "must be chosen"))?;
        action.app.service.post(&action.session.viewer, id, event, Some(revision)).await?;
        Ok(format!("/runs/{id}?done=started"))
    };
    let result = result.await;
    action.respond(result).await
}

pub async fn dismiss(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let action = Action::new(app, id, form);
    let Action { app, session, form, .. } = &action;
    let latest = app.service.dismiss(&session.viewer, id, form.get("finding"), form.get("reason")).await;
    let address = |latest| {
        format!("/runs/{latest}?done={}", if latest == id { "dismissed-later" } else { "dismissed" })
    };
    action.respond(latest.map(address)).await
}

pub async fn fix(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let action = Action::new(app, id, form);
    let selection = Selection { ids: action.form.all("finding"), severity: None };
    let result = match action
        .app
        .service
        .start_for_findings(&action.session.viewer, id, selection, Work::Fix)
        .await
    {
        Ok(started) if started.is_new => Ok(format!("/runs/{}", started.task.id)),
        Ok(_) => Err(ServiceError::conflict(
            "a fix of this pull request is under way already, and cannot take more findings; start another when it has ended",
        )),
        Err(error) => Err(error),
    };
    action.respond(result).await
}

pub async fn prove(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let action = Action::new(app, id, form);
    let selection = Selection { ids: action.form.all("finding"), severity: None };
    let started =
        action.app.service.start_for_findings(&action.session.viewer, id, selection, Work::Prove).await;
    action.respond(started.map(|started| format!("/runs/{}", started.task.id))).await
}

pub async fn cancel(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let action = Action::new(app, id, form);
    let cancelled = action.app.service.cancel(&action.session.viewer, id).await;
    action.respond(cancelled.map(|task| format!("/runs/{}", task.id))).await
}

pub async fn retry(State(app): State<Arc<AppState>>, Id(id): Id, form: SubmittedForm) -> Page {
    let action = Action::new(app, id, form);
    let scope = if action.form.find("full").is_some() { Scope::Full } else { Scope::Changes };
    let started = action.app.service.retry(&action.session.viewer, id, scope).await;
    action.respond(started.map(|started| format!("/runs/{}", started.task.id))).await
}

impl Action {
    fn new(app: Arc<AppState>, id: TaskId, SubmittedForm(session, form): SubmittedForm) -> Self {
        Self { app, session, id, form, wording: Wording::Unchanged }
    }

    /// Saves the form's changes to the wording, if it has any. Returns the revision that the person has now seen, or
    /// `None` if the form names none.
    async fn save_wording(&mut self) -> Result<Option<i64>, ServiceError> {
        let (service, viewer) = (&self.app.service, &self.session.viewer);
        let Some(base) = self.form.optional_number("revision")? else { return Ok(None) };
        let document = service.document(&service.task(viewer, self.id).await?).await?;
        let edits = edits_in(&self.form, &document, base);
        if edits == Edits::default() {
            return Ok(Some(base));
        }
        self.wording = Wording::Unsaved(edits.clone());
        if !self.form.get("stale").is_empty() {
            let message =
                "someone has saved another revision since you began to type; read it, and save again";
            return Err(ServiceError::conflict(message));
        }
        let revision = service.save(viewer, self.id, base, edits).await?;
        self.wording = Wording::Saved;
        Ok(Some(revision))
    }

    /// `result` is the address to go to.
    async fn respond(self, result: Result<String, ServiceError>) -> Page {
        let error = match result {
            Ok(address) => return Ok(Redirect::to(&address).into_response()),
            Err(error) => HttpError::from(error),
        };
        match self.page_with(&error).await {
            Ok(page) => Ok((error.status, page).into_response()),
            Err(_) => {
                let back = format!("/runs/{}", self.id);
                Err(PageError::Form(FailedForm { error, back, typed: self.form.typed() }.into()))
            }
        }
    }

    /// Only the latest review has forms, so typed text moves there.
    async fn page_with(&self, error: &HttpError) -> Page {
        let mut alert = sentence(&in_words_of_form(error));
        let mut id = self.id;
        if !self.form.typed().is_empty() {
            let task = self.app.service.task(&self.session.viewer, id).await?;
            id = self.app.store.read().last_reported_review(&task.subject()).await?.unwrap_or(id);
        }
        if id != self.id && error.status == StatusCode::CONFLICT {
            alert = "The pull request has a newer review by now, which this page shows.".to_owned();
        }
        let mut unsaved = None;
        match &self.wording {
            Wording::Unchanged => {}
            Wording::Saved => alert += " Your wording was saved.",
            Wording::Unsaved(edits) => {
                alert += " Your edits are below, and are not saved.";
                unsaved = Some(edits.clone());
            }
        }
        let feedback = Feedback { notice: None, alert: Some(alert), form: self.form.clone(), unsaved };
        task::page(&self.app, &self.session, id, &feedback).await
    }
}

/// The reason, with a field called as the form calls it rather than as the API does.
fn in_words_of_form(error: &HttpError) -> String {
    let Some(field) = &error.field else { return error.reason.clone() };
    let name = match field.split('.').collect::<Vec<_>>()[..] {
        ["findings", id, part] => format!("{part}-{id}"),
        _ => field.clone(),
    };
    error.reason.replace(&format!("`{field}`"), &label_of_field(&name).unwrap_or(name))
}
