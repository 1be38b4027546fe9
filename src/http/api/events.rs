//! A task's progress as server-sent events. They are read from the database, so any process can run the task.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use utoipa::ToSchema;

use super::input::Id;
use crate::domain::TaskId;
use crate::domain::task_view::TaskState;
use crate::http::credentials::Caller;
use crate::http::{AppState, HttpError};
use crate::service::ServiceError;

const POLL: Duration = Duration::from_millis(250);
const BATCH: u32 = 500;

/// One server-sent event.
#[derive(ToSchema)]
pub struct Message {
    id: Option<String>,
    /// JSON.
    data: String,
}

impl Message {
    fn new(id: Option<i64>, data: serde_json::Value) -> Self {
        Self { id: id.map(|id| id.to_string()), data: data.to_string() }
    }

    fn into_event(self) -> Result<Event, Infallible> {
        Ok(self.id.into_iter().fold(Event::default().data(self.data), Event::id))
    }
}

/// Follow a task until it ends
///
/// Each event's data is JSON with a `type`. `planned`, `started`, `working`, `finished` and `failed` describe the agents,
/// and are replayed from the start or from after `Last-Event-ID`. `state` says that the task is queued or running.
/// `end` is the last, and holds the `task`.
#[utoipa::path(get, path = "/api/tasks/{id}/events", operation_id = "followTask",
    params(("id" = i64, Path), ("Last-Event-ID" = Option<i64>, Header, nullable = false)),
    responses(
        (status = 200, description = "The stream.", body = Message, content_type = "text/event-stream"),
        (status = 204, description = "`Last-Event-ID` is that of the end."),
    ),
)]
pub async fn stream(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
    headers: HeaderMap,
) -> Result<Response, HttpError> {
    let task = app.service.task(&viewer, id).await?;
    let seen =
        headers.get("last-event-id").map_or(Some(0), |id| id.to_str().ok()?.trim().parse::<u32>().ok());
    let seen =
        seen.ok_or_else(|| ServiceError::invalid("Last-Event-ID", "must be the id of an event"))?.into();
    // This is what tells a browser not to connect again.
    if !task.state.is_active() && seen > app.store.last_event(id).await? {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let busy =
        |_| HttpError::new(StatusCode::TOO_MANY_REQUESTS, "too many streams are open; try again later");
    let place = app.streams.clone().try_acquire_owned().map_err(busy)?;
    let stop = app.stop.clone().cancelled_owned();
    let reader = EventReader { app, task: id, seen, state: None, _permit: place };
    let batches = stream::unfold(Some(reader), async |reader| reader?.next().await);
    let events = batches.flat_map(stream::iter).map(Message::into_event).take_until(stop);
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

struct EventReader {
    app: Arc<AppState>,
    task: TaskId,
    seen: i64,
    state: Option<TaskState>,
    _permit: OwnedSemaphorePermit,
}

impl EventReader {
    /// Some events, and itself unless they are the last. Nothing if the database fails: the client then resumes.
    async fn next(mut self) -> Option<(Vec<Message>, Option<Self>)> {
        loop {
            // The state is read first, so that no event can come between the last one read and the end.
            let task = self.app.store.task(self.task).await.ok()??;
            let logged = self.app.store.events(self.task, self.seen, BATCH).await.ok()?;
            let mut events = Vec::new();
            if task.state.is_active() && self.state.replace(task.state) != Some(task.state) {
                events.push(Message::new(None, json!({ "type": "state", "state": task.state })));
            }
            for (number, logged) in logged {
                events.push(Message::new(Some(number), json!(logged)));
                self.seen = number;
            }
            if !events.is_empty() {
                return Some((events, Some(self)));
            }
            if !task.state.is_active() {
                return Some((
                    vec![Message::new(Some(self.seen + 1), json!({ "type": "end", "task": task }))],
                    None,
                ));
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
