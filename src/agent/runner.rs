//! Runs a review's assignments, each at most once, within the review's budget and deadline.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::answer::all_tools;
use super::budget::Budget;
use super::caller::Caller;
use super::checkpoints::TurnCheckpoints;
use super::cli::CliSession;
use super::deadline::Timer;
use super::fallback::{Fallback, Fallbacks};
use super::session::AgentSession;
use super::tool_loop::ToolLoop;
use super::transcript::Recorder;
use super::turns::TurnRunner;
use super::usage::UsageTracker;
use super::{Answer, Assignment, Failure, Interrupted, Setup, context_window, tools};
use crate::domain::text::digest;
use crate::domain::transcript::StepKind;
use crate::domain::{Event, RoleUsage, Stage, StageUsage, Usage};
use crate::llm::{Backend, Conversation, Model, Tool, estimate_tokens};

pub struct Runner {
    setup: Setup,
    tools: Vec<Tool>,
    budget: Budget,
    tracker: UsageTracker,
    queued_at: SystemTime,
    is_out_of_time: AtomicBool,
    fallbacks: Fallbacks,
    notices: Mutex<BTreeSet<String>>,
}

/// A finished assignment, as it is saved in a checkpoint.
#[derive(Serialize, Deserialize)]
struct SavedAnswers<T> {
    answers: Vec<T>,
    usage: Usage,
    /// Present if the stage's own model did not answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fallback: Option<Fallback>,
}

impl Runner {
    pub fn new(setup: Setup) -> Self {
        let repository_tools = setup
            .repository
            .as_ref()
            .map(|it| tools::definitions(it.draft.is_some(), it.libraries.is_some()));
        Self {
            tools: all_tools(repository_tools.unwrap_or_default(), &setup.answers),
            budget: Budget::new(Arc::clone(&setup.store), setup.ceilings),
            tracker: UsageTracker::default(),
            queued_at: setup.models.job_queued_at.unwrap_or_else(SystemTime::now),
            is_out_of_time: AtomicBool::new(false),
            fallbacks: Fallbacks::default(),
            notices: Mutex::default(),
            setup,
        }
    }

    /// The bytes that a briefing and an assignment of this stage may take together.
    pub fn max_prompt_bytes(&self, stage: Stage) -> usize {
        let Setup { models, system, .. } = &self.setup;
        context_window::max_prompt_bytes_with(models.for_stage(stage).spec(), system, &self.tools)
    }

    /// Includes failed calls, and the original usage of assignments that were loaded from checkpoints.
    pub fn usage(&self) -> Vec<StageUsage> {
        self.tracker.stages()
    }

    pub fn roles(&self) -> Vec<RoleUsage> {
        self.tracker.roles()
    }

    /// A sentence for each reason why a fallback model answered, or a follow-up question went unanswered.
    pub fn notices(&self) -> BTreeSet<String> {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn add_notice(&self, notice: String) {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner).insert(notice);
    }

    /// Returns every valid answer in order, so that nothing said in the first is lost.
    ///
    /// `check` may object to the first one. The model then gets the objection and gives a second, which is
    /// returned whatever it holds.
    pub async fn run<T: Answer, F: Future<Output = Option<String>> + Send>(
        &self,
        assignment: Assignment,
        check: impl Fn(T) -> F + Send + Sync,
    ) -> Result<Vec<T>, Failure> {
        let label = assignment.label.clone();
        (self.setup.progress)(Event::Started { label: label.clone() });
        let result = self.load_or_ask(&assignment, check).await;
        (self.setup.progress)(Event::ended(label, result.as_ref().err()));
        result
    }

