//! The fix loop and the cross-review. Like the review engine, they know neither GitHub nor the database.

mod contract;
mod cross;
mod gates;
mod implementer;

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::agent::{
    AgentStore, AnswerTool, Deadline, Failure, Fallback, Interrupted, Repository, Runner, Setup,
};
use crate::config::{Policy, SETTINGS_PATH};
use crate::domain::cross::{CrossReview, GateState};
use crate::domain::fix::{Fix, FixOutcome, FixTargets, Round};
use crate::domain::text::count;
use crate::domain::verdict::Outcome;
use crate::domain::{Context, Excluded, Progress, RepoPath, Stage};
use crate::git::{self, Checkout, Draft};
use crate::llm::Models;
use crate::review::{self, Error};
pub use contract::{MAX_CONTRACT_BYTES, commit_message, of_pull};
pub use cross::{Implementer, review_change};
pub use gates::Gates;

pub const ROUNDS: usize = 3;
pub const NO_GATES: &str = "No gate ran, since none of `fix.test`, `fix.lint` and `fix.typecheck` is set.";
const ONLY_FOR_PEOPLE: [&str; 2] = [".github/workflows", ".github/actions"];

/// What a fix and a cross-review both work with.
#[derive(Clone)]
pub struct FixContext<'a> {
    pub checkout: &'a Checkout,
    pub policy: &'a Policy,
    pub models: &'a Models,
    pub store: Arc<dyn AgentStore>,
    pub progress: Progress,
}

impl FixContext<'_> {
    fn runner(
        &self,
        models: Models,
        repository: Option<Repository>,
        system: &str,
        answer: AnswerTool,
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
            answers: vec![answer],
        })
    }
}

pub struct Job<'a> {
    pub bench: FixContext<'a>,
    pub gates: &'a Gates<'a>,
    pub context: &'a Context,
    pub demands: FixTargets,
    /// The checkout's. Whoever holds a clone can take the edits at any moment.
    pub draft: Draft,
    /// Is given the fix as it stands whenever it has got further, so that an interruption loses no finished round.
    pub keep: &'a (dyn Fn(Fix) -> BoxFuture<'a, Result<(), Interrupted>> + Sync),
}

