//! Cross-review: a model of another family judges a diff against its contract, and sees nothing else.

mod evidence;
mod family;
mod reading;

use super::FixContext;
use crate::agent::{AnswerTool, Deadline, Failure, Interrupted};
use crate::change::Change;
use crate::domain::Stage;
use crate::domain::cross::{CrossReview, GateResult, GateState};
use crate::domain::text::count;
use crate::domain::verdict::Outcome;
use crate::review::{self, Error};
use evidence::{Judgement, Weight};
pub use family::{Implementer, reviewers};
use reading::{Notes, Reading};

const SYSTEM: &str = include_str!("../../../prompts/fix/cross-system.md");
const ASK_A_PERSON: &str = "Please have a person review this change.";

/// Judges a checkout's whole change, once its `gates` have run.
pub async fn review_change(
    bench: &FixContext<'_>,
    gates: Vec<GateResult>,
    contract: &str,
    implementer: &Implementer,
) -> Result<CrossReview, Error> {
    let (checkout, policy) = (bench.checkout, bench.policy);
    let change = review::change_of(checkout.diff(&policy.ignore, &policy.generated).await?).await?;
    let gated = CrossReview::after(gates, checkout.head().cloned());
    Ok(judge(bench, gated, &change, contract, implementer, &Deadline::after(policy.deadline)).await?)
}

/// Tries each model that may review until one has read the whole change.
pub async fn judge(
    bench: &FixContext<'_>,
    gated: CrossReview,
    change: &Change,
    contract: &str,
    implementer: &Implementer,
    deadline: &Deadline,
) -> Result<CrossReview, Interrupted> {
    let mut report = CrossReview { implementer: implementer.families.clone(), ..gated };
    if report.gates.iter().any(|gate| gate.state != GateState::Green) {
        return Ok(report);
    }
    let unread = change
        .manifest()
        .excluded
        .iter()
        .map(|file| format!("`{}` was not read: {}.", file.path, file.reason));
    report.notices.extend(unread);
    if change.manifest().items.is_empty() {
        return Ok(report.stopped(format!("The change holds nothing that a model can read. {ASK_A_PERSON}")));
    }
    let reviewers = match reviewers(bench.models, implementer).await {
        Ok(reviewers) => reviewers,
        Err(why) => return Ok(report.stopped(format!("No model can review this: {why}. {ASK_A_PERSON}"))),
    };
    let mut failures = Vec::new();
    for models in reviewers {
        let byline = models.for_stage(Stage::CrossReviewer).spec().byline();
        // A fallback model could be of the implementer's family. This loop tries all that are not.
        let runner =
            bench.runner(models.without_fallback(), None, SYSTEM, AnswerTool::of::<Judgement>(), deadline);
        let language = bench.policy.language.as_deref();
        let read =
            Reading { runner: &runner, model: &byline.model, change, contract, language }.whole().await;
        for stage in runner.usage() {
            report.usage += stage.usage;
            report.stages.push(stage);
        }
        match read {
            Ok(notes) => {
                report.notices.extend(failures.iter().map(|failure| format!("Tried first: {failure}.")));
                return Ok(signed(CrossReview { reviewer: Some(byline), ..report }, notes));
            }
            Err(Failure::Interrupted(interrupted)) => return Err(interrupted),
            Err(failure) => failures.push(format!("{}: {failure}", byline.model)),
        }
    }
    Ok(report.stopped(format!("No reviewer gave a judgement ({}). {ASK_A_PERSON}", failures.join("; "))))
}

fn signed(mut report: CrossReview, notes: Notes) -> CrossReview {
    for (weight, issue) in notes.issues {
        match weight {
            Weight::Blocking => report.blocking.push(issue),
            Weight::NonBlocking => report.non_blocking.push(issue),
            Weight::Suggestion => report.suggestions.push(issue),
        }
    }
    report
        .notices
        .extend((notes.parts > 1).then(|| format!("The diff was read in {}.", count(notes.parts, "part"))));
    let outcome = if report.blocking.is_empty() { Outcome::Passed } else { Outcome::Blocked };
    CrossReview { outcome, dropped: notes.dropped, ..report }
}
