//! Proves findings one at a time, and posts each result in its finding's thread. It changes neither check nor branch.

use super::{Worker, preconditions};
use crate::domain::command::Source;
use crate::domain::document::Document;
use crate::domain::job::{JobKind, ProveRequest};
use crate::domain::proof::ProofReport;
use crate::domain::selection::Selection;
use crate::domain::{Finding, Stage};
use crate::fix::{Commands, NO_TEST_FILE, Prover};
use crate::publish;
use crate::queue::JobError;
use crate::render::{self, Destination};
use crate::service::{ledgers, proofs};
use crate::store::Lease;

const MOVED: &str = "The pull request was pushed to, retargeted or closed. Ask again for its new head.";
const FORK: &str =
    "Tribunal runs no code from a fork. If you trust it, run `tribunal prove` in a clone of it.";
const DRAFT: &str = "The review is held as a draft, and a proof would publish its findings. Post it first.";

pub async fn run(worker: &Worker, lease: &Lease, request: &ProveRequest) -> Result<(), JobError> {
    let mut report = stored_report(worker, lease).await?;
    post_proofs(worker, lease, request, &report).await?;
    if report.outcome.is_none() {
        let report = match prove_all(worker, lease, request, &mut report).await? {
            None => report.finished(),
            Some(reason) => report.stopped(reason),
        };
        worker.store.save_result(lease, &report).await?;
        tracing::info!(outcome = ?report.outcome, proofs = report.proofs.len(), "the proofs have ended");
    }
    post_summary(worker, lease, request).await?;
    Ok(worker.store.succeed(lease).await?)
}

pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    request: &ProveRequest,
    reason: &str,
) -> Result<(), JobError> {
    let report = stored_report(worker, lease).await?;
    if report.outcome.is_none() {
        worker.store.save_result(lease, &report.stopped(format!("It was given up: {reason}."))).await?;
    }
    post_summary(worker, lease, request).await
}

async fn stored_report(worker: &Worker, lease: &Lease) -> Result<ProofReport, JobError> {
    let stored = worker.store.read().result(lease.task.id).await?;
    Ok(stored.unwrap_or_else(|| ProofReport::new(Some(lease.task.subject.head.clone()))))
}

/// Adds the proofs that `report` lacks. Returns why it stopped early, if it did.
async fn prove_all(
    worker: &Worker,
    lease: &Lease,
    request: &ProveRequest,
    report: &mut ProofReport,
) -> Result<Option<String>, JobError> {
    let subject = &lease.task.subject;
    let client = worker.client(lease);
    let pull = client.pull(subject.pull).await?;
    if !subject.is_at(&pull) {
        return Ok(Some(MOVED.to_owned()));
    }
    if pull.from_fork {
        return Ok(Some(FORK.to_owned()));
    }
    let layers = worker.layers(&pull, None).await?;
    if let Some(reason) = preconditions::why_not_allowed(worker, &layers, "Proving") {
        return Ok(Some(reason));
    }
    let policy = layers.policy();
    let sandboxed = Commands::sandboxed(&worker.settings).await;
    let mut missing = Vec::from_iter(worker.models.for_stage(Stage::Fixer).check().await.err());
    missing.extend(sandboxed.as_ref().err().map(ToString::to_string));
    missing.extend(policy.fix.test_file.is_none().then(|| NO_TEST_FILE.to_owned()));
    let (Ok(commands), Some(script), []) = (sandboxed, &policy.fix.test_file, missing.as_slice()) else {
        return Ok(Some(format!("The proof cannot start: {}.", missing.join("; and "))));
    };
    // Publishing opens the threads that the proofs go to.
    preconditions::wait_for(worker, subject, [JobKind::Review, JobKind::Publish]).await?;
    let review = last_review(worker, lease).await?;
    if review.as_ref().is_some_and(|document| document.is_draft) {
        return Ok(Some(DRAFT.to_owned()));
    }
    let ledger = ledgers::load(&mut worker.store.read(), subject).await?;
    let selection =
        preconditions::selection(worker, lease, request.source, &request.selection, &ledger).await?;
    let mut selected = if request.is_automatic {
        not_yet_tried(worker, lease, &selection, ledger.open_findings()).await?
    } else {
        match selection.pick(ledger.open_findings()) {
            Ok(findings) => findings,
            Err(id) => return Ok(Some(format!("This pull request has no open finding `{id}`."))),
        }
    };
    // What a person left out of the review stays off GitHub, unless it is asked for by its id.
    selected
        .retain(|finding| selection.names(finding) || !review.as_ref().is_some_and(|it| it.omits(finding)));
    let findings = report.choose(selected, &selection);
    if findings.is_empty() {
        return Ok(None);
    }

    let (checkout, context) =
        tokio::try_join!(worker.check_out(&pull), async { Ok(client.requirements(&pull).await?) })?;
    let task_store = worker.task_store(lease);
    let fix_context = worker.fix_context(&checkout, &policy, task_store.clone());
    let prover = Prover { fix_context, commands: &commands, context: &context, script };
    for (index, finding) in findings.iter().enumerate() {
        if index > 0 && !subject.is_at(&client.pull(subject.pull).await?) {
            return Ok(Some(MOVED.to_owned()));
        }
        prover.prove(finding, report).await.map_err(|error| task_store.cause_of(error))?;
        worker.store.save_result(lease, report).await?;
        post_proofs(worker, lease, request, report).await?;
    }
    Ok(None)
}

