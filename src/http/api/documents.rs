//! Reports, and what can be done with a review once it is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::input::{Body, Id, Query};
use super::tasks::{selection, started};
use super::{ApiResult, Versioned, versioned};
use crate::domain::command::Work;
use crate::domain::cross::{CrossReview, Issue};
use crate::domain::document::{Edits, FindingEdit, Revision};
use crate::domain::fix::Fix;
use crate::domain::job::JobKind;
use crate::domain::proof::ProofReport;
use crate::domain::task_view::{TaskType, TaskView};
use crate::domain::verdict::ReviewEvent;
use crate::domain::{Report, TaskId};
use crate::http::credentials::Caller;
use crate::http::{AppState, HttpError};
use crate::render::{self, Layout, Links, Medium};
use crate::service::Viewer;
use crate::service::documents::no_report;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReviewReport {
    #[serde(flatten)]
    report: Report,
    /// What the pull request's cross-reviews raised without blocking.
    follow_ups: Vec<Issue>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum AnyReport {
    Review(Box<ReviewReport>),
    Fix(Box<Fix>),
    CrossReview(Box<CrossReview>),
    Proofs(Box<ProofReport>),
}

/// Read a task's report, as it was written
#[utoipa::path(get, path = "/api/tasks/{id}/report", operation_id = "readReport", params(("id" = i64, Path)), responses(
    (status = 200, description = "What the command of the same name prints as JSON.", body = AnyReport),
))]
pub async fn report(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
) -> Result<Json<AnyReport>, HttpError> {
    let service = &app.service;
    let task = service.task(&viewer, id).await?;
    let report = match task.task_type {
        TaskType::Review => {
            let (report, follow_ups) =
                (service.document(&task).await?.report, service.follow_ups(&task).await?);
            Some(AnyReport::Review(ReviewReport { report, follow_ups }.into()))
        }
        TaskType::Resolve => service.fix(&task).await?.map(|fix| AnyReport::Fix(fix.into())),
        TaskType::CrossReview => {
            service.cross_review(&task).await?.map(|review| AnyReport::CrossReview(review.into()))
        }
        TaskType::Prove => service.proof_report(&task).await?.map(|it| AnyReport::Proofs(it.into())),
        TaskType::Amend => None,
    };
    Ok(Json(report.ok_or_else(|| no_report(&task))?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PatchQuery {
    /// For a `prove` task with several patches: the finding's id.
    finding: Option<String>,
}

/// Download a fix's patch, as far as it got, or a proof's
#[utoipa::path(get, path = "/api/tasks/{id}/patch", operation_id = "readPatch", params(("id" = i64, Path), PatchQuery), responses(
    (status = 200, description = "For `git apply`.", body = String, content_type = "text/plain"),
))]
pub async fn patch(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
    Query(query): Query<PatchQuery>,
) -> Result<Response, HttpError> {
    let name = (header::CONTENT_DISPOSITION, format!("attachment; filename=\"fix-{id}.patch\""));
    Ok(([name], app.service.patch(&viewer, id, query.finding.as_deref()).await?).into_response())
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    /// Give it as `baseRevision` when you save.
    revision: i64,
    draft: bool,
    posted_by: Option<String>,
    posted_as: Option<ReviewEvent>,
    /// The present wording of all that can be edited.
    parts: Edits,
    markdown: String,
    revisions: Vec<Revision>,
    /// The last copy to Notion, if there was one.
    notion: Option<NotionSync>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Copying)]
pub struct NotionSync {
    state: String,
    reason: Option<String>,
}

async fn document(app: &AppState, viewer: &Viewer, id: TaskId) -> ApiResult<Document> {
    let task = app.service.task(viewer, id).await?;
    let document = app.service.document(&task).await?;
    let links = Links::to(app.service.app()?.repository(&task.repository).web_url()).with_typed(&document);
    let notion = app.store.read().last_task_of_review(JobKind::Notion, id).await?;
    let (posted_by, posted_as) = document.posted.clone().unzip();
    versioned(Document {
        revision: document.revision(),
        draft: document.is_draft,
        posted_by,
        posted_as,
        parts: document.parts(&[]).unwrap_or_default(),
        markdown: render::document(
            &document.edited_report(),
            Layout { links: Some(&links), inline: &[], max_bytes: usize::MAX, medium: Medium::File },
        ),
        revisions: document.revisions,
        notion: notion.map(|task| NotionSync { state: task.state.to_string(), reason: task.reason }),
    })
}

