//! The first page: what is running, what has run, and how it has gone.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::IntoResponse;

use super::charts::{self, Chart};
use super::format;
use super::layout::{Layout, Page, PageError};
use super::session::{Fields, Session};
use crate::domain::task_view::{TaskView, Visibility};
use crate::domain::{Repository, TaskId};
use crate::http::{AppState, health};
use crate::store::Filter;

const TASKS_PER_PAGE: u32 = 30;
const MAX_RUNNING: u32 = 100;

/// The part that a repository's page has too.
pub struct Activity {
    pub charts: Vec<Chart>,
    pub running: Vec<TaskView>,
    pub recent: Vec<TaskView>,
    pub older: Option<TaskId>,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    layout: &'a Layout,
    activity: Activity,
    repositories: Vec<Repository>,
    missing: Vec<&'static str>,
}

impl Activity {
    pub(super) async fn of(app: &AppState, visibility: &Visibility, uri: &Uri) -> Result<Self, PageError> {
        let (store, before) = (&app.store, Fields::from_query(uri).number("before").ok().map(TaskId));
        let (active, past) =
            (Filter { only_active: true, ..Filter::default() }, Filter { before, ..Filter::default() });
        let (running, mut recent, charts) = tokio::try_join!(
            store.tasks(visibility, &active, MAX_RUNNING),
            store.tasks(visibility, &past, TASKS_PER_PAGE),
            charts::all(store, visibility)
        )?;
        let older = recent.last().map(|task| task.id).filter(|_| recent.len() == TASKS_PER_PAGE as usize);
        recent.retain(|task| !task.state.is_active());
        Ok(Self { charts, running, recent, older })
    }
}

pub async fn show(
    State(app): State<Arc<AppState>>,
    headers: HeaderMap,
    uri: Uri,
    session: Result<Session, PageError>,
) -> Page {
    let is_browser =
        headers.get(header::ACCEPT).is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("text/html")));
    let session = match session {
        Err(PageError::SignIn(_)) if !is_browser || app.setup.is_some() => {
            return Ok(health::status_text(&app).into_response());
        }
        session => session?,
    };
    let (layout, visibility) = (session.layout("Overview"), session.viewer.visibility());
    let (activity, repositories) =
        (Activity::of(&app, &visibility, &uri).await?, app.store.read().repositories(&visibility).await?);
    layout.respond(&Overview { layout: &layout, activity, repositories, missing: app.settings.missing() })
}
