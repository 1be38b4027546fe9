//! What a job knows about its fallback models: which models are down, and why another one answered.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::Failure;
use crate::llm::Model;

/// One assignment that a fallback model answered.
#[derive(Serialize, Deserialize)]
pub struct Fallback {
    failed: String,
    reason: String,
    pub answered: String,
}

/// The outages of models that have a fallback, by the operator's name of the model. Later assignments do not wait for
/// such a model again.
#[derive(Default)]
pub(super) struct Fallbacks(Mutex<HashMap<String, Failure>>);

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
        self.outages().get(model.name()).cloned()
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
            self.outages().insert(failed.name().to_owned(), failure.clone());
        }
    }

    fn outages(&self) -> MutexGuard<'_, HashMap<String, Failure>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Failure {
    pub fn should_fall_back(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Unavailable { .. })
    }

    /// The failure of an assignment whose fallback model failed too. It can be retried if either was down.
    pub(super) fn with_fallback_failure(self, fallback: &Model, second: Self) -> Self {
        let reason = format!("{self}; the fallback model {} failed too: {second}", fallback.spec().model);
        match (self, second) {
            (_, second @ (Self::Interrupted(_) | Self::Overflow(_) | Self::Budget(_) | Self::Deadline)) => {
                second
            }
            (Self::Unavailable { retry_after, .. }, _) | (_, Self::Unavailable { retry_after, .. }) => {
                Self::Unavailable { reason, retry_after }
            }
            (_, Self::Rejected(_)) => Self::Rejected(reason),
            _ => Self::Unusable(reason),
        }
    }
}
