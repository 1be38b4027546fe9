//! The fix loop, proofs and the cross-review. Like the review engine, they know neither GitHub nor the database.

mod briefing;
mod commands;
mod context;
mod contract;
mod cross;
mod gates;
mod implementer;
mod proof_tests;
mod protected;
mod prove;
mod resume;

use futures::future::BoxFuture;

use crate::agent::{Deadline, Failure, Fallback, Interrupted};
use crate::change::Change;
use crate::domain::cross::{CrossReview, GateState};
use crate::domain::fix::{Fix, FixOutcome, FixTargets, Round};
use crate::domain::proof::ProofTest;
use crate::domain::text::{count, digest};
use crate::domain::verdict::Outcome;
use crate::domain::{Context, Excluded, Stage};
use crate::git::Draft;
use crate::llm::Models;
use crate::review::{self, Error};
pub use commands::Commands;
pub use context::FixContext;
pub use contract::{MAX_CONTRACT_BYTES, commit_message, contract_for_pull};
pub use cross::{Implementer, review_change};
pub use gates::run_gates;
pub use prove::{NO_TEST_FILE, Prover};

use context::ROUNDS;
use implementer::FixSummary;
use resume::FinishedRounds;

pub const NO_GATES: &str = "No gate ran, since none of `fix.test`, `fix.lint` and `fix.typecheck` is set.";

pub struct Input<'a> {
    pub fix_context: FixContext<'a>,
    pub commands: &'a Commands<'a>,
    pub context: &'a Context,
    pub targets: FixTargets,
    /// The edits in progress. The caller can keep a clone, and read them at any time.
    pub draft: Draft,
    /// Called after each step with the current state, so that an interruption loses no finished round.
    pub save_progress: &'a (dyn Fn(Fix) -> BoxFuture<'a, Result<(), Interrupted>> + Sync),
}

/// Checks, before anything is spent, that an implementer and a cross-reviewer are available. Returns one sentence per
/// problem.
pub async fn model_problems(models: &Models) -> Vec<String> {
    let fixer = models.for_stage(Stage::Fixer);
    let reviewers = cross::reviewers(models, &Implementer::of_model(fixer.spec())).await;
    [fixer.check().await.err(), reviewers.err()].into_iter().flatten().collect()
}

/// One implementer's work.
struct Attempt {
    fix: Fix,
    /// Why the implementer stopped before it had edited anything, if it did.
    failure_before_edits: Option<Failure>,
}

pub async fn run(mut input: Input<'_>) -> Result<Fix, Error> {
    let in_lock_files: Vec<_> =
        input.targets.findings.extract_if(.., |finding| finding.rule.is_some()).collect();
    let mut fix = implement_with_fallback(input).await?;
    fix.notices.extend(in_lock_files.iter().map(|finding| {
        format!(
            "`{}` was left alone: it is in a lock file, which only its package manager should write.",
            finding.id
        )
    }));
    Ok(fix)
}

/// The fallback model takes over only if there are no edits yet, so that a patch has a single implementer family.
async fn implement_with_fallback(input: Input<'_>) -> Result<Fix, Error> {
    let FixContext { models, policy, .. } = input.fix_context;
    let gate_runs = ROUNDS * (1 + proof_tests::of(&input.targets).0.len());
    let deadline = Deadline::after(policy.deadline + policy.fix.timeout * gate_runs as u32);
    let first = implement(&input, &input.fix_context, &deadline).await?;

    let fixer = models.for_stage(Stage::Fixer);
    let failure = first.failure_before_edits.filter(Failure::should_fall_back);
    let (Some(failure), Some(others)) = (failure, input.fix_context.fallback_models()) else {
        return Ok(first.fix);
    };
    if !model_problems(&others).await.is_empty() {
        return Ok(first.fix);
    }
    let mut fix =
        implement(&input, &FixContext { models: &others, ..input.fix_context.clone() }, &deadline).await?.fix;
    fix.notices.push(Fallback::new(fixer, others.for_stage(Stage::Fixer), &failure).notice());
    fix.stages.extend(first.fix.stages);
    fix.usage += first.fix.usage;
    Ok(fix)
}

