//! The list of runs: what is running, and what has run.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::format;
use super::layout::{Layout, Page, PageError};
use super::session::{Fields, Session};
use crate::domain::TaskId;
use crate::domain::task_view::{TaskView, Visibility};
use crate::http::AppState;
use crate::store::Filter;

const TASKS_PER_PAGE: usize = 30;
const MAX_RUNNING: usize = 100;

/// One page of runs, from the query's `before` on.
pub struct RunList {
    pub tasks: Vec<TaskView>,
    /// The `before` of the next page.
    pub older: Option<TaskId>,
}

/// The part that a repository's page has too.
pub struct Activity {
    pub running: RunList,
    pub ended: RunList,
    pub is_first_page: bool,
}

#[derive(Template)]
#[template(path = "runs.html")]
struct RunsPage<'a> {
    layout: &'a Layout,
    activity: Activity,
}

impl RunList {
    pub(super) async fn of(
        app: &AppState,
        visibility: &Visibility,
        filter: &Filter,
        size: usize,
    ) -> Result<Self, PageError> {
        let mut tasks = app.store.tasks(visibility, filter, size as u32 + 1).await?;
        let has_more = tasks.len() > size;
        tasks.truncate(size);
        Ok(Self { older: tasks.last().filter(|_| has_more).map(|task| task.id), tasks })
    }
}

impl Activity {
    pub(super) async fn of(
        app: &AppState,
        visibility: &Visibility,
        query: &Fields,
    ) -> Result<Self, PageError> {
        let before = query.number("before").ok().map(TaskId);
        let active = Filter { only_active: true, ..Filter::default() };
        let past = Filter { only_ended: true, before, ..Filter::default() };
        let (running, ended) = tokio::try_join!(
            RunList::of(app, visibility, &active, MAX_RUNNING),
            RunList::of(app, visibility, &past, TASKS_PER_PAGE),
        )?;
        Ok(Self { running, ended, is_first_page: before.is_none() })
    }
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, uri: Uri) -> Page {
    let activity = Activity::of(&app, &session.viewer.visibility(), &Fields::from_query(&uri)).await?;
    let layout = session.layout("/runs", "Runs");
    layout.respond(&RunsPage { layout: &layout, activity })
}
