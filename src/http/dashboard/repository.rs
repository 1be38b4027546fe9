//! The list of repositories, and each one's page: its runs, proposals, memory, decisions and settings.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect};

use super::charts::{self, Chart};
use super::decisions::DecisionList;
use super::format;
use super::layout::{Layout, Page};
use super::runs::Activity;
use super::session::{Fields, Session, SubmittedForm};
use super::settings::SettingsTable;
use crate::domain::command::Command;
use crate::domain::ledger::DecisionKind;
use crate::domain::memory::Memory;
use crate::domain::proposal::Proposal;
use crate::domain::task_view::Visibility;
use crate::domain::{PullNumber, RepoId, Repository, Scope};
use crate::http::api::Id;
use crate::http::{AppState, HttpError};
use crate::service::RepoRef;

#[derive(Template)]
#[template(path = "repositories.html")]
struct RepositoriesPage<'a> {
    layout: &'a Layout,
    repositories: Vec<Repository>,
}

#[derive(Template)]
#[template(path = "repository.html")]
struct RepositoryPage<'a> {
    layout: &'a Layout,
    repository: &'a Repository,
    address: String,
    may_write: bool,
    /// The query, or the form that failed.
    fields: &'a Fields,
    alert: Option<String>,
    charts: Vec<Chart>,
    activity: Activity,
    settings: SettingsTable,
    decisions: DecisionList,
    memories: Vec<Memory>,
    /// With the time at which they were made.
    proposals: Option<(Vec<Proposal>, i64)>,
}

pub async fn list(State(app): State<Arc<AppState>>, session: Session) -> Page {
    let repositories = app.store.read().repositories(&session.viewer.visibility()).await?;
    let layout = session.layout("/repositories", "Repositories");
    layout.respond(&RepositoriesPage { layout: &layout, repositories })
}

/// Leads to the page on GitHub where the App is installed.
pub async fn install(State(app): State<Arc<AppState>>, _: Session) -> Page {
    let profile = app.service.app()?.profile().await?;
    Ok(Redirect::to(&format!("{}/installations/new", profile.html_url)).into_response())
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, Id(id): Id, uri: Uri) -> Page {
    page(&app, &session, RepoId(id.0), &Fields::from_query(&uri), None).await
}

pub async fn start_review(
    State(app): State<Arc<AppState>>,
    Id(id): Id,
    SubmittedForm(session, form): SubmittedForm,
) -> Page {
    let id = RepoId(id.0);
    let start = async {
        let pull = PullNumber(form.number("number")?);
        let command = Command::Review { scope: Scope::Changes, plain: false };
        app.service.start(&session.viewer, RepoRef::Id(id), pull, command, form.find("hold").is_some()).await
    };
    match start.await.map_err(HttpError::from) {
        Ok(started) => Ok(Redirect::to(&format!("/runs/{}", started.task.id)).into_response()),
        Err(HttpError { status, reason, .. }) => {
            Ok((status, page(&app, &session, id, &form, Some(format::sentence(&reason))).await?)
                .into_response())
        }
    }
}

async fn page(app: &AppState, session: &Session, id: RepoId, fields: &Fields, alert: Option<String>) -> Page {
    let repository = &app.service.repository(&session.viewer, RepoRef::Id(id)).await?;
    let name = repository.name.to_string();
    let visibility = Visibility::Only(vec![id]);
    let (charts, activity, settings) = tokio::join!(
        charts::all(&app.store, &visibility),
        Activity::of(app, &visibility, fields),
        SettingsTable::of(app, repository),
    );
    let layout = session.layout("/repositories", &name);
    layout.respond(&RepositoryPage {
        layout: &layout,
        repository,
        address: app.service.app()?.repository(repository).web_url(),
        may_write: session.viewer.may_write(id),
        fields,
        alert,
        charts: charts?,
        activity: activity?,
        settings,
        decisions: DecisionList::of(app, &visibility, &name, None).await?,
        memories: app.store.read().memories(id).await?,
        proposals: app.store.proposals(id).await?,
    })
}
