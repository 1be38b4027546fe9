//! A task's agents over time, from its stored events. The page asks for it again while the task is busy.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;

use super::format::duration;
use super::layout::{Layout, Page, PageError};
use super::session::Session;
use crate::domain::task_view::TaskView;
use crate::domain::text::count;
use crate::domain::{Event, LoggedEvent, TaskId};
use crate::http::AppState;
use crate::http::api::Id;
use crate::render;

const MAX_EVENTS: u32 = 30_000;
/// Statuses that are not steps.
const IDLE_STATUSES: [&str; 2] = ["thinking", "waiting"];

#[derive(Template)]
#[template(path = "timeline.html")]
pub struct Timeline {
    task: TaskId,
    /// The task's state, and whether its review is being amended, posted or updated. The page reloads when it changes.
    pub phase: String,
    pub is_busy: bool,
    pub has_transcript: bool,
    summary: String,
    pub lanes: Vec<Lane>,
}

pub struct Lane {
    label: String,
    /// `running`, `done`, `failed` or `stopped`.
    state: &'static str,
    /// What it is doing, or why it failed.
    status: String,
    /// What it has read and edited.
    steps: Vec<String>,
    from: i64,
    to: Option<i64>,
    /// Percentages of the timeline's width.
    left: f64,
    width: f64,
    duration: String,
}

impl Timeline {
    pub(super) async fn of(app: &AppState, task: &TaskView) -> Result<Self, PageError> {
        let has_work = app.store.read().has_work_under_way(task.id).await?;
        let events = app.store.events(task.id, 0, MAX_EVENTS).await?;
        let (start, last) = (events.first().map_or(0, |it| it.1.at), events.last().map_or(0, |it| it.1.at));
        let end = if task.state.is_active() { chrono::Utc::now().timestamp_millis() } else { last };
        let waiting = task.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let summary = if task.state.is_active() && events.is_empty() {
            format!("It is {}{waiting}.", task.state)
        } else {
            String::new()
        };
        let mut timeline = Self {
            task: task.id,
            phase: format!("{} {has_work}", task.state),
            is_busy: task.state.is_active() || has_work,
            has_transcript: app.store.has_transcript(task.id).await?,
            summary,
            lanes: Vec::new(),
        };
        events.into_iter().for_each(|(_, logged)| timeline.apply(logged));
        for lane in &mut timeline.lanes {
            if lane.state == "running" && !task.state.is_active() {
                (lane.state, lane.status) = ("stopped", "stopped".to_owned());
            }
            let (length, whole) = (lane.to.unwrap_or(end) - lane.from, (end - start).max(1) as f64);
            lane.width = (length as f64 / whole * 100.0).clamp(1.0, 100.0);
            lane.left = ((lane.from - start) as f64 / whole * 100.0).clamp(0.0, 100.0 - lane.width);
            lane.duration = duration(length as f64 / 1e3);
        }
        Ok(timeline)
    }

    fn apply(&mut self, LoggedEvent { at, event }: LoggedEvent) {
        match event {
            Event::Planned { strategy, items } => {
                self.summary = format!("{} to review {}.", count(items, "item"), render::strategy(strategy))
            }
            Event::Started { label } => {
                // One that is still running under this label was an earlier attempt's.
                self.end(&label, at, "stopped", "stopped".to_owned());
                let (status, steps, duration) = Default::default();
                self.lanes.push(Lane {
                    label,
                    state: "running",
                    status,
                    steps,
                    from: at,
                    to: None,
                    left: 0.0,
                    width: 0.0,
                    duration,
                });
            }
            Event::Working { label, activity } => {
                let Some(lane) = self.running(&label) else { return };
                let is_idle = IDLE_STATUSES.iter().any(|status| activity.starts_with(status));
                lane.status = match lane.steps.last() {
                    Some(step) if is_idle => format!("{activity}, after {step}"),
                    _ => activity.clone(),
                };
                lane.steps.extend((!is_idle).then_some(activity));
            }
            Event::Finished { label } => self.end(&label, at, "done", String::new()),
            Event::Failed { label, reason } => self.end(&label, at, "failed", reason),
        }
    }

    fn end(&mut self, label: &str, at: i64, state: &'static str, status: String) {
        if let Some(lane) = self.running(label) {
            (lane.to, lane.state, lane.status) = (Some(at), state, status);
        }
    }

    fn running(&mut self, label: &str) -> Option<&mut Lane> {
        self.lanes.iter_mut().rfind(|lane| lane.to.is_none() && lane.label == label)
    }
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, Id(id): Id) -> Page {
    let task = app.service.task(&session.viewer, id).await?;
    Layout::signed_out("").respond(&Timeline::of(&app, &task).await?)
}
