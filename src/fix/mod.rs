//! The fix loop and the cross-review. Like the review engine, they know neither GitHub nor the database.

mod context;
mod contract;
mod cross;
mod gates;
mod implementer;

use futures::future::BoxFuture;

use crate::agent::{Deadline, Failure, Fallback, Interrupted};
use crate::config::SETTINGS_PATH;
use crate::domain::cross::{CrossReview, GateState};
use crate::domain::fix::{Fix, FixOutcome, FixTargets, Round};
use crate::domain::text::count;
use crate::domain::verdict::Outcome;
use crate::domain::{Context, Excluded, RepoPath, Stage};
use crate::git::{self, Draft};
use crate::llm::Models;
use crate::review::{self, Error};
pub use context::FixContext;
pub use contract::{MAX_CONTRACT_BYTES, commit_message, contract_for_pull};
pub use cross::{Implementer, review_change};
pub use gates::Gates;

use context::ROUNDS;

pub const NO_GATES: &str = "No gate ran, since none of `fix.test`, `fix.lint` and `fix.typecheck` is set.";
const PROTECTED_FOLDERS: [&str; 2] = [".github/workflows", ".github/actions"];

pub struct Input<'a> {
    pub fix_context: FixContext<'a>,
    pub gates: &'a Gates<'a>,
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
    let deadline = Deadline::after(policy.deadline + policy.fix.timeout * ROUNDS as u32);
    let first = implement(&input, &input.fix_context, &deadline).await?;

    let fixer = models.for_stage(Stage::Fixer);
    let failure = first.failure_before_edits.filter(Failure::should_fall_back);
    let others =
        models.fallback_of(fixer).and_then(|fallback| models.with_named_model(Stage::Fixer, fallback.name()));
    let (Some(failure), Some(others)) = (failure, others) else { return Ok(first.fix) };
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
    let Input { gates, context: pull_context, targets, draft, save_progress, .. } = input;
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
    if context.policy.fix.gates.is_empty() {
        fix.notices.push(NO_GATES.to_owned());
    }
    let contract = contract::contract_for_fix(targets, pull_context);
    let (runner, assignment) = implementer::prepare_assignment(context, draft, &contract, deadline).await?;
    let mut session = runner.open(&assignment);
    let mut feedback = None;
    let mut failure_before_edits = None;
    let (outcome, reason) = loop {
        let reply = session.next::<implementer::FixSummary>(feedback.as_deref()).await;
        let before = std::mem::replace(&mut fix.patch, draft.patch().await?);
        fix.rounds.extend(reply.iter().map(|answer| Round { summary: answer.summary(), judgement: None }));
        save_progress(fix.clone()).await?;
        if fix.patch.is_empty() {
            failure_before_edits = reply.as_ref().err().cloned();
        }
        if let Some(outcome) = early_outcome(reply.err(), draft, &before, &fix.patch)? {
            break outcome;
        }
        let diff = review::change_of(draft.diff().await?).await?;
        if let Some(Excluded { path, reason }) = diff.manifest().excluded.first() {
            let reason = format!("The fix edits `{path}`, which no reviewer reads ({reason}).");
            break (FixOutcome::Blocked, Some(reason));
        }
        let gated = CrossReview::from_gates(gates.run(context, &draft.workspace()).await?, None);
        let judgement =
            cross::judge(context, gated, &diff, &contract, &Implementer::of_model(spec), deadline).await?;
        match record_cross_review(&mut fix, judgement) {
            Some(outcome) => break outcome,
            None => feedback = Some(implementer::feedback(&*context.store, &fix).await?),
        }
        save_progress(fix.clone()).await?;
    };
    drop(session);
    let judgements = fix.rounds.iter().filter_map(|round| round.judgement.as_ref());
    fix.stages = runner.usage().into_iter().chain(judgements.flat_map(|it| it.stages.clone())).collect();
    fix.stages.iter().for_each(|stage| fix.usage += stage.usage);
    Ok(Attempt { fix: Fix { outcome, reason, ..fix }, failure_before_edits })
}

type FinalOutcome = (FixOutcome, Option<String>);

/// The outcome of the fix, if this round ends it before the gates run.
fn early_outcome(
    failure: Option<Failure>,
    draft: &Draft,
    previous_patch: &str,
    patch: &str,
) -> Result<Option<FinalOutcome>, Interrupted> {
    let edited = draft.edited_paths();
    let protected: Vec<_> = edited.iter().filter(|it| is_protected(it)).map(|it| format!("`{it}`")).collect();
    let (outcome, reason) = match failure {
        Some(Failure::Interrupted(interrupted)) => return Err(interrupted),
        Some(failure) => (FixOutcome::Incomplete, format!("The implementer failed: {failure}.")),
        None if !protected.is_empty() => {
            let rule = "Only a person may change workflows or Tribunal's settings and guidance files";
            (FixOutcome::Blocked, format!("{rule}, and the fix edits {}.", protected.join(", ")))
        }
        None if patch.is_empty() => (FixOutcome::Blocked, "The implementer changed nothing.".to_owned()),
        None if patch == previous_patch => {
            (FixOutcome::Blocked, "The implementer changed nothing more when it was asked to.".to_owned())
        }
        None => return Ok(None),
    };
    Ok(Some((outcome, Some(reason))))
}

/// Ignores letter case, as many of the file systems that will check the commit out do.
fn is_protected(path: &RepoPath) -> bool {
    let lowered = RepoPath::new(path.as_str().to_lowercase());
    review::is_settings_or_guidance(path)
        || git::is_cli_config(path)
        || PROTECTED_FOLDERS.iter().any(|folder| lowered.is_under(folder) || lowered.as_str() == *folder)
        || [".github", SETTINGS_PATH].contains(&lowered.as_str())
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
