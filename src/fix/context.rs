//! What a fix, a proof and a cross-review all need.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::agent::{AgentStore, Answer, AnswerTool, Deadline, Interrupted, Repository, Runner, Setup};
use crate::change::Change;
use crate::config::Policy;
use crate::domain::{Progress, Stage};
use crate::git::{self, Checkout};
use crate::llm::Models;
use crate::review;

/// How many times a model may submit its edits before a fix or a proof gives up.
pub const ROUNDS: usize = 3;

#[derive(Clone)]
pub struct FixContext<'a> {
    pub checkout: &'a Checkout,
    pub policy: &'a Policy,
    pub models: &'a Models,
    pub store: Arc<dyn AgentStore>,
    pub progress: Progress,
}

impl FixContext<'_> {
    pub async fn change(&self) -> Result<Arc<Change>, git::Error> {
        review::change_of(self.checkout.diff(&self.policy.ignore, &self.policy.generated).await?).await
    }

    /// The models with the fixer's fallback in its place, if it has one.
    pub(super) fn fallback_models(&self) -> Option<Models> {
        let fallback = self.models.fallback_of(self.models.for_stage(Stage::Fixer))?;
        self.models.with_named_model(Stage::Fixer, fallback.name())
    }

    /// A checkpoint that another version saved in another form counts as absent.
    pub(super) async fn load<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Interrupted> {
        Ok(self.store.load(key).await?.and_then(|json| serde_json::from_str(&json).ok()))
    }

    pub(super) async fn save(&self, key: &str, value: &impl Serialize) -> Result<(), Interrupted> {
        let json = serde_json::to_string(value).map_err(|error| Interrupted(error.to_string()))?;
        self.store.save(key, json).await
    }

    pub(super) fn runner<T: Answer>(
        &self,
        models: Models,
        repository: Option<Repository>,
        system: &str,
        deadline: &Deadline,
    ) -> Runner {
        Runner::new(Setup {
            models,
            store: self.store.clone(),
            ceilings: self.policy.ceilings,
            deadline: deadline.clone(),
            progress: self.progress.clone(),
            repository,
            scratch: self.checkout.scratch(),
            system: system.to_owned(),
            answers: vec![AnswerTool::of::<T>()],
        })
    }
}
