//! Tasks and repositories.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::input::{Body, Id, Query};
use super::{ApiResult, Versioned, versioned};
use crate::domain::command::{Command, Work};
use crate::domain::selection::Selection;
use crate::domain::task_view::{TaskState, TaskType, TaskView};
use crate::domain::{PullNumber, RepoId, Scope, TaskId, family};
use crate::http::credentials::Caller;
use crate::http::{AppState, HttpError};
use crate::service::{RepoRef, ServiceError, Started};
use crate::store::Filter;

const DEFAULT_PAGE: u32 = 30;
const MAX_PAGE: u32 = 100;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewTask {
    /// GitHub's id of a repository that the App is installed on.
    repo_id: Option<RepoId>,
    /// `owner/name`, in the place of `repoId`.
    repo: Option<String>,
    /// The pull request's number.
    item_number: PullNumber,
    /// `review` if absent. An amendment has a route of its own.
    task_type: Option<TaskType>,
    /// With `false`, a review is held as a draft, unless a request that would publish it joins the task.
    post: Option<bool>,
    /// Has a review read again what earlier ones covered.
    full: Option<bool>,
    /// For `resolve` and `prove`: ids of findings, or the lowest severity.
    findings: Option<Vec<String>>,
    /// For `cross-review`: the family of the model that wrote the change.
    implementer: Option<String>,
}

fn repo_given_twice() -> ServiceError {
    ServiceError::invalid("repo", "cannot be given together with `repoId`")
}

impl NewTask {
    fn repository(&self) -> Result<RepoRef<'_>, ServiceError> {
        match (self.repo_id, &self.repo) {
            (Some(id), None) => Ok(RepoRef::Id(id)),
            (None, Some(name)) => Ok(RepoRef::Name(name)),
            (None, None) => Err(ServiceError::invalid("repoId", "is missing; give it, or `repo`")),
            (Some(_), Some(_)) => Err(repo_given_twice()),
        }
    }

    /// A field that would have no effect is refused, since whoever sent it counts on one.
    fn command(&self) -> Result<Command, ServiceError> {
        let task_type = self.task_type.unwrap_or(TaskType::Review);
        let given: [(_, _, &[TaskType]); 4] = [
            ("post", self.post == Some(false), &[TaskType::Review]),
            ("full", self.full == Some(true), &[TaskType::Review]),
            ("findings", self.findings.is_some(), &[TaskType::Resolve, TaskType::Prove]),
            ("implementer", self.implementer.is_some(), &[TaskType::CrossReview]),
        ];
        if let Some((field, ..)) =
            given.iter().find(|(_, is_given, owners)| *is_given && !owners.contains(&task_type))
        {
            return Err(ServiceError::invalid(field, "does not apply to this `taskType`"));
        }
        Ok(match task_type {
            TaskType::Review => {
                let scope = if self.full == Some(true) { Scope::Full } else { Scope::Changes };
                Command::Review { scope, plain: false }
            }
            TaskType::Resolve => Command::Start(Work::Fix(selection(self.findings.as_deref())?)),
            TaskType::Prove => Command::Start(Work::Prove(selection(self.findings.as_deref())?)),
            TaskType::CrossReview => {
                let stated = self.implementer.as_deref().map(family::parse).transpose();
                Command::Start(Work::CrossReview(
                    stated
                        .map_err(|why| ServiceError::invalid("implementer", &format!("is not valid: {why}")))?
                        .flatten(),
                ))
            }
            TaskType::Amend => {
                return Err(ServiceError::invalid(
                    "taskType",
                    "cannot be `amend`; use /api/tasks/{id}/amend",
                ));
            }
        })
    }
}

pub fn selection(findings: Option<&[String]>) -> Result<Selection, ServiceError> {
    let words = findings.unwrap_or_default().join(" ");
    Selection::parse(&words)
        .map_err(|_| ServiceError::invalid("findings", "must hold ids of findings, or a severity"))
}

pub fn started(Started { task, is_new }: Started) -> Response {
    (if is_new { StatusCode::CREATED } else { StatusCode::OK }, versioned(task)).into_response()
}