    /// Starts a conversation that the caller drives. Only its turns are saved, since its edits are not in its answers.
    pub fn open(&self, assignment: &Assignment) -> AgentSession<'_> {
        self.open_with(self.setup.models.for_stage(assignment.stage), assignment)
    }

    fn open_with<'a>(&'a self, model: &'a Model, assignment: &Assignment) -> AgentSession<'a> {
        let Setup { models, deadline, progress, repository, system, .. } = &self.setup;
        let caller = Caller {
            model,
            budget: &self.budget,
            timer: Arc::new(Timer::new(deadline)),
            is_out_of_time: &self.is_out_of_time,
            queued_at: self.queued_at,
            progress,
            label: assignment.label.clone(),
            meter: self.tracker.open(assignment.spender(&model.spec().model)),
            transcript: Recorder::new(&*self.setup.store, assignment, &model.spec().model),
        };
        caller.transcript.add_opening(system, assignment);
        let api = match &model.backend {
            Backend::Api(api) => api,
            Backend::Cli(backend) => {
                return AgentSession::Cli(CliSession::new(caller, backend, &self.setup, assignment).into());
            }
        };
        let Assignment { briefing, shared_notes, text, .. } = assignment;
        let conversation = Conversation::new(&self.tools, system, briefing, &[shared_notes, text]);
        let turns = TurnRunner {
            caller,
            api,
            checkpoints: self.checkpoints(model, assignment),
            effort: models.effort_of(model),
            outage_grace: models.outage_grace,
            shared_prefix: Some(digest([&conversation.cache_key, shared_notes])),
            cached_tokens: conversation.tokens().saturating_sub(estimate_tokens(text)),
        };
        AgentSession::ToolLoop(ToolLoop::new(turns, repository.as_ref(), &self.tools, conversation).into())
    }

    async fn load_or_ask<T: Answer, F: Future<Output = Option<String>> + Send>(
        &self,
        assignment: &Assignment,
        check: impl Fn(T) -> F + Send + Sync,
    ) -> Result<Vec<T>, Failure> {
        let Setup { models, store, .. } = &self.setup;
        let model = models.for_stage(assignment.stage);
        // If another version saved it in a format that no longer parses, the assignment runs again.
        let saved = store.load(&assignment.key).await?;
        let saved = match saved.and_then(|json| serde_json::from_str::<SavedAnswers<T>>(&json).ok()) {
            Some(saved) => {
                let answered = saved.fallback.as_ref().map_or(&model.spec().model, |it| &it.answered);
                self.tracker.open(assignment.spender(answered)).add_restored(saved.usage);
                let transcript = Recorder::new(&**store, assignment, answered);
                transcript.add(StepKind::Prompt, &assignment.text);
                transcript.add(StepKind::Note, "An earlier attempt answered this, so no model was called.");
                for answer in &saved.answers {
                    transcript.add_tool(
                        StepKind::ToolCall,
                        T::TOOL,
                        format!("{:#}", serde_json::json!(answer)),
                    );
                }
                saved
            }
            None => {
                let saved = self.ask_or_fall_back(model, assignment, &check).await?;
                let json = serde_json::to_string(&saved).map_err(|error| Interrupted(error.to_string()))?;
                store.save(&assignment.key, json).await?;
                saved
            }
        };
        if let Some(fallback) = &saved.fallback {
            self.add_notice(fallback.notice());
        }
        Ok(saved.answers)
    }

    async fn ask_or_fall_back<T: Answer, F: Future<Output = Option<String>> + Send>(
        &self,
        model: &Model,
        assignment: &Assignment,
        check: &(impl Fn(T) -> F + Send + Sync),
    ) -> Result<SavedAnswers<T>, Failure> {
        let result = match self.fallbacks.known_outage(model) {
            Some(outage) => Err(outage),
            None => self.ask(model, assignment, check).await,
        };
        let result = match (result, self.setup.models.fallback_of(model)) {
            (Err(failure), Some(other)) if failure.should_fall_back() => {
                self.fallbacks.start(model, other, &failure);
                match self.ask(other, assignment, check).await {
                    Ok(saved) => {
                        Ok(SavedAnswers { fallback: Some(Fallback::new(model, other, &failure)), ..saved })
                    }
                    Err(second) => {
                        self.discard_turns_after(&second, other, assignment).await?;
                        Err(failure.with_fallback_failure(other, second))
                    }
                }
            }
            (result, _) => result,
        };
        if let Some(failure) = result.as_ref().err().cloned() {
            self.discard_turns_after(&failure, model, assignment).await?;
        }
        result
    }

    async fn ask<T: Answer, F: Future<Output = Option<String>> + Send>(
        &self,
        model: &Model,
        assignment: &Assignment,
        check: &(impl Fn(T) -> F + Send + Sync),
    ) -> Result<SavedAnswers<T>, Failure> {
        let mut session = self.open_with(model, assignment);
        let follow_up_failed =
            |failure| self.add_notice(format!("A follow-up question to a model failed: {failure}."));
        let answers = session.answer_with_check(check, follow_up_failed).await?;
        Ok(SavedAnswers { answers, usage: session.caller().meter.usage(), fallback: None })
    }

    /// Discards saved turns only if the model itself failed. After an outage or a timeout they can be replayed.
    async fn discard_turns_after(
        &self,
        failure: &Failure,
        model: &Model,
        assignment: &Assignment,
    ) -> Result<(), Interrupted> {
        match failure {
            Failure::Refused(_) | Failure::Unusable(_) => self.checkpoints(model, assignment).discard().await,
            _ => Ok(()),
        }
    }

    fn checkpoints(&self, model: &Model, assignment: &Assignment) -> TurnCheckpoints<'_> {
        TurnCheckpoints::new(&*self.setup.store, &assignment.key, &model.spec().model)
    }
}
