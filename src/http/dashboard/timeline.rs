//! A run's agents over time, from its stored events. The page asks for it again whenever there is news.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;

use super::frame::{Frame, Page, Problem};
use super::visit::Visit;
use super::words::span;
use crate::domain::task_view::TaskView;
use crate::domain::text::count;
use crate::domain::{Event, LoggedEvent};
use crate::http::Shared;
use crate::http::api::Id;

const MAX_EVENTS: u32 = 30_000;
/// What an agent says between its steps.
const PAUSES: [&str; 2] = ["thinking", "waiting"];

#[derive(Template)]
#[template(path = "timeline.html")]
pub struct Timeline {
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
    /// In hundredths of the whole.
    left: f64,
    width: f64,
    took: String,
}

impl Timeline {
    pub(super) async fn of(shared: &Shared, run: &TaskView) -> Result<Self, Problem> {
        let events = shared.store.events(run.id, 0, MAX_EVENTS).await?;
        let (start, last) = (events.first().map_or(0, |it| it.1.at), events.last().map_or(0, |it| it.1.at));
        let end = if run.state.is_active() { chrono::Utc::now().timestamp_millis() } else { last };
        let waiting = run.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let summary = if run.state.is_active() && events.is_empty() {
            format!("It is {}{waiting}.", run.state)
        } else {
            String::new()
        };
        let mut timeline = Self { summary, lanes: Vec::new() };
        events.into_iter().for_each(|(_, logged)| timeline.take(logged));
        for lane in &mut timeline.lanes {
            if lane.state == "running" && !run.state.is_active() {
                (lane.state, lane.status) = ("stopped", "stopped".to_owned());
            }
            let (length, whole) = (lane.to.unwrap_or(end) - lane.from, (end - start).max(1) as f64);
            lane.width = (length as f64 / whole * 100.0).clamp(1.0, 100.0);
            lane.left = ((lane.from - start) as f64 / whole * 100.0).clamp(0.0, 100.0 - lane.width);
            lane.took = span(length as f64 / 1e3);
        }
        Ok(timeline)
    }

    fn take(&mut self, LoggedEvent { at, event }: LoggedEvent) {
        match event {
            Event::Planned { strategy, items } => {
                self.summary = format!("{}, by the {strategy} strategy.", count(items, "item"))
            }
            Event::Started { label } => {
                // One that is still running under this label was an earlier attempt's.
                self.end(&label, at, "stopped", "stopped".to_owned());
                let (status, steps, took) = Default::default();
                self.lanes.push(Lane {
                    label,
                    state: "running",
                    status,
                    steps,
                    from: at,
                    to: None,
                    left: 0.0,
                    width: 0.0,
                    took,
                });
            }
            Event::Working { label, activity } => {
                let Some(lane) = self.running(&label) else { return };
                let is_pause = PAUSES.iter().any(|pause| activity.starts_with(pause));
                lane.status = match lane.steps.last() {
                    Some(step) if is_pause => format!("{activity}, after {step}"),
                    _ => activity.clone(),
                };
                lane.steps.extend((!is_pause).then_some(activity));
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

pub async fn show(State(shared): State<Arc<Shared>>, visit: Visit, Id(id): Id) -> Page {
    let run = shared.service.task(&visit.viewer, id).await?;
    Frame::bare("").respond(&Timeline::of(&shared, &run).await?)
}
