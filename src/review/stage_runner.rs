//! Sends assignments to a model, and records each failure as a gap in the review.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Outage;
use crate::agent::{Answer, Assignment, Failure, Interrupted, Overflow, Runner};
use crate::domain::{Cause, Exhausted, Gap, Stage};

pub enum Reply<T> {
    /// One answer, or two if the model was asked to correct the first.
    Answered(Vec<T>),
    /// Too long for the model. No gap is recorded yet, since the caller may make it shorter.
    Overflow,
    /// The gap is recorded.
    Failed,
}

/// An assignment whose briefing is chosen by what fits.
#[derive(Clone)]
pub struct Request {
    pub stage: Stage,
    pub label: String,
    pub key: String,
    pub text: String,
}

pub struct StageRunner {
    pub runner: Runner,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    failures: Vec<StageFailure>,
    outage: Option<Outage>,
    /// The latest case in which a server silently truncated a prompt.
    truncation: Option<Overflow>,
    /// Set after a failure that every later assignment would hit too, so that none is started.
    is_stopped: bool,
}

/// One cause, and the assignments that it stopped.
struct StageFailure {
    cause: Cause,
    reason: String,
    labels: Vec<String>,
}

impl StageRunner {
    pub fn new(runner: Runner) -> Self {
        Self { runner, state: Mutex::default() }
    }

    pub fn max_prompt_bytes(&self, stage: Stage) -> usize {
        self.runner.max_prompt_bytes(stage)
    }

    /// If `check` returns a message, the model gets one chance to correct its answer.
    pub async fn ask<T: Answer, Objection: Future<Output = Option<String>> + Send>(
        &self,
        assignment: Assignment,
        check: impl Fn(T) -> Objection + Send + Sync,
    ) -> Result<Reply<T>, Interrupted> {
        if self.state().is_stopped {
            return Ok(Reply::Failed);
        }
        let label = assignment.label.clone();
        if assignment.size() > self.max_prompt_bytes(assignment.stage) {
            return Ok(Reply::Overflow);
        }
        let failure = match self.runner.run(assignment, check).await {
            Ok(answers) => return Ok(Reply::Answered(answers)),
            Err(failure) => failure,
        };
        let cause = match &failure {
            Failure::Interrupted(Interrupted(why)) => return Err(Interrupted(why.clone())),
            Failure::Overflow(overflow) => {
                if matches!(overflow, Overflow::Truncated { .. }) {
                    self.state().truncation = Some(*overflow);
                }
                return Ok(Reply::Overflow);
            }
            Failure::Refused(_) | Failure::Rejected(_) | Failure::Unusable(_) => Cause::ModelFailed,
            Failure::Budget(Exhausted::Review | Exhausted::Share | Exhausted::Evaluation) => Cause::Budget,
            Failure::Budget(_) => Cause::DailyBudget,
            Failure::Deadline => Cause::Deadline,
            Failure::Unavailable { retry_after, .. } => {
                let outage = &mut self.state().outage;
                *outage =
                    Some(Outage { retry_after: outage.and_then(|it| it.retry_after).max(*retry_after) });
                Cause::ModelUnavailable
            }
        };
        self.state().is_stopped |= cause != Cause::ModelFailed;
        self.add_failure(cause, failure.to_string(), label);
        Ok(Reply::Failed)
    }

    /// Tries each briefing in turn until one fits the context. Returns no answers on failure.
    pub async fn ask_first_fit<T: Answer, Objection: Future<Output = Option<String>> + Send>(
        &self,
        briefings: &[Arc<str>],
        request: Request,
        check: impl Fn(T) -> Objection + Send + Sync,
    ) -> Result<Vec<T>, Interrupted> {
        for briefing in briefings.iter().cloned() {
            let Request { stage, label, key, text } = request.clone();
            let assignment = Assignment { stage, label, key, briefing, shared_notes: String::new(), text };
            match self.ask(assignment, &check).await? {
                Reply::Answered(answers) => return Ok(answers),
                Reply::Failed => return Ok(Vec::new()),
                Reply::Overflow => {}
            }
        }
        self.record_too_long(request.label);
        Ok(Vec::new())
    }

    /// Records that an assignment is too long however it is cut.
    pub fn record_too_long(&self, label: String) {
        let reason = "the model's context is too small even for the shortest request; use a model with a larger \
                      one, or correct its context_tokens";
        let reason = self.state().truncation.map_or_else(|| reason.to_owned(), |it| it.to_string());
        self.state().is_stopped = true;
        self.add_failure(Cause::ModelFailed, reason, label);
    }

    /// Records that an assignment was answered, but not in full.
    pub fn record_incomplete_answer(&self, label: String, reason: &str) {
        self.add_failure(Cause::ModelFailed, reason.to_owned(), label);
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let gap = |recorded: &StageFailure| {
            let mut labels = recorded.labels.clone();
            labels.sort();
            if labels.len() > 6 {
                let more = labels.split_off(5).len();
                labels.push(format!("{more} more"));
            }
            let detail = format!("{}: {}.", labels.join(", "), recorded.reason.trim_end_matches('.'));
            Gap { cause: recorded.cause, detail }
        };
        self.state().failures.iter().map(gap).collect()
    }

    /// What the operator should know about the models, although the work was done.
    pub fn notices(&self) -> BTreeSet<String> {
        let mut notices = self.runner.notices();
        let state = self.state();
        if !state.is_stopped
            && let Some(truncation) = state.truncation
        {
            notices.insert(format!("The change was split into smaller parts, since {truncation}."));
        }
        notices
    }

    pub fn outage(&self) -> Option<Outage> {
        self.state().outage
    }

    fn add_failure(&self, cause: Cause, reason: String, label: String) {
        let failures = &mut self.state().failures;
        match failures.iter_mut().find(|recorded| recorded.cause == cause && recorded.reason == reason) {
            Some(recorded) => recorded.labels.push(label),
            None => failures.push(StageFailure { cause, reason, labels: vec![label] }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