async fn last_review(worker: &Worker, lease: &Lease) -> Result<Option<Document>, JobError> {
    let tx = &mut worker.store.read();
    let Some(review) = tx.last_reported_review(&lease.task.subject).await? else { return Ok(None) };
    Ok(tx.document(review).await?)
}

/// Those of the `open` findings that the selection names, and that have no proof on this pull request.
async fn not_yet_tried(
    worker: &Worker,
    lease: &Lease,
    selection: &Selection,
    mut open: Vec<Finding>,
) -> Result<Vec<Finding>, JobError> {
    let earlier = proofs::of_pull(&mut worker.store.read(), &lease.task.subject).await?;
    open.retain(|finding| selection.names(finding) && proofs::latest(&earlier, &finding.id).is_none());
    Ok(open)
}

/// Posts each proof once: in its finding's thread, or in the conversation if the finding has none.
async fn post_proofs(
    worker: &Worker,
    lease: &Lease,
    request: &ProveRequest,
    report: &ProofReport,
) -> Result<(), JobError> {
    let client = worker.client(lease);
    let checkpoints = worker.task_store(lease);
    for proof in &report.proofs {
        let posted_key = format!("prove/posted {}", proof.id);
        // A model's outage or a spent budget is no news about the finding.
        let is_wanted = proof.attempts > 0 || !request.is_automatic;
        if !is_wanted || worker.store.checkpoint(lease, &posted_key).await?.is_some() {
            continue;
        }
        let comments = client.own_thread_comments(lease.task.subject.pull).await?;
        let thread = publish::thread_of(&comments, &proof.id);
        let place = thread.map_or(Source::Check, |thread| Source::Thread { comment: thread, thread });
        let text =
            render::proof(proof, report.head.as_ref(), Destination::Comment, Some(&worker.page_of(lease)));
        let posted =
            publish::reply(&client, &*checkpoints, &lease.task, place, Some(proof.id.as_str()), &text).await;
        posted.map_err(|error| checkpoints.cause_of(error))?;
        worker.store.save_checkpoint(lease, &posted_key, "").await?;
    }
    Ok(())
}

/// Answers a comment, unless the one proof that it asked for has just been posted in the same thread.
async fn post_summary(worker: &Worker, lease: &Lease, request: &ProveRequest) -> Result<(), JobError> {
    let Some(source) = request.source else { return Ok(()) };
    let report = stored_report(worker, lease).await?;
    if let (Source::Thread { thread, .. }, [proof], None) = (source, report.proofs.as_slice(), &report.reason)
    {
        let comments = worker.client(lease).own_thread_comments(lease.task.subject.pull).await?;
        if publish::thread_of(&comments, &proof.id) == Some(thread) {
            return Ok(());
        }
    }
    worker.reply(lease, source, &render::proof_summary(&report, Destination::Comment)).await
}
