//! Cross-review: a model of another family judges a diff against its contract, and sees nothing else.

mod answer;
mod family;
mod reviewer;

use super::FixContext;
use crate::agent::{Deadline, Failure, Interrupted};
use crate::change::Change;
use crate::domain::Stage;
use crate::domain::cross::{CrossReview, GateResult, GateState};
use crate::domain::text::count;
use crate::domain::verdict::Outcome;
use crate::review::Error;
use answer::{CrossReviewAnswer, IssueLevel};
pub use family::{Implementer, reviewers};
use reviewer::{CrossReviewer, RaisedIssues};

const SYSTEM: &str = include_str!("../../../prompts/fix/cross-system.md");
const ASK_FOR_HUMAN_REVIEW: &str = "Please have a person review this change.";

/// Judges a checkout's whole change, once its `gates` have run.
pub async fn review_change(
    context: &FixContext<'_>,
    gates: Vec<GateResult>,
    contract: &str,
    implementer: &Implementer,
) -> Result<CrossReview, Error> {
    let FixContext { checkout, policy, .. } = *context;
    let change = context.change().await?;
    let gated = CrossReview::from_gates(gates, checkout.head().cloned());
    Ok(judge(context, gated, &change, contract, implementer, &Deadline::after(policy.deadline)).await?)
}

/// Tries each model that may review until one has read the whole change.
pub async fn judge(
    context: &FixContext<'_>,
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
    for file in &change.manifest().excluded {
        report.notices.push(format!("`{}` was not read: {}.", file.path, file.reason));
    }
    let give_up =
        |report: CrossReview, why: &str| Ok(report.stopped(format!("{why}. {ASK_FOR_HUMAN_REVIEW}")));
    if change.manifest().items.is_empty() {
        return give_up(report, "The change holds nothing that a model can read");
    }
    let reviewers = match reviewers(context.models, implementer).await {
        Ok(reviewers) => reviewers,
        Err(why) => return give_up(report, &format!("No model can review this: {why}")),
    };
    let mut failures = Vec::new();
    for models in reviewers {
        let model_identity = models.for_stage(Stage::CrossReviewer).spec().model_identity();
        // A fallback model could be of the implementer's family. This loop tries all that are not.
        let runner = context.runner::<CrossReviewAnswer>(models.without_fallback(), None, SYSTEM, deadline);
        let language = context.policy.language.as_deref();
        let reviewer =
            CrossReviewer { runner: &runner, model: &model_identity.model, change, contract, language };
        let read = reviewer.review().await;
        for stage in runner.usage() {
            report.usage += stage.usage;
            report.stages.push(stage);
        }
        match read {
            Ok(found) => {
                report.notices.extend(failures.iter().map(|failure| format!("Tried first: {failure}.")));
                return Ok(with_issues(CrossReview { reviewer: Some(model_identity), ..report }, found));
            }
            Err(Failure::Interrupted(interrupted)) => return Err(interrupted),
            Err(failure) => failures.push(format!("{}: {failure}", model_identity.model)),
        }
    }
    give_up(report, &format!("No reviewer gave a judgement ({})", failures.join("; ")))
}

fn with_issues(mut report: CrossReview, found: RaisedIssues) -> CrossReview {
    for (level, issue) in found.issues {
        match level {
            IssueLevel::Blocking => report.blocking.push(issue),
            IssueLevel::NonBlocking => report.non_blocking.push(issue),
            IssueLevel::Suggestion => report.suggestions.push(issue),
        }
    }
    if found.parts > 1 {
        report.notices.push(format!("The diff was read in {}.", count(found.parts, "part")));
    }
    let outcome = if report.blocking.is_empty() { Outcome::Passed } else { Outcome::Blocked };
    CrossReview { outcome, dropped: found.dropped, ..report }
}
