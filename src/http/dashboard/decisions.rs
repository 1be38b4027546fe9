//! The record of dismissals, withdrawals and overrides in all repositories.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::format;
use super::layout::{Layout, Page, PageError};
use super::session::{Fields, Session};
use crate::domain::ledger::DecisionKind;
use crate::domain::task_view::{Visibility, Waiver};
use crate::http::AppState;
use crate::service::RepoRef;
use crate::store::WaiverFilter;

const PER_PAGE: usize = 30;

pub struct DecisionList {
    pub waivers: Vec<Waiver>,
    /// The address of the next page.
    pub older: Option<String>,
}

#[derive(Template)]
#[template(path = "decisions.html")]
struct DecisionsPage<'a> {
    layout: &'a Layout,
    repo: &'a str,
    decisions: DecisionList,
}

impl DecisionList {
    /// `repo` is the name of the one repository in `visibility`, or empty.
    pub(super) async fn of(
        app: &AppState,
        visibility: &Visibility,
        repo: &str,
        before: Option<i64>,
    ) -> Result<Self, PageError> {
        let filter = WaiverFilter { pull: None, before };
        let mut waivers = app.service.waivers(visibility, filter, PER_PAGE as u32 + 1).await?;
        let has_more = waivers.len() > PER_PAGE;
        waivers.truncate(PER_PAGE);
        let link = |last: &Waiver| {
            format!("/decisions?{}", format::query(&[("repo", repo), ("before", &last.id.to_string())]))
        };
        Ok(Self { older: waivers.last().filter(|_| has_more).map(link), waivers })
    }
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, uri: Uri) -> Page {
    let query = Fields::from_query(&uri);
    let repo = query.get("repo");
    let mut visibility = session.viewer.visibility();
    if !repo.is_empty() {
        visibility =
            Visibility::Only(vec![app.service.repository(&session.viewer, RepoRef::Name(repo)).await?.id]);
    }
    let decisions = DecisionList::of(&app, &visibility, repo, query.optional_number("before")?).await?;
    let layout = session.layout("/decisions", "Decisions");
    layout.respond(&DecisionsPage { layout: &layout, repo, decisions })
}
