//! The review engine: from a checkout to a report. It knows neither GitHub nor the database.

mod amend;
mod answers;
mod ask;
mod base_change;
mod baseline;
mod briefing;
mod candidate;
mod code_ids;
mod dependencies;
mod depth;
mod discover;
mod discussion;
mod estimate;
mod excerpts;
mod fitting;
mod guidance;
mod history;
mod input;
mod legacy_keys;
mod memory;
mod merge;
mod prepare;
mod recheck;
mod record;
mod respond;
mod rules;
mod session;
mod stage_runner;
mod suggested_fix;
mod summary;
mod verify;
mod work;

pub use amend::{AmendInput, amend};
pub use ask::{Unanswered, ask};
pub use estimate::{Estimate, forecast};
pub use guidance::{Guidance, is_settings_or_guidance};
pub use input::{Error, Finished, Input, Outage};
pub use prepare::{PrepareError, change_of, prepare, trusted_settings_file};
pub use respond::{Concession, Objection, Response, SecondOpinion, respond};

use crate::agent::prompts;
use briefing::RelatedCode;
use prepare::Prepared;
use rules::RuleFindings;
use session::Session;

pub async fn run(mut input: Input<'_>) -> Result<Finished, Error> {
    let prepared = match prepare(input.checkout, input.settings, &input.overrides).await {
        Ok(prepared) => prepared,
        Err(PrepareError::Refused(refusal)) => return Ok(record::refused(input.checkout, refusal)),
        Err(PrepareError::Git(error)) => return Err(error.into()),
    };
    let dependencies = prepared.dependencies.clone();
    let rule_findings = RuleFindings::take_from(&mut input.ledger, &dependencies.raised, |path| {
        dependencies.has_checked(path)
    });
    let finished = if prepared.change.manifest().items.is_empty() {
        // The models' part of the ledger stays as it was.
        let ledger = (!rule_findings.is_empty()).then_some(input.ledger);
        Finished { ledger, ..record::skipped(input.checkout, prepared) }
    } else {
        review_with_models(input, prepared).await?
    };
    Ok(record::with_rules(finished, dependencies, rule_findings))
}

async fn review_with_models(input: Input<'_>, prepared: Prepared) -> Result<Finished, Error> {
    let work = work::remaining(input.checkout, &prepared, &input.ledger, input.full).await?;
    let related_code = RelatedCode::load(input.checkout, &prepared.change, &work).await?;
    let models = input.models.at_depth(work.depth);
    let input = Input { models: &models, ..input };
    let mut session = Session::open(&input, prepared, related_code, answers::tools()).await?;
    session.reverts = input.checkout.reverted_commit().await?;

    let mut history = history::carry_forward(&session, input.ledger).await;
    let base_changes = base_change::load(input.checkout, &history.ledger).await?;
    recheck::recheck_findings(&session, &work, &mut history, &base_changes).await?;

    let mut discovery = discover::run(&session, &work, &history).await?;
    memory::apply(&session, &discovery, &mut history).await?;
    let groups = merge::duplicates(&session, &mut discovery, &history).await?;
    let decisions = verify::all(&session, groups, &history).await?;

    Ok(record::finished(input.checkout, &session, &work, discovery, decisions, history).await)
}
