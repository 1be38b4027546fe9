//! The conversations of a task's agents.

use std::sync::Arc;

use axum::extract::State;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::input::{Id, Query};
use super::{ApiResult, Versioned, versioned};
use crate::domain::transcript::Conversation;
use crate::http::AppState;
use crate::http::credentials::Caller;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AgentFilter {
    /// Only this agent's conversations.
    agent: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Transcript {
    /// In the order in which they began. Empty if no model was called, or after `retention.transcripts_days`.
    conversations: Vec<Conversation>,
}

/// Read what each agent was asked, what it read and what it answered
#[utoipa::path(get, path = "/api/tasks/{id}/transcript", operation_id = "readTranscript",
    params(("id" = i64, Path), AgentFilter),
    responses((status = 200, description = "The conversations so far.", body = Versioned<Transcript>)),
)]
pub async fn read(
    State(app): State<Arc<AppState>>,
    Caller(viewer): Caller,
    Id(id): Id,
    Query(filter): Query<AgentFilter>,
) -> ApiResult<Transcript> {
    let task = app.service.task(&viewer, id).await?;
    versioned(Transcript { conversations: app.store.conversations(task.id, filter.agent.as_deref()).await? })
}