/// Read a review's document in its latest wording, with its revisions
#[utoipa::path(get, path = "/api/tasks/{id}/document", operation_id = "readDocument", params(("id" = i64, Path)), responses(
    (status = 200, description = "The document.", body = Versioned<Document>),
))]
pub async fn read(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
) -> ApiResult<Document> {
    document(&app, &viewer, id).await
}

/// What is left out stays as it was.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schema(as = Saving)]
pub struct SaveRequest {
    /// The revision that these edits were made to.
    base_revision: i64,
    /// By the findings' ids.
    findings: Option<BTreeMap<String, FindingEdit>>,
    strengths: Option<Vec<String>>,
    /// Words that follow the recommended action.
    recommendation: Option<String>,
}

/// Save edits as a new revision
#[utoipa::path(put, path = "/api/tasks/{id}/document", operation_id = "saveDocument", params(("id" = i64, Path)), request_body = SaveRequest, responses(
    (status = 200, description = "The document as it is now.", body = Versioned<Document>),
))]
pub async fn save(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
    Body(request): Body<SaveRequest>,
) -> ApiResult<Document> {
    let SaveRequest { base_revision, findings, strengths, recommendation } = request;
    let edits =
        Edits { findings: findings.unwrap_or_default(), strengths, recommendation, ..Edits::default() };
    app.service.save(&viewer, id, base_revision, edits).await?;
    document(&app, &viewer, id).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Amending)]
pub struct AmendRequest {
    instruction: String,
    /// Ids of findings, or `critical`, `important`, `suggestions`, `strengths` and `recommendation`. All if absent.
    parts: Option<Vec<String>>,
}

/// Have a model reword parts of a review
#[utoipa::path(post, path = "/api/tasks/{id}/amend", operation_id = "amendDocument", params(("id" = i64, Path)), request_body = AmendRequest, responses(
    (status = 201, description = "The task that does it. It ends by saving a revision.", body = Versioned<TaskView>),
))]
pub async fn amend(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
    Body(request): Body<AmendRequest>,
) -> Result<Response, HttpError> {
    let parts = request.parts.unwrap_or_default();
    Ok(started(app.service.amend(&viewer, id, parts, &request.instruction).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Posting)]
pub struct PostRequest {
    event: ReviewEvent,
    /// Refuses the request unless this is still the latest revision.
    revision: Option<i64>,
}

/// Publish a draft, once
#[utoipa::path(post, path = "/api/tasks/{id}/post", operation_id = "postDraft", params(("id" = i64, Path)), request_body = PostRequest, responses(
    (status = 200, description = "The document, which is on its way to GitHub.", body = Versioned<Document>),
))]
pub async fn post(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
    Body(request): Body<PostRequest>,
) -> ApiResult<Document> {
    app.service.post(&viewer, id, request.event, request.revision).await?;
    document(&app, &viewer, id).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Resolving)]
pub struct ResolveRequest {
    /// Ids of findings, or the lowest severity to fix. All if absent.
    findings: Option<Vec<String>>,
}

/// Hand a review's findings to the fix loop
#[utoipa::path(post, path = "/api/tasks/{id}/resolve", operation_id = "resolveFindings", params(("id" = i64, Path)), request_body = ResolveRequest, responses(
    (status = 201, description = "The new task.", body = Versioned<TaskView>),
    (status = 200, description = "The fix that is queued or running already.", body = Versioned<TaskView>),
))]
pub async fn resolve(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
    Body(request): Body<ResolveRequest>,
) -> Result<Response, HttpError> {
    Ok(started(
        app.service
            .start_for_findings(&viewer, id, selection(request.findings.as_deref())?, Work::Fix)
            .await?,
    ))
}
