//! What a job knows about its fallback models: which models are down, and why another one answered.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::Failure;
use crate::llm::Model;

/// One assignment that a fallback model answered.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fallback {
    failed: String,
    reason: String,
    pub answered: String,
}

#[derive(Default)]
pub(super) struct Fallbacks(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the operator's name of the model. Later assignments of the job do not wait for it again.
    outages: HashMap<String, Failure>,
    used: BTreeSet<Fallback>,
}

impl Fallback {
    pub fn new(failed: &Model, answered: &Model, failure: &Failure) -> Self {
        Self {
            failed: failed.spec().model.clone(),
            reason: failure.to_string(),
            answered: answered.spec().model.clone(),
        }
    }

    pub fn notice(&self) -> String {
        let Self { failed, reason, answered } = self;
        format!(
            "The fallback model {answered} answered where {failed} failed: {}.",
            reason.trim_end_matches('.')
        )
    }
}

impl Fallbacks {
    pub fn known_outage(&self, model: &Model) -> Option<Failure> {
        self.state().outages.get(model.name()).cloned()
    }

    pub fn start(&self, failed: &Model, fallback: &Model, failure: &Failure) {
        let is_outage = matches!(failure, Failure::Unavailable { .. });
        let cause = if is_outage { "an outage" } else { "a refusal" };
        tracing::warn!(
            model = failed.name(),
            fallback = fallback.name(),
            "using the fallback model after {cause}"
        );
        if is_outage {
            self.state().outages.insert(failed.name().to_owned(), failure.clone());
        }
    }

    pub fn record(&self, fallback: Option<Fallback>) {
        self.state().used.extend(fallback);
    }

    pub fn notices(&self) -> Vec<String> {
        self.state().used.iter().map(Fallback::notice).collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Failure {
    pub fn calls_for_fallback(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Unavailable { .. })
    }

    /// The failure of an assignment whose fallback model failed too. It is worth a later try if either was down.
    pub(super) fn and_then_in_fallback(self, fallback: &Model, second: Self) -> Self {
        let reason = format!("{self}; the fallback model {} failed too: {second}", fallback.spec().model);
        match (self, second) {
            (_, second @ (Self::Interrupted(_) | Self::Overflow(_) | Self::Budget(_) | Self::Deadline)) => {
                second
            }
            (Self::Unavailable { retry_after, .. }, _) | (_, Self::Unavailable { retry_after, .. }) => {
                Self::Unavailable { reason, retry_after }
            }
            _ => Self::Unusable(reason),
        }
    }
}