/// What a fix would find missing only after it has spent something, a sentence each.
pub async fn missing(models: &Models) -> Vec<String> {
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

/// The fallback model takes over only a fix without edits, so that a patch has one author for its reviewer to differ from.
pub async fn run(job: Job<'_>) -> Result<Fix, Error> {
    let (models, policy) = (job.bench.models, job.bench.policy);
    let deadline = Deadline::after(policy.deadline + policy.fix.timeout * ROUNDS as u32);
    let first = implement(&job, &job.bench, &deadline).await?;

    let fixer = models.for_stage(Stage::Fixer);
    let failure = first.failure_before_edits.filter(Failure::calls_for_fallback);
    let others = models.fallback_of(fixer).and_then(|fallback| models.cast(Stage::Fixer, fallback.name()));
    let (Some(failure), Some(others)) = (failure, others) else { return Ok(first.fix) };
    if !missing(&others).await.is_empty() {
        return Ok(first.fix);
    }
    let mut fix = implement(&job, &FixContext { models: &others, ..job.bench.clone() }, &deadline).await?.fix;
    fix.notices.push(Fallback::new(fixer, others.for_stage(Stage::Fixer), &failure).notice());
    fix.stages.extend(first.fix.stages);
    fix.usage += first.fix.usage;
    Ok(fix)
}

async fn implement(job: &Job<'_>, bench: &FixContext<'_>, deadline: &Deadline) -> Result<Attempt, Error> {
    let Job { gates, context, demands, draft, keep, .. } = job;
    let spec = bench.models.for_stage(Stage::Fixer).spec();
    let mut fix = Fix::of(bench.checkout.head().cloned());
    if demands.is_empty() {
        let fix = fix.ended(FixOutcome::NothingToFix, "There is nothing to fix.");
        return Ok(Attempt { fix, failure_before_edits: None });
    }
    (fix.implementer, fix.findings, fix.threads) =
        (Some(spec.byline()), demands.findings.clone(), demands.threads.len());
    fix.assign(&demands.issues);
    fix.notices.extend(bench.policy.fix.gates.is_empty().then(|| NO_GATES.to_owned()));
    let contract = contract::of_fix(demands, context);
    let (runner, assignment) = implementer::engage(bench, draft, &contract, deadline).await?;
    let mut talk = runner.open(&assignment);
    let mut sequel = None;
    let mut failure_before_edits = None;
    let (outcome, reason) = loop {
        let worked = talk.next::<implementer::Account>(sequel.as_deref()).await;
        let before = std::mem::replace(&mut fix.patch, draft.patch().await?);
        fix.rounds.extend(worked.iter().map(|account| Round { summary: account.summary(), judgement: None }));
        keep(fix.clone()).await?;
        if fix.patch.is_empty() {
            failure_before_edits = worked.as_ref().err().cloned();
        }
        if let Some(ending) = obstacle(worked.err(), draft, fix.patch == before, fix.patch.is_empty())? {
            break ending;
        }
        let diff = review::change_of(draft.diff().await?).await?;
        if let Some(Excluded { path, reason }) = diff.manifest().excluded.first() {
            break (
                FixOutcome::Blocked,
                Some(format!("The fix edits `{path}`, which no reviewer reads ({reason}).")),
            );
        }
        let gated = CrossReview::after(gates.run(bench, &draft.workspace()).await?, None);
        let judgement =
            cross::judge(bench, gated, &diff, &contract, &Implementer::of_model(spec), deadline).await?;
        match record(&mut fix, judgement) {
            Some(ending) => break ending,
            None => sequel = Some(implementer::sequel(&*bench.store, &fix).await?),
        }
        keep(fix.clone()).await?;
    };
    drop(talk);
    let judgements = fix.rounds.iter().filter_map(|round| round.judgement.as_ref());
    fix.stages = runner.usage().into_iter().chain(judgements.flat_map(|it| it.stages.clone())).collect();
    fix.stages.iter().for_each(|stage| fix.usage += stage.usage);
    Ok(Attempt { fix: Fix { outcome, reason, ..fix }, failure_before_edits })
}

type Ending = (FixOutcome, Option<String>);

/// What ends a round before its gates.
fn obstacle(
    failure: Option<Failure>,
    draft: &Draft,
    is_same: bool,
    is_empty: bool,
) -> Result<Option<Ending>, Interrupted> {
    let protected: Vec<_> = draft
        .edited_paths()
        .iter()
        .filter(|path| is_protected(path))
        .map(|path| format!("`{path}`"))
        .collect();
    let (outcome, reason) = match failure {
        Some(Failure::Interrupted(interrupted)) => return Err(interrupted),
        Some(failure) => (FixOutcome::Incomplete, format!("The implementer failed: {failure}.")),
        None if !protected.is_empty() => {
            let rule = "Only a person may change workflows or what steers Tribunal";
            (FixOutcome::Blocked, format!("{rule}, and the fix edits {}.", protected.join(", ")))
        }
        None if is_empty => (FixOutcome::Blocked, "The implementer changed nothing.".to_owned()),
        None if is_same => {
            (FixOutcome::Blocked, "The implementer changed nothing more when it was asked to.".to_owned())
        }
        None => return Ok(None),
    };
    Ok(Some((outcome, Some(reason))))
}

/// Letter case is set aside, since it means nothing on many of the machines that will check the commit out.
fn is_protected(path: &RepoPath) -> bool {
    let lowered = RepoPath::new(path.as_str().to_lowercase());
    review::steers(path)
        || git::is_kept_from_models(path)
        || ONLY_FOR_PEOPLE.iter().any(|folder| lowered.is_under(folder) || lowered.as_str() == *folder)
        || [".github", SETTINGS_PATH].contains(&lowered.as_str())
}

/// Enters a round's judgement, and says how the fix ends if it does.
fn record(fix: &mut Fix, judgement: CrossReview) -> Option<Ending> {
    let is_red = judgement.gates.iter().any(|gate| gate.state == GateState::Red);
    if judgement.reviewer.is_some() {
        fix.assign(&judgement.blocking);
    }
    let ending = match judgement.outcome {
        Outcome::Passed => Some((FixOutcome::Fixed, None)),
        Outcome::Blocked if fix.rounds.len() < ROUNDS => None,
        Outcome::Blocked => {
            let left = if is_red { "a gate is still red" } else { "the cross-review still blocks" };
            Some((FixOutcome::Blocked, Some(format!("After {}, {left}.", count(ROUNDS, "round")))))
        }
        _ => Some((FixOutcome::Incomplete, judgement.obstacle.clone())),
    };
    if let Some(round) = fix.rounds.last_mut() {
        round.judgement = Some(judgement);
    }
    ending
}
