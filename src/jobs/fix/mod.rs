//! Fixes findings, in three steps that each survive a crash: run the fix loop, push, and reply.

mod push;
mod targets;

use futures::FutureExt;

use super::{Worker, preconditions};
use crate::domain::Pull;
use crate::domain::command::Source;
use crate::domain::fix::{Fix, FixOutcome};
use crate::domain::job::{FixRequest, JobKind};
use crate::fix::{self, Commands};
use crate::github;
use crate::queue::JobError;
use crate::render::{self, Destination};
use crate::service::ledgers;
use crate::store::Lease;

/// This checkpoint is saved when the fix loop has ended.
const LOOP_ENDED: &str = "fix/worked";

pub async fn run(worker: &Worker, lease: &Lease, request: &FixRequest) -> Result<(), JobError> {
    let store = &worker.store;
    let has_ended = store.checkpoint(lease, LOOP_ENDED).await?.is_some();
    let mut fix = match stored_report(worker, lease).await? {
        Some(fix) if has_ended => fix,
        earlier => {
            let patch = earlier.map(|fix| fix.patch).unwrap_or_default();
            let fix = or_earlier(run_loop(worker, lease, request, &patch).await?, &patch);
            lease.flush_usage().await;
            let mut tx = store.begin_leased(lease).await?;
            tx.save_result(lease.task.id, &fix).await?;
            tx.save_checkpoint(lease, LOOP_ENDED, "").await?;
            tx.commit().await?;
            fix
        }
    };
    if fix.outcome == FixOutcome::Fixed && fix.commit.is_none() {
        fix = push::push(worker, lease, fix).await?;
        store.save_result(lease, &fix).await?;
    }
    tracing::info!(outcome = ?fix.outcome, rounds = fix.rounds.len(), "the fix has ended");
    post_report(worker, lease, request).await?;
    Ok(store.succeed(lease).await?)
}

pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    request: &FixRequest,
    reason: &str,
) -> Result<(), JobError> {
    let stored = stored_report(worker, lease).await?;
    let mut fix = stored.unwrap_or_else(|| Fix::new(Some(lease.task.subject.head.clone())));
    if fix.commit.is_none() && fix.reason.is_none() {
        fix = fix.ended(FixOutcome::Incomplete, format!("The fix was given up: {reason}."));
        fix.notices.extend(push::unconfirmed_notice(worker, lease).await?);
        worker.store.save_result(lease, &fix).await?;
    }
    post_report(worker, lease, request).await
}

async fn stored_report(worker: &Worker, lease: &Lease) -> Result<Option<Fix>, JobError> {
    Ok(worker.store.read().result(lease.task.id).await?)
}

/// The report is read back, since the store adds the usage of every attempt. It concerns everyone on the pull request, so
/// it is posted even if the API asked for it.
async fn post_report(worker: &Worker, lease: &Lease, request: &FixRequest) -> Result<(), JobError> {
    let fix = stored_report(worker, lease).await?;
    let fix = fix.ok_or_else(|| JobError::Retryable("the fix's report is not stored".to_owned()))?;
    let text = render::fix(&fix, Destination::Comment, Some(&worker.page_of(lease)));
    worker.reply(lease, request.source.unwrap_or(Source::Check), &text).await
}

/// An attempt that has no patch of its own keeps the one that an interrupted attempt left.
fn or_earlier(mut fix: Fix, patch: &str) -> Fix {
    if fix.patch.is_empty() && !patch.is_empty() {
        fix.patch = patch.to_owned();
        fix.notices.push("The patch is that of an attempt which was interrupted.".to_owned());
    }
    fix
}

async fn run_loop(
    worker: &Worker,
    lease: &Lease,
    request: &FixRequest,
    earlier: &str,
) -> Result<Fix, JobError> {
    let subject = &lease.task.subject;
    let client = worker.client(lease);
    let stopped = |why: String| Ok(Fix::new(Some(subject.head.clone())).ended(FixOutcome::Incomplete, why));
    let pull = client.pull(subject.pull).await?;
    if !subject.is_at(&pull) {
        return stopped(push::MOVED.to_owned());
    }
    let layers = worker.layers(&pull, None).await?;
    if let Some(reason) = preconditions::why_not_allowed(worker, &layers, "Fixing") {
        return stopped(reason);
    }
    let policy = layers.policy();
    let sandboxed = Commands::sandboxed(&worker.settings).await;
    let mut missing = fix::model_problems(&worker.models).await;
    missing.extend(sandboxed.as_ref().err().map(ToString::to_string));
    missing.extend(why_cannot_push(&client, &pull).await?);
    let commands = match sandboxed {
        Ok(commands) if missing.is_empty() => commands,
        _ => return stopped(format!("The fix cannot start: {}.", missing.join("; and "))),
    };
    preconditions::wait_for(worker, subject, [JobKind::Review, JobKind::CrossReview]).await?;
    let ledger = ledgers::load(&mut worker.store.read(), subject).await?;
    let selection =
        preconditions::selection(worker, lease, request.source, &request.selection, &ledger).await?;
    let targets = match selection.pick(ledger.open_findings()) {
        Ok(findings) => targets::collect(worker, lease, findings, selection.is_all()).await?,
        Err(id) => return stopped(format!("This pull request has no open finding `{id}`.")),
    };
    let (checkout, context) =
        tokio::try_join!(worker.check_out(&pull), async { Ok(client.requirements(&pull).await?) })?;
    let task_store = worker.task_store(lease);
    let save_progress = |fix| task_store.save_fix(or_earlier(fix, earlier)).boxed();
    let fix_context = worker.fix_context(&checkout, &policy, task_store.clone());
    let result = fix::run(fix::Input {
        fix_context,
        commands: &commands,
        context: &context,
        targets,
        draft: checkout.draft(),
        save_progress: &save_progress,
    })
    .await;
    drop(checkout);
    result.map_err(|error| task_store.cause_of(error))
}

async fn why_cannot_push(client: &github::Client, pull: &Pull) -> Result<Option<String>, JobError> {
    if pull.from_fork {
        return Ok(Some(
            "the App has no right to push to a fork; run `tribunal fix` in a clone of it".to_owned(),
        ));
    }
    if pull.head_branch == pull.default_branch {
        return Ok(Some(
            "the pull request's branch is the default one, to which Tribunal never pushes".to_owned(),
        ));
    }
    match client.push_remote().await {
        Err(error @ github::Error::Permission { .. }) => {
            Ok(Some(format!("there is no right to push, as {error}")))
        }
        remote => Ok(remote.map(|_| None)?),
    }
}
