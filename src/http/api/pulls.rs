//! Pull requests.

use std::sync::Arc;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};

use super::{ApiResult, Versioned, versioned};
use crate::domain::PullNumber;
use crate::domain::task_view::PullView;
use crate::http::AppState;
use crate::http::credentials::Caller;
use crate::service::ServiceError;

/// Read a pull request's outcome and open findings
#[utoipa::path(get, path = "/api/pulls/{owner}/{name}/{number}", operation_id = "readPull",
    params(("owner" = String, Path), ("name" = String, Path), ("number" = i64, Path)),
    responses((status = 200, description = "The pull request.", body = Versioned<PullView>)),
)]
pub async fn read(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    path: Result<Path<(String, String, i64)>, PathRejection>,
) -> ApiResult<PullView> {
    let Path((owner, name, number)) =
        path.map_err(|_| ServiceError::invalid("number", "must be a whole number"))?;
    versioned(app.service.pull_view(&viewer, &format!("{owner}/{name}"), PullNumber(number)).await?)
}
