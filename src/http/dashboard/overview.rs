//! The first page: what is running, what has run, and how it has gone.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, Uri, header};
use axum::response::IntoResponse;

use super::charts::{self, Chart};
use super::frame::{Frame, Page, Problem};
use super::visit::{Fields, Visit};
use super::words;
use crate::domain::task_view::{TaskView, Visibility};
use crate::domain::{Repository, TaskId};
use crate::http::{Shared, health};
use crate::store::Filter;

const RUNS_PER_PAGE: u32 = 30;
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
    frame: &'a Frame,
    activity: Activity,
    repositories: Vec<Repository>,
    missing: Vec<&'static str>,
}

impl Activity {
    pub(super) async fn of(shared: &Shared, visibility: &Visibility, uri: &Uri) -> Result<Self, Problem> {
        let (store, before) = (&shared.store, Fields::of_query(uri).number("before").ok().map(TaskId));
        let (active, past) =
            (Filter { only_active: true, ..Filter::default() }, Filter { before, ..Filter::default() });
        let (running, mut recent, charts) = tokio::try_join!(
            store.tasks(visibility, &active, MAX_RUNNING),
            store.tasks(visibility, &past, RUNS_PER_PAGE),
            charts::all(store, visibility)
        )?;
        let older = recent.last().map(|run| run.id).filter(|_| recent.len() == RUNS_PER_PAGE as usize);
        recent.retain(|run| !run.state.is_active());
        Ok(Self { charts, running, recent, older })
    }
}

pub async fn show(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    uri: Uri,
    visit: Result<Visit, Problem>,
) -> Page {
    let is_browser =
        headers.get(header::ACCEPT).is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("text/html")));
    let visit = match visit {
        Err(Problem::SignIn(_)) if !is_browser || shared.setup.is_some() => {
            return Ok(health::in_words(&shared).into_response());
        }
        visit => visit?,
    };
    let (frame, visibility) = (visit.frame("Overview"), visit.viewer.visibility());
    let (activity, repositories) = (
        Activity::of(&shared, &visibility, &uri).await?,
        shared.store.read().repositories(&visibility).await?,
    );
    frame.respond(&Overview { frame: &frame, activity, repositories, missing: shared.settings.missing() })
}
