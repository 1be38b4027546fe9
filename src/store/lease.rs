//! The right to work on a task and to write for it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::task::TaskTracker;

use super::error::Error;
use crate::domain::job::{Job, JobKind};
use crate::domain::text::digest;
use crate::domain::transcript::{ConversationKey, Step, StepKind};
use crate::domain::{Event, LoggedEvent, Task};

/// Past this many events in one attempt, only the start and end of each assignment are logged.
const MAX_DETAILED_EVENTS: usize = 10_000;
/// Past this much distinct text in one attempt, a transcript leaves out briefings and what tools returned.
const MAX_TRANSCRIPT_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Lease {
    pub task: Task,
    pub(super) epoch: i64,
    pub(super) payload: Option<String>,
    pub(super) events: Arc<EventBuffer>,
    /// Background writes about model calls that were cut off.
    pub(super) usage_writes: TaskTracker,
}

/// Progress events and transcripts wait here and are stored with the task's next write, so they cost few commits of their own.
#[derive(Debug, Default)]
pub struct EventBuffer {
    state: Mutex<Buffered>,
    filled: Notify,
}

#[derive(Debug, Default)]
pub struct Buffered {
    pub events: Vec<LoggedEvent>,
    pub steps: Vec<BufferedStep>,
    total: usize,
    digests: HashSet<String>,
    transcript_bytes: usize,
}

#[derive(Debug)]
pub struct BufferedStep {
    pub conversation: ConversationKey,
    pub step: Step,
    /// Of the step's text.
    pub digest: String,
}

impl EventBuffer {
    pub fn lock(&self) -> MutexGuard<'_, Buffered> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    /// Decoded only now, so that an unreadable payload fails its task and does not block the queue.
    pub fn job(&self) -> Result<Job, Error> {
        decode_job(self.task.kind, self.payload.as_deref())
    }

    /// No attempt at the task came before this one, not even a postponed one.
    pub fn is_first_attempt(&self) -> bool {
        self.epoch == 1
    }

    pub fn log(&self, event: Event) {
        let mut buffered = self.events.lock();
        if buffered.total < MAX_DETAILED_EVENTS || !matches!(event, Event::Working { .. }) {
            buffered.events.push(LoggedEvent { at: chrono::Utc::now().timestamp_millis(), event });
            buffered.total += 1;
            self.events.filled.notify_one();
        }
    }

    /// Adds a step to the task's transcript, if the task has a page to show it on.
    pub fn record(&self, conversation: &ConversationKey, mut step: Step) {
        if !self.task.kind.rules().is_listed {
            return;
        }
        let mut text_digest = digest([&step.text]);
        let mut buffered = self.events.lock();
        if !buffered.digests.contains(&text_digest) {
            let is_bulky = matches!(step.kind, StepKind::Briefing | StepKind::ToolResult);
            if is_bulky && buffered.transcript_bytes + step.text.len() > MAX_TRANSCRIPT_BYTES {
                step.text =
                    format!("[Left out, since a transcript holds {} MiB.]", MAX_TRANSCRIPT_BYTES >> 20);
                text_digest = digest([&step.text]);
            }
            buffered.transcript_bytes += step.text.len();
            buffered.digests.insert(text_digest.clone());
        }
        buffered.steps.push(BufferedStep { conversation: conversation.clone(), step, digest: text_digest });
    }

    /// Returns when an event has been logged since it last returned.
    pub async fn wait_for_event(&self) {
        self.events.filled.notified().await;
    }

    /// Waits for the background writes, so that a report has the same figures as its task.
    pub async fn flush_usage(&self) {
        // Closing lets the wait end, and does not keep later writes out.
        self.usage_writes.close();
        self.usage_writes.wait().await;
    }
}

pub fn decode_job(kind: JobKind, payload: Option<&str>) -> Result<Job, Error> {
    let payload: Value = serde_json::from_str(payload.unwrap_or("null"))?;
    Ok(serde_json::from_value(json!({"kind": kind.to_string(), "payload": payload}))?)
}