/// Start a task, or join the one that is doing this already
#[utoipa::path(post, path = "/api/tasks", operation_id = "createTask", request_body = NewTask, responses(
    (status = 201, description = "The new task.", body = Versioned<TaskView>),
    (status = 200, description = "The task that is queued or running already.", body = Versioned<TaskView>),
))]
pub async fn create(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Body(task): Body<NewTask>,
) -> Result<Response, HttpError> {
    if !(1..=i32::MAX.into()).contains(&task.item_number.0) {
        return Err(ServiceError::invalid("itemNumber", "must be a pull request's number").into());
    }
    let hold = task.post == Some(false);
    Ok(started(
        app.service.start(&viewer, task.repository()?, task.item_number, task.command()?, hold).await?,
    ))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Search {
    repo_id: Option<i64>,
    /// `owner/name`.
    repo: Option<String>,
    item_number: Option<i64>,
    task_type: Option<TaskType>,
    state: Option<TaskState>,
    /// Such as `blocked`.
    outcome: Option<String>,
    /// The `next` of the page before.
    before: Option<i64>,
    /// 30 if absent.
    #[param(minimum = 1, maximum = 100)]
    limit: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct TaskPage {
    tasks: Vec<TaskView>,
    /// Give it as `before` for the next page. Null on the last one.
    next: Option<TaskId>,
}

/// List tasks, newest first
#[utoipa::path(get, path = "/api/tasks", operation_id = "listTasks", params(Search), responses(
    (status = 200, description = "A page of tasks.", body = Versioned<TaskPage>),
))]
pub async fn list(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Query(search): Query<Search>,
) -> ApiResult<TaskPage> {
    let limit = Some(search.limit.unwrap_or(DEFAULT_PAGE)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    let limit =
        limit.ok_or_else(|| ServiceError::invalid("limit", &format!("must be from 1 to {MAX_PAGE}")))?;
    let repository = match &search.repo {
        Some(_) if search.repo_id.is_some() => return Err(repo_given_twice().into()),
        Some(name) => Some(app.service.repository(&viewer, RepoRef::Name(name)).await?.id),
        None => search.repo_id.map(RepoId),
    };
    let filter = Filter {
        repository,
        pull: search.item_number.map(PullNumber),
        task_type: search.task_type,
        state: search.state,
        outcome: search.outcome,
        before: search.before.map(TaskId),
        ..Filter::default()
    };
    let mut tasks = app.store.tasks(&viewer.visibility(), &filter, limit + 1).await?;
    let has_more = tasks.len() > limit as usize;
    tasks.truncate(limit as usize);
    versioned(TaskPage { next: tasks.last().map(|task| task.id).filter(|_| has_more), tasks })
}

/// Read a task
#[utoipa::path(get, path = "/api/tasks/{id}", operation_id = "readTask", params(("id" = i64, Path)), responses(
    (status = 200, description = "The task.", body = Versioned<TaskView>),
))]
pub async fn read(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
) -> ApiResult<TaskView> {
    versioned(app.service.task(&viewer, id).await?)
}

/// Stop a task that is queued or running
#[utoipa::path(post, path = "/api/tasks/{id}/cancel", operation_id = "cancelTask", params(("id" = i64, Path)), responses(
    (status = 200, description = "The cancelled task.", body = Versioned<TaskView>),
))]
pub async fn cancel(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
) -> ApiResult<TaskView> {
    versioned(app.service.cancel(&viewer, id).await?)
}

/// Do a finished task's work again, for the same head
#[utoipa::path(post, path = "/api/tasks/{id}/retry", operation_id = "retryTask", params(("id" = i64, Path)), responses(
    (status = 201, description = "The new task.", body = Versioned<TaskView>),
    (status = 200, description = "The task that is queued or running already.", body = Versioned<TaskView>),
))]
pub async fn retry(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
) -> Result<Response, HttpError> {
    Ok(started(app.service.retry(&viewer, id, Scope::Changes).await?))
}

#[derive(Serialize, ToSchema)]
pub struct Repository {
    id: RepoId,
    /// `owner/name`.
    name: String,
}

#[derive(Serialize, ToSchema)]
pub struct Repositories {
    repositories: Vec<Repository>,
}

/// List the repositories that the App is installed on
#[utoipa::path(get, path = "/api/repositories", operation_id = "listRepositories", responses(
    (status = 200, description = "All of them, by name.", body = Versioned<Repositories>),
))]
pub async fn repositories(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
) -> ApiResult<Repositories> {
    let all = app.store.read().repositories(&viewer.visibility()).await?;
    versioned(Repositories {
        repositories: all.iter().map(|it| Repository { id: it.id, name: it.name.to_string() }).collect(),
    })
}
