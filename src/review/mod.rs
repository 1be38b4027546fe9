//! The review engine: from a checkout to a report. It knows neither GitHub nor the database.

mod amend;
mod answers;
mod ask;
mod base_change;
mod baseline;
mod briefing;
mod candidate;
mod depth;
mod discover;
mod discussion;
mod estimate;
mod guidance;
mod history;
mod merge;
mod prepare;
mod recheck;
mod record;
mod session;
mod stage_runner;
mod suggested_fix;
mod verify;
mod work;

use std::sync::Arc;
use std::time::Duration;

pub use amend::{AmendJob, amend};
pub use ask::ask;
pub use estimate::{Estimate, forecast};
pub use guidance::{Guidance, steers};
pub use prepare::{Prepared, Refusal, change_of, prepare, trusted_settings};

use crate::agent::{AgentStore, Interrupted, prompts};
use crate::config::{RepoSettings, Settings};
use crate::domain::{Context, Ledger, Progress, Report};
use crate::git::{self, Checkout};
use crate::llm::Models;
use base_change::BaseChanges;
use briefing::Background;
use session::Session;

pub struct Job<'a> {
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
    /// Review every item, even those that the ledger has as covered.
    pub full: bool,
}

pub struct Finished {
    pub report: Report,
    /// The ledger after this review. One that ended before it began leaves the ledger as it was.
    pub ledger: Option<Ledger>,
    pub outage: Option<Outage>,
}

/// A provider was down or throttling, so the same review may get further later.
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

pub async fn run(job: Job<'_>) -> Result<Finished, Error> {
    let prepared = match prepare(job.checkout, job.settings, &job.overrides).await? {
        Ok(prepared) => prepared,
        Err(refusal) => return Ok(record::refused(job.checkout, refusal)),
    };
    if prepared.change.manifest().items.is_empty() {
        return Ok(record::skipped(job.checkout, prepared));
    }
    let work = work::remaining(job.checkout, &prepared, &job.ledger, job.full).await?;
    let background = Background::gather(job.checkout, &prepared.change, &work).await?;
    let models = job.models.at_depth(work.depth);
    let job = Job { models: &models, ..job };
    let session = Session::open(&job, prepared, background, answers::tools()).await?;

    let mut history = history::carry_forward(&session, job.ledger).await;
    let base_changes = BaseChanges::load(job.checkout, &history).await?;
    recheck::open_findings(&session, &work, &mut history, &base_changes).await?;

    let mut discovery = discover::run(&session, &work, &history).await?;
    let groups = merge::duplicates(&session, &mut discovery, &history).await?;
    let decisions = verify::all(&session, groups, &history).await?;

    Ok(record::finished(job.checkout, &session, &work, discovery, decisions, history))
}
