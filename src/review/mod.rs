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
mod fitting;
mod guidance;
mod history;
mod job;
mod merge;
mod prepare;
mod recheck;
mod record;
mod session;
mod stage_runner;
mod suggested_fix;
mod verify;
mod work;

pub use amend::{AmendJob, amend};
pub use ask::ask;
pub use estimate::{Estimate, forecast};
pub use guidance::{Guidance, configures_reviewer};
pub use job::{Error, Finished, Job, Outage};
pub use prepare::{PrepareError, change_of, prepare, trusted_settings_file};

use crate::agent::prompts;
use briefing::RelatedCode;
use prepare::Prepared;
use session::Session;

pub async fn run(job: Job<'_>) -> Result<Finished, Error> {
    let prepared = match prepare(job.checkout, job.settings, &job.overrides).await {
        Ok(prepared) => prepared,
        Err(PrepareError::Refused(refusal)) => return Ok(record::refused(job.checkout, refusal)),
        Err(PrepareError::Git(error)) => return Err(error.into()),
    };
    if prepared.change.manifest().items.is_empty() {
        return Ok(record::skipped(job.checkout, prepared));
    }
    let work = work::remaining(job.checkout, &prepared, &job.ledger, job.full).await?;
    let related_code = RelatedCode::load(job.checkout, &prepared.change, &work).await?;
    let models = job.models.at_depth(work.depth);
    let job = Job { models: &models, ..job };
    let session = Session::open(&job, prepared, related_code, answers::tools()).await?;

    let mut history = history::carry_forward(&session, job.ledger).await;
    let base_changes = base_change::load(job.checkout, &history.ledger).await?;
    recheck::open_findings(&session, &work, &mut history, &base_changes).await?;

    let mut discovery = discover::run(&session, &work, &history).await?;
    let groups = merge::duplicates(&session, &mut discovery, &history).await?;
    let decisions = verify::all(&session, groups, &history).await?;

    Ok(record::finished(job.checkout, &session, &work, discovery, decisions, history))
}