async fn implement(
    input: &Input<'_>,
    context: &FixContext<'_>,
    deadline: &Deadline,
) -> Result<Attempt, Error> {
    let Input { context: pull_context, targets, draft, save_progress, .. } = input;
    let spec = context.models.for_stage(Stage::Fixer).spec();
    let mut fix = Fix::new(context.checkout.head().cloned());
    if targets.is_empty() {
        let fix = fix.ended(FixOutcome::NothingToFix, "There is nothing to fix.");
        return Ok(Attempt { fix, failure_before_edits: None });
    }
    fix.implementer = Some(spec.model_identity());
    fix.findings.clone_from(&targets.findings);
    fix.threads = targets.threads.len();
    fix.record_blocking_issues(&targets.issues);
    let (tests, notices) = proof_tests::of(targets);
    fix.notices.extend(notices);
    if context.policy.fix.gates.is_empty() && tests.is_empty() {
        fix.notices.push(NO_GATES.to_owned());
    }
    tests.iter().try_for_each(|test| proof_tests::write(draft, test))?;
    let tests_alone = draft.patch().await?;

    let contract = contract::contract_for_fix(targets, pull_context);
    let (runner, briefing) =
        briefing::prepare::<FixSummary>(context, draft, implementer::SYSTEM, &contract, deadline).await?;
    let assignment = implementer::assignment(briefing, &context.policy.fix, &tests);
    let mut session = runner.open(&assignment);
    if let Some(finished) = FinishedRounds::load(context).await?
        && !session.can_replay().await?
    {
        finished.restore(&mut fix, draft)?;
        session = runner.open(&implementer::resumed(assignment, &fix, &draft.edited_paths()));
    }

    let mut previous_patch = draft.patch().await?;
    let mut feedback = None;
    let mut failure_before_edits = None;
    let (outcome, reason) = loop {
        let reply = session.next::<FixSummary>(feedback.as_deref()).await;
        let patch = draft.patch().await?;
        if patch == tests_alone {
            fix.patch.clear();
            failure_before_edits = reply.as_ref().err().cloned();
        } else {
            fix.patch.clone_from(&patch);
        }
        fix.rounds.extend(reply.iter().map(|answer| Round { summary: answer.summary(), judgement: None }));
        save_progress(fix.clone()).await?;
        if let Some(outcome) = early_outcome(reply.err(), draft, &previous_patch, &fix.patch)? {
            break outcome;
        }
        let change = review::change_of(draft.diff().await?).await?;
        if let Some(Excluded { path, reason }) = change.manifest().excluded.first() {
            let reason = format!("The fix edits `{path}`, which no reviewer reads ({reason}).");
            break (FixOutcome::Blocked, Some(reason));
        }
        let judgement = judge_round(input, context, &fix, &change, &contract, &tests, deadline).await?;
        if let Some(outcome) = record_cross_review(&mut fix, judgement) {
            break outcome;
        }
        FinishedRounds::save(context, &fix, draft).await?;
        save_progress(fix.clone()).await?;
        feedback = Some(implementer::feedback(&fix));
        previous_patch = patch;
    };
    drop(session);
    let judgements = fix.rounds.iter().filter_map(|round| round.judgement.as_ref());
    fix.stages = runner.usage().into_iter().chain(judgements.flat_map(|it| it.stages.clone())).collect();
    fix.stages.iter().for_each(|stage| fix.usage += stage.usage);
    Ok(Attempt { fix: Fix { outcome, reason, ..fix }, failure_before_edits })
}

/// The gates and the cross-review. They are checkpointed, so that a replayed round is not judged again. Its feedback is
/// then the same text too, without which the next round could not be replayed.
async fn judge_round(
    input: &Input<'_>,
    context: &FixContext<'_>,
    fix: &Fix,
    change: &Change,
    contract: &str,
    tests: &[&ProofTest],
    deadline: &Deadline,
) -> Result<CrossReview, Error> {
    let spec = context.models.for_stage(Stage::Fixer).spec();
    let key = format!("fixer/judgement {}/{}", fix.rounds.len(), digest([&spec.model, contract, &fix.patch]));
    if let Some(judgement) = context.load(&key).await? {
        return Ok(judgement);
    }
    let gated = CrossReview::from_gates(
        gates::run_for_fix(input.commands, context, &input.draft, tests).await?,
        None,
    );
    let judgement =
        cross::judge(context, gated, change, contract, &Implementer::of_model(spec), deadline).await?;
    if judgement.outcome != Outcome::Incomplete {
        context.save(&key, &judgement).await?;
    }
    Ok(judgement)
}

type FinalOutcome = (FixOutcome, Option<String>);

/// The outcome of the fix, if this round ends it before the gates run.
fn early_outcome(
    failure: Option<Failure>,
    draft: &Draft,
    previous_patch: &str,
    patch: &str,
) -> Result<Option<FinalOutcome>, Interrupted> {
    let (outcome, reason) = match failure {
        Some(Failure::Interrupted(interrupted)) => return Err(interrupted),
        Some(failure) => (FixOutcome::Incomplete, format!("The implementer failed: {failure}.")),
        None if let Some(objection) = protected::objection(&draft.edited_paths()) => {
            (FixOutcome::Blocked, objection)
        }
        None if patch.is_empty() => (FixOutcome::Blocked, "The implementer changed nothing.".to_owned()),
        None if patch == previous_patch => {
            (FixOutcome::Blocked, "The implementer changed nothing more when it was asked to.".to_owned())
        }
        None => return Ok(None),
    };
    Ok(Some((outcome, Some(reason))))
}

/// Records a round's cross-review. Returns the outcome of the fix if it ends here.
fn record_cross_review(fix: &mut Fix, judgement: CrossReview) -> Option<FinalOutcome> {
    let is_red = judgement.gates.iter().any(|gate| gate.state == GateState::Red);
    if judgement.reviewer.is_some() {
        fix.record_blocking_issues(&judgement.blocking);
    }
    let outcome = match judgement.outcome {
        Outcome::Passed => Some((FixOutcome::Fixed, None)),
        Outcome::Blocked if fix.rounds.len() < ROUNDS => None,
        Outcome::Blocked => {
            let left = if is_red { "a gate is still red" } else { "the cross-review still blocks" };
            Some((FixOutcome::Blocked, Some(format!("After {}, {left}.", count(ROUNDS, "round")))))
        }
        _ => Some((FixOutcome::Incomplete, judgement.incomplete_reason.clone())),
    };
    if let Some(round) = fix.rounds.last_mut() {
        round.judgement = Some(judgement);
    }
    outcome
}
