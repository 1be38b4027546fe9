//! Runs a review's assignments, each at most once, within the review's budget and deadline.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::answer::all_tools;
use super::budget::Budget;
use super::caller::Caller;
use super::coder::Session;
use super::dialogue::Dialogue;
use super::tally::Tally;
use super::{Answer, AnswerTool, Failure, Interrupted, Journal, Repository, Talk, window};
use crate::config::Policy;
use crate::domain::{Ceilings, Event, Progress, RoleUsage, Stage, StageUsage, Usage};
use crate::git::Scratch;
use crate::llm::{Access, Conversation, Models, Tool};

pub struct Setup {
    pub models: Models,
    pub journal: Arc<dyn Journal>,
    pub ceilings: Ceilings,
    pub deadline: Instant,
    pub progress: Progress,
    /// Without one, a model gets no tool but those for its answer.
    pub repository: Option<Repository>,
    pub scratch: Scratch,
    pub system: String,
    /// The answer tools of all roles.
    pub answers: Vec<AnswerTool>,
}

impl Setup {
    /// For a role that gets all it needs in its briefing, and no tool but that for its answer.
    pub fn plain<T: Answer>(
        system: &str,
        policy: &Policy,
        models: Models,
        journal: Arc<dyn Journal>,
        progress: Progress,
    ) -> Self {
        Self {
            models,
            journal,
            ceilings: policy.ceilings,
            deadline: Instant::now() + policy.deadline,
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
    /// Names its answer in the journal.
    pub key: String,
    /// The part that it shares with other assignments, and that the provider caches.
    pub briefing: Arc<str>,
    /// What an earlier stage passes to several assignments alike. It follows the briefing, and extends their shared prefix.
    pub handover: String,
    /// Opens with `Role: NAME`.
    pub text: String,
}

impl Assignment {
    pub fn size(&self) -> usize {
        self.briefing.len() + self.handover.len() + self.text.len()
    }

    fn role(&self) -> &str {
        self.text.lines().next().and_then(|line| line.strip_prefix("Role: ")).unwrap_or(&self.label)
    }
}

pub struct Runner {
    setup: Setup,
    tools: Vec<Tool>,
    budget: Budget,
    tally: Tally,
}

/// A finished assignment, as the journal keeps it.
#[derive(Serialize, Deserialize)]
struct Step<T> {
    answers: Vec<T>,
    usage: Usage,
}

impl Runner {
    pub fn new(setup: Setup) -> Self {
        let budget = Budget::new(Arc::clone(&setup.journal), setup.ceilings);
        Self {
            tools: all_tools(setup.repository.as_ref(), &setup.answers),
            budget,
            tally: Tally::default(),
            setup,
        }
    }

    /// The bytes that a briefing and an assignment of this stage may take together.
    pub fn room(&self, stage: Stage) -> usize {
        window::room_with(self.setup.models.for_stage(stage).spec(), &self.setup.system, &self.tools)
    }

    /// Includes failed calls, and what recalled assignments used when they ran.
    pub fn usage(&self) -> Vec<StageUsage> {
        self.tally.stages()
    }

    pub fn roles(&self) -> Vec<RoleUsage> {
        self.tally.roles()
    }

    /// Returns every valid answer in order, so that nothing said in the first is lost.
    ///
    /// `check` may object to the first one. The model then gets the objection and gives a second, which is
    /// returned whatever it holds.
    pub async fn run<T: Answer, F: Future<Output = Option<String>> + Send>(
        &self,
        assignment: Assignment,
        check: impl FnOnce(T) -> F + Send,
    ) -> Result<Vec<T>, Failure> {
        let label = assignment.label.clone();
        (self.setup.progress)(Event::Started { label: label.clone() });
        let result = self.recall_or_ask(&assignment, check).await;
        (self.setup.progress)(Event::ended(label, result.as_ref().err()));
        result
    }

    /// A conversation that its caller carries on. It is not recorded, since its edits are not in its answers.
    pub fn open(&self, assignment: &Assignment) -> Talk<'_> {
        let Setup { models, deadline, progress, repository, system, .. } = &self.setup;
        let model = models.for_stage(assignment.stage);
        let caller = Caller {
            model,
            budget: &self.budget,
            deadline: *deadline,
            progress,
            label: assignment.label.clone(),
            meter: self.tally.open(assignment.stage, assignment.role(), &model.spec().model),
        };
        match model.access() {
            Access::Program(program) => Talk::Coder(Session::new(caller, program, &self.setup, assignment)),
            Access::Direct(direct) => {
                let Assignment { briefing, handover, text, .. } = assignment;
                let conversation = Conversation::new(&self.tools, system, briefing, &[handover, text]);
                Talk::Direct(Dialogue::new(caller, direct, repository.as_ref(), &self.tools, conversation))
            }
        }
    }

    async fn recall_or_ask<T: Answer, F: Future<Output = Option<String>> + Send>(
        &self,
        assignment: &Assignment,
        check: impl FnOnce(T) -> F + Send,
    ) -> Result<Vec<T>, Failure> {
        let Setup { models, journal, .. } = &self.setup;
        // A step that another version recorded in another shape is simply done again.
        let recalled = journal.recall(&assignment.key).await?;
        if let Some(step) = recalled.and_then(|json| serde_json::from_str::<Step<T>>(&json).ok()) {
            let model = &models.for_stage(assignment.stage).spec().model;
            self.tally.open(assignment.stage, assignment.role(), model).recall(step.usage);
            return Ok(step.answers);
        }
        let mut talk = self.open(assignment);
        let step = Step { answers: talk.conclude(check).await?, usage: talk.usage() };
        let json = serde_json::to_string(&step).map_err(|error| Interrupted(error.to_string()))?;
        journal.record(&assignment.key, json).await?;
        Ok(step.answers)
    }
}
