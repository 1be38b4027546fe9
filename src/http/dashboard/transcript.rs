//! A run's conversations: the list of its agents, and what one of them was asked, read and answered.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::format;
use super::layout::{Layout, Page};
use super::session::{Fields, Session};
use crate::domain::task_view::TaskView;
use crate::domain::text::{count, one_line, shorten};
use crate::domain::transcript::{Conversation, Step, StepKind};
use crate::http::AppState;
use crate::http::api::Id;

#[derive(Template)]
#[template(path = "transcript.html")]
struct TranscriptPage<'a> {
    layout: &'a Layout,
    task: TaskView,
    all: Vec<Conversation>,
    agent: &'a str,
    /// That agent's, with their steps.
    shown: Vec<Conversation>,
    retention_days: u32,
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, Id(id): Id, uri: Uri) -> Page {
    let task = app.service.task(&session.viewer, id).await?;
    let all = app.store.conversation_list(id).await?;
    let query = Fields::from_query(&uri);
    let agent =
        query.find("agent").or(all.first().map(|first| first.agent.as_str())).unwrap_or_default().to_owned();
    let shown = app.store.conversations(id, Some(&agent)).await?;
    let layout = session.layout("/runs", format!("Conversations · {} #{}", task.repo, task.item_number));
    let retention_days = app.settings.retention.transcripts_days;
    layout.respond(&TranscriptPage { layout: &layout, task, all, agent: &agent, shown, retention_days })
}

impl Step {
    fn heading(&self) -> String {
        let tool = self.tool.as_deref().unwrap_or_default();
        match self.kind {
            StepKind::System => "System prompt".to_owned(),
            StepKind::Briefing => "Briefing, shared with other agents".to_owned(),
            StepKind::Prompt => "It was asked".to_owned(),
            StepKind::ToolCall if self.is_answer() => format!("It answered, with {tool}"),
            StepKind::ToolCall => format!("It called {tool}"),
            StepKind::ToolResult => format!("{tool} returned"),
            StepKind::Reply | StepKind::Note => String::new(),
        }
    }

    fn is_answer(&self) -> bool {
        self.kind == StepKind::ToolCall && self.tool.as_ref().is_some_and(|tool| tool.starts_with("submit_"))
    }

    /// Shown while it is folded.
    fn preview(&self) -> String {
        match self.kind {
            StepKind::ToolCall => shorten(&one_line(&shorten(&self.text, 400)), 120),
            _ => count(self.text.lines().count(), "line"),
        }
    }
}
