//! The JSON API. Its OpenAPI document is generated from the handlers, so the two cannot drift apart.

mod documents;
mod events;
mod input;
mod pulls;
mod tasks;
mod transcripts;

use std::sync::Arc;

use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::input::{Id, PullPath};
use super::AppState;
use super::credentials::Caller;
use super::error::HttpError;
use crate::domain::SCHEMA_VERSION;
use crate::domain::pull_view::PullState;
use crate::domain::task_view::{TaskState, TaskType};

#[derive(OpenApi)]
#[openapi(
    info(title = "Tribunal", description = "Start, watch and manage reviews."),
    components(schemas(HttpError, PullState, TaskState, TaskType))
)]
struct Description;

/// Every response says which version of the JSON it is in.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Versioned<T> {
    schema_version: u32,
    #[serde(flatten)]
    content: T,
}

type ApiResult<T> = Result<Json<Versioned<T>>, HttpError>;

fn versioned<T>(content: T) -> ApiResult<T> {
    Ok(Json(Versioned { schema_version: SCHEMA_VERSION, content }))
}

pub fn router() -> Router<Arc<AppState>> {
    let (router, mut description) = OpenApiRouter::with_openapi(Description::openapi())
        .routes(routes!(tasks::create, tasks::list))
        .routes(routes!(tasks::read))
        .routes(routes!(tasks::cancel))
        .routes(routes!(tasks::retry))
        .routes(routes!(tasks::repositories))
        .routes(routes!(pulls::list))
        .routes(routes!(pulls::read))
        .routes(routes!(transcripts::read))
        .routes(routes!(events::stream))
        .routes(routes!(documents::report))
        .routes(routes!(documents::patch))
        .routes(routes!(documents::read, documents::save))
        .routes(routes!(documents::amend))
        .routes(routes!(documents::post))
        .routes(routes!(documents::resolve))
        .split_for_parts();
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    description.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    description.info.license = None;
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Error"))).build();
    let error = ResponseBuilder::new()
        .description("The request failed.")
        .content("application/json", content)
        .build();
    for path in description.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.put].into_iter().flatten() {
            operation.responses.responses.insert("default".to_owned(), error.clone().into());
        }
    }
    router.route("/api/openapi.json", get(async move |_: Caller| Json(description.clone())))
}
