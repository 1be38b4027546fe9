//! Pull requests.

use std::sync::Arc;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::input::{PullPath, Query};
use super::{ApiResult, Versioned, versioned};
use crate::domain::pull_view::{PullState, PullSummary, PullView};
use crate::http::AppState;
use crate::http::credentials::Caller;
use crate::service::{PullPage, RepoRef};
use crate::store::PullFilter;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PullSearch {
    /// `owner/name`.
    repo: Option<String>,
    /// An outcome such as `blocked`, or another `state`.
    outcome: Option<PullState>,
    /// A number, or a part of the title or of the author's login.
    #[param(max_length = 200)]
    q: Option<String>,
    /// 1 if absent. A page has 100 pull requests.
    #[param(minimum = 1)]
    page: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct PullList {
    pulls: Vec<PullSummary>,
    /// Give it as `page` for the next page. Null on the last one.
    next: Option<u32>,
}

/// List open pull requests, the most recently changed first
#[utoipa::path(get, path = "/api/pulls", operation_id = "listPulls", params(PullSearch), responses(
    (status = 200, description = "A page of pull requests.", body = Versioned<PullList>),
))]
pub async fn list(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Query(search): Query<PullSearch>,
) -> ApiResult<PullList> {
    let repository = match &search.repo {
        Some(name) => Some(app.service.repository(&viewer, RepoRef::Name(name)).await?.id),
        None => None,
    };
    let filter = PullFilter { repository, state: search.outcome, search: search.q.unwrap_or_default() };
    let PullPage { pulls, next } = app.service.open_pulls(&viewer, &filter, search.page.unwrap_or(1)).await?;
    versioned(PullList { pulls, next })
}

/// Read a pull request's outcome, cost and open findings
#[utoipa::path(get, path = "/api/pulls/{owner}/{name}/{number}", operation_id = "readPull",
    params(("owner" = String, Path), ("name" = String, Path), ("number" = i64, Path)),
    responses((status = 200, description = "The pull request.", body = Versioned<PullView>)),
)]
pub async fn read(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    PullPath(repository, number): PullPath,
) -> ApiResult<PullView> {
    versioned(app.service.pull(&viewer, &repository, number).await?.view)
}
