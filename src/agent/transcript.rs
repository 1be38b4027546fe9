//! Records one conversation as it goes, for people to read later.

use super::{AgentStore, Assignment};
use crate::domain::Usage;
use crate::domain::transcript::{ConversationKey, Step, StepKind};
use crate::llm::{Reply, Stop};

pub struct Recorder<'a> {
    store: &'a dyn AgentStore,
    key: ConversationKey,
}

impl<'a> Recorder<'a> {
    pub fn new(store: &'a dyn AgentStore, assignment: &Assignment, model: &str) -> Self {
        let key =
            ConversationKey { id: rand::random(), agent: assignment.label.clone(), model: model.to_owned() };
        Self { store, key }
    }

    pub fn add_opening(&self, system: &str, assignment: &Assignment) {
        self.add(StepKind::System, system);
        self.add(StepKind::Briefing, &assignment.briefing);
        self.add(StepKind::Briefing, &assignment.shared_notes);
        self.add(StepKind::Prompt, &assignment.text);
    }

    /// Empty text is left out.
    pub fn add(&self, kind: StepKind, text: &str) {
        if !text.is_empty() {
            self.store.record(&self.key, Step { kind, tool: None, text: text.to_owned(), usage: None });
        }
    }

    pub fn add_tool(&self, kind: StepKind, tool: &str, text: String) {
        self.store.record(&self.key, Step { kind, tool: Some(tool.to_owned()), text, usage: None });
    }

    /// `usage` is absent if an earlier attempt paid for it.
    pub fn add_prose(&self, text: String, usage: Option<Usage>) {
        self.store.record(&self.key, Step { kind: StepKind::Reply, tool: None, text, usage });
    }

    pub fn add_reply(&self, reply: &Reply, usage: Option<Usage>) {
        self.add_prose(reply.prose(), usage);
        let Stop::Finished(calls) = &reply.stop else {
            return self.add(StepKind::Note, "This reply was empty, cut off or refused, and was not used.");
        };
        for call in calls {
            let arguments =
                call.arguments().map_or_else(|| "Not valid JSON.".to_owned(), |json| format!("{json:#}"));
            self.add_tool(StepKind::ToolCall, call.name(), arguments);
        }
    }
}
