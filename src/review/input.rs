//! The input and the result of a review.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::{AgentStore, Interrupted};
use crate::config::{RepoSettings, Settings};
use crate::domain::memory::Memory;
use crate::domain::{Context, Ledger, Progress, Report};
use crate::git::{self, Checkout};
use crate::llm::Models;

pub struct Input<'a> {
    pub checkout: &'a Checkout,
    pub context: Context,
    pub settings: &'a Settings,
    /// Settings from the command line, which outrank the repository's.
    pub overrides: RepoSettings,
    pub models: &'a Models,
    pub store: Arc<dyn AgentStore>,
    pub progress: Progress,
    /// What earlier reviews of the same pull request established.
    pub ledger: Ledger,
    /// What the repository remembers from all its pull requests, newest first.
    pub memories: Vec<Memory>,
    /// Review every item, even those that the ledger has as covered.
    pub full: bool,
}

pub struct Finished {
    pub report: Report,
    /// The updated ledger. `None` if the change was refused or skipped.
    pub ledger: Option<Ledger>,
    pub outage: Option<Outage>,
}

/// A provider was down or rate limited, so the same review may get further later.
#[derive(Clone, Copy, Debug)]
pub struct Outage {
    pub retry_after: Option<Duration>,
}

/// Why there is no report. Whatever goes wrong with a model or a budget is a gap in the report instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error(transparent)]
    Git(#[from] git::Error),
}
