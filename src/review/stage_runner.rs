//! Hands assignments to a model, and turns each failure into a gap of the review.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::Outage;
use crate::agent::{Answer, Assignment, Failure, Interrupted, Overflow, Runner};
use crate::domain::{Cause, Exhausted, Gap, RoleUsage, Stage, StageUsage};

pub enum Reply<T> {
    /// One answer, or two if the first met an objection.
    Answered(Vec<T>),
    /// Too long for the model. No gap is recorded yet, since the caller may make it shorter.
    Overflow,
    /// The gap is on record.
    Failed,
}

pub struct StageRunner {
    runner: Runner,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    failures: Vec<StageFailure>,
    outage: Option<Outage>,
    /// The latest prompt of which a server dropped a part.
    truncation: Option<Overflow>,
    /// After a failure that the next assignment would meet too, none is started.
    closed: bool,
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

    pub fn room(&self, stage: Stage) -> usize {
        self.runner.room(stage)
    }

    /// `check` may object once to an answer, which earns the model another try.
    pub async fn ask<T: Answer, Objection: Future<Output = Option<String>> + Send>(
        &self,
        assignment: Assignment,
        check: impl Fn(T) -> Objection + Send + Sync,
    ) -> Result<Reply<T>, Interrupted> {
        if self.state().closed {
            return Ok(Reply::Failed);
        }
        let label = assignment.label.clone();
        if assignment.size() > self.room(assignment.stage) {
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
        self.state().closed |= cause != Cause::ModelFailed;
        self.record(cause, failure.to_string(), label);
        Ok(Reply::Failed)
    }

    /// For roles that judge: tries each briefing in turn until one is short enough. No answers if it failed.
    pub async fn ask_under<T: Answer, Objection: Future<Output = Option<String>> + Send>(
        &self,
        briefings: &[Arc<str>],
        assignment: impl Fn(Arc<str>) -> Assignment + Send,
        check: impl Fn(T) -> Objection + Send + Sync,
    ) -> Result<Vec<T>, Interrupted> {
        let mut label = String::new();
        for briefing in briefings {
            let assignment = assignment(briefing.clone());
            label.clone_from(&assignment.label);
            match self.ask(assignment, &check).await? {
                Reply::Answered(answers) => return Ok(answers),
                Reply::Failed => return Ok(Vec::new()),
                Reply::Overflow => {}
            }
        }
        self.too_long(label);
        Ok(Vec::new())
    }

    /// Records that an assignment is too long however it is cut.
    pub fn too_long(&self, label: String) {
        let reason = "the model's context is too small even for the shortest request; use a model with a larger \
                      one, or correct its context_tokens";
        let reason = self.state().truncation.map_or_else(|| reason.to_owned(), |it| it.to_string());
        self.state().closed = true;
        self.record(Cause::ModelFailed, reason, label);
    }

    /// Records that an assignment was answered, but not in full.
    pub fn incomplete_answer(&self, label: String, reason: &str) {
        self.record(Cause::ModelFailed, reason.to_owned(), label);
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
        if let Some(truncation) = state.truncation.filter(|_| !state.closed) {
            notices.insert(format!("The change was split into smaller parts, since {truncation}."));
        }
        notices
    }

    pub fn outage(&self) -> Option<Outage> {
        self.state().outage
    }

    pub fn usage(&self) -> Vec<StageUsage> {
        self.runner.usage()
    }

    pub fn roles(&self) -> Vec<RoleUsage> {
        self.runner.roles()
    }

    fn record(&self, cause: Cause, reason: String, label: String) {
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
