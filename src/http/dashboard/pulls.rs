//! The home page: the open pull requests, each in the state that its check shows.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use strum::VariantArray;

use super::charts::{self, Chart};
use super::layout::{Layout, Page, PageError, is_browser};
use super::session::{Fields, Session};
use super::{format, runs};
use crate::domain::Repository;
use crate::domain::pull_view::{PullState, PullSummary};
use crate::domain::task_view::Visibility;
use crate::http::{AppState, health};
use crate::service::{PullPage, RepoRef, ServiceError};
use crate::store::PullFilter;

#[derive(Template)]
#[template(path = "pulls.html")]
struct PullsPage<'a> {
    layout: &'a Layout,
    query: &'a Fields,
    pulls: Vec<PullSummary>,
    page: u32,
    next: Option<u32>,
    /// The states that some pull request has, or that the query names.
    counts: Vec<(String, i64)>,
    repositories: Vec<Repository>,
    charts: Vec<Chart>,
    missing: Vec<&'static str>,
}

pub async fn show(
    State(app): State<Arc<AppState>>,
    headers: HeaderMap,
    uri: Uri,
    session: Result<Session, PageError>,
) -> Page {
    let session = match session {
        Err(PageError::SignIn(_)) if !is_browser(&headers) || app.setup.is_some() => {
            return Ok(health::status_text(&app).into_response());
        }
        session => session?,
    };
    let query = &Fields::from_query(&uri);
    // Links to older runs have this form too.
    if query.find("before").is_some() {
        return runs::show(State(app), session, uri).await;
    }
    let filter = filter_of(&app, &session, query).await?;
    let page = query.get("page").parse().unwrap_or(1).max(1);
    let visibility = session.viewer.visibility();
    let charted = filter.repository.map_or_else(|| visibility.clone(), |id| Visibility::Only(vec![id]));
    let (pulls, counted, charts) = tokio::join!(
        app.service.open_pulls(&session.viewer, &filter, page),
        app.store.count_open_pulls(&visibility, &filter),
        charts::all(&app.store, &charted),
    );
    let (PullPage { pulls, next }, counted) = (pulls?, counted?);
    let mut counts = Vec::new();
    for state in PullState::VARIANTS {
        let count = counted.iter().find(|(it, _)| it == state).map_or(0, |(_, count)| *count);
        if count > 0 || filter.state == Some(*state) {
            counts.push((state.to_string(), count));
        }
    }
    let layout = session.layout("/", "Pull requests");
    layout.respond(&PullsPage {
        layout: &layout,
        query,
        pulls,
        page,
        next,
        counts,
        repositories: app.store.read().repositories(&visibility).await?,
        charts: charts?,
        missing: app.settings.missing(),
    })
}

async fn filter_of(app: &AppState, session: &Session, query: &Fields) -> Result<PullFilter, ServiceError> {
    let mut filter = PullFilter { search: query.get("q").to_owned(), ..PullFilter::default() };
    if !query.get("repo").is_empty() {
        filter.repository =
            Some(app.service.repository(&session.viewer, RepoRef::Name(query.get("repo"))).await?.id);
    }
    if !query.get("outcome").is_empty() {
        let state = query.get("outcome").parse();
        filter.state =
            Some(state.map_err(|_| ServiceError::invalid("outcome", "must be a state such as `blocked`"))?);
    }
    Ok(filter)
}

impl PullsPage<'_> {
    /// This page's address with another outcome.
    fn link_to_outcome(&self, outcome: &str) -> String {
        self.link(outcome, "")
    }

    fn link_to_page(&self, page: u32) -> String {
        self.link(self.query.get("outcome"), &page.to_string())
    }

    fn link(&self, outcome: &str, page: &str) -> String {
        let (repo, q) = (self.query.get("repo"), self.query.get("q"));
        format!("/?{}", format::query(&[("repo", repo), ("outcome", outcome), ("q", q), ("page", page)]))
    }

    fn total(&self) -> i64 {
        self.counts.iter().map(|(_, count)| count).sum()
    }

    fn is_filtered(&self) -> bool {
        ["repo", "outcome", "q", "page"].iter().any(|name| !self.query.get(name).is_empty())
    }
}
