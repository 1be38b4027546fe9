//! What a runner is given: the setup of a job, and each assignment in it.

use std::sync::Arc;

use super::{AgentStore, Answer, AnswerTool, Deadline, Repository};
use crate::config::Policy;
use crate::domain::{Ceilings, Progress, Spender, Stage};
use crate::git::Scratch;
use crate::llm::Models;

pub struct Setup {
    pub models: Models,
    pub store: Arc<dyn AgentStore>,
    pub ceilings: Ceilings,
    pub deadline: Deadline,
    pub progress: Progress,
    /// Without one, a model gets only the answer tools.
    pub repository: Option<Repository>,
    pub scratch: Scratch,
    pub system: String,
    /// The answer tools of all roles.
    pub answers: Vec<AnswerTool>,
}

impl Setup {
    /// For a role that cannot read the repository: its only tool submits the answer.
    pub fn without_repository<T: Answer>(
        system: &str,
        policy: &Policy,
        models: Models,
        store: Arc<dyn AgentStore>,
        progress: Progress,
    ) -> Self {
        Self {
            models,
            store,
            ceilings: policy.ceilings,
            deadline: Deadline::after(policy.deadline),
            progress,
            repository: None,
            scratch: Scratch::default(),
            system: system.to_owned(),
            answers: vec![AnswerTool::of::<T>()],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub stage: Stage,
    /// Names it in progress events.
    pub label: String,
    /// The checkpoint key of its answer.
    pub key: String,
    /// The part that it shares with other assignments, and that the provider caches.
    pub briefing: Arc<str>,
    /// What an earlier stage passes to several assignments alike. It follows the briefing, and extends their shared
    /// prefix.
    pub shared_notes: String,
    /// Opens with `Role: NAME`.
    pub text: String,
}

impl Assignment {
    pub fn size(&self) -> usize {
        self.briefing.len() + self.shared_notes.len() + self.text.len()
    }

    pub(super) fn spender(&self, model: &str) -> Spender {
        let role =
            self.text.lines().next().and_then(|line| line.strip_prefix("Role: ")).unwrap_or(&self.label);
        Spender { stage: self.stage, model: model.to_owned(), role: role.to_owned() }
    }
}

/// What the model is told before its next answer.
#[derive(Clone, Copy)]
pub(super) enum Instruction<'a> {
    /// Only its assignment.
    Start,
    /// What is wrong with its last answer.
    Objection(&'a str),
    /// More work, after its last answer was accepted.
    FollowUp(&'a str),
}
