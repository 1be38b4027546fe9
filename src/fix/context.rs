//! What a fix and a cross-review both need.

use std::sync::Arc;

use crate::agent::{AgentStore, Answer, AnswerTool, Deadline, Repository, Runner, Setup};
use crate::change::Change;
use crate::config::Policy;
use crate::domain::Progress;
use crate::git::{self, Checkout};
use crate::llm::Models;
use crate::review;

/// How many times the implementer may edit before a fix gives up.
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
    pub(super) async fn change(&self) -> Result<Arc<Change>, git::Error> {
        review::change_of(self.checkout.diff(&self.policy.ignore, &self.policy.generated).await?).await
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
