//! The review job: confirm the head, see that it is due a review, run the engine and store its report.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{Timelike, Utc};
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::engines::watched;
use super::journal::StoredJournal;
use super::triage::{self, Triage};
use super::{Setback, Worker, reconcile};
use crate::config::WorkerSettings;
use crate::domain::{Cause, Context, DepthSetting, Ledger, Pull, Report, Review, Scope, Task, TaskId};
use crate::store::{self, Claim, Ending};
use crate::telemetry::METRICS;
use crate::{git, publish, review};

const CONTEXT_KEY: &str = "context";
const SETTINGS_PATIENCE: Duration = Duration::from_secs(2);

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let started = Instant::now();
    let models = worker.models.for_job_queued_at(SystemTime::now() - claim.task.age);
    let Some(pull) = reconcile::ask(worker, claim).await? else { return Ok(()) };
    if worker.store.reuse_report(claim).await? {
        tracing::info!("this change was reviewed before, and its report is used again");
        return Ok(());
    }
    let Some((checkout, context, hold)) = admit(worker, claim, &pull).await? else { return Ok(()) };
    let (scope, ledger) = worker.store.go_ahead(claim).await?;
    let context = first_context(worker, claim, context).await?;
    tracing::info!(attempt = claim.task.attempt, "reviewing");

    let (may_be_approved, has_work) = (ledger != Ledger::default(), Arc::new(Notify::new()));
    let journal = Arc::new(StoredJournal::new(worker.store.clone(), claim.clone()));
    let mut job = review::Job {
        ledger,
        models: &models,
        full: scope >= Scope::Full,
        progress: watched(claim, has_work.clone()),
        ..worker.job_on(&checkout, context, journal.clone())
    };
    if scope == Scope::Deep {
        job.overrides.review.depth = Some(DepthSetting::Deep);
    }
    let withdrawal = async {
        has_work.notified().await;
        if may_be_approved {
            publish::withdraw_approval(&worker.client(claim), &pull, scope).await;
        }
        std::future::pending().await
    };
    let finished = tokio::select! { finished = review::run(job) => finished, never = withdrawal => never };
    checkout.close().await;
    let review::Finished { report, ledger, outage } =
        finished.map_err(|error| journal.setback().unwrap_or(error.into()))?;

    let age = claim.task.age + started.elapsed();
    if let Some(setback) =
        outage.and_then(|outage| Setback::of_provider(&outage, age, &worker.settings.worker))
    {
        return Err(setback);
    }
    // A gap's detail can quote a model, and so the code.
    let gaps: Vec<Cause> = report.review.gaps.iter().map(|gap| gap.cause).collect();
    let (outcome, findings, calls) =
        (report.outcome, report.review.findings.len(), report.review.usage.calls);
    worker.store.finish_review(claim, Ending { ledger, hold, ..ending(worker, claim, report) }).await?;
    METRICS.review(outcome, age);
    tracing::info!(%outcome, findings, calls, ?gaps, "reviewed");
    Ok(())
}

/// The description and discussion as the review's first attempt saw them. A new comment would change every prompt, and
/// no saved turn could be used.
async fn first_context(worker: &Worker, claim: &Claim, current: Context) -> Result<Context, store::Error> {
    let task = &claim.task;
    let saved = worker.store.step(claim, CONTEXT_KEY).await?;
    if let Some((saved_by, context)) =
        saved.and_then(|json| serde_json::from_str::<(TaskId, Context)>(&json).ok())
        && (saved_by == task.id || task.retries > 0)
    {
        return Ok(context);
    }
    worker.store.save_step(claim, CONTEXT_KEY, &json!([task.id, current]).to_string()).await?;
    Ok(current)
}

/// A review that cannot be done still ends in a report, so that its check run says why.
pub async fn give_up(worker: &Worker, claim: &Claim, reason: &str) -> Result<(), store::Error> {
    let stopped = Review::stopped(Cause::Service, format!("The review was given up: {reason}."));
    let review = Review { head: Some(claim.task.subject.head.clone()), ..stopped };
    // The operator's default may be more lenient than settings that cannot be read.
    let policy = worker.policy_within(claim, SETTINGS_PATIENCE).await;
    let (gate, hold) = policy.map(|policy| (policy.gate, policy.hold_drafts)).unwrap_or_default();
    let ending =
        Ending { failure: Some(reason.to_owned()), hold, ..ending(worker, claim, Report::new(review, gate)) };
    worker.store.finish_review(claim, ending).await
}

/// Fetches the change if it is to be reviewed, and says whether its review is to be held. Otherwise the task has ended.
async fn admit(
    worker: &Worker,
    claim: &Claim,
    pull: &Pull,
) -> Result<Option<(git::Checkout, Context, bool)>, Setback> {
    loop {
        let standing = worker.store.standing(claim).await?;
        let hold = triage::hold(worker, pull, &standing).await?;
        let gathered = if hold.is_none() { Some(worker.gather(pull).await?) } else { None };
        let policy = worker.policy(pull, gathered.as_ref().map(|(checkout, _)| checkout)).await?;
        match triage::decide(worker, claim, pull, &standing, hold, &policy).await? {
            Triage::GoAhead => {
                return Ok(gathered.map(|(checkout, context)| (checkout, context, policy.hold_drafts)));
            }
            Triage::Settled => return Ok(None),
            Triage::Overtaken => {}
        }
    }
}

fn ending(worker: &Worker, claim: &Claim, mut report: Report) -> Ending {
    let retry_in = retry_in(&report.review, &claim.task, &worker.settings.worker);
    report
        .review
        .notices
        .extend(retry_in.map(|_| "What is missing will be tried again without being asked.".to_owned()));
    Ending { report, ledger: None, retry_in, failure: None, hold: false }
}

/// Only what time can mend is tried again.
fn retry_in(review: &Review, task: &Task, settings: &WorkerSettings) -> Option<Duration> {
    let backoff = settings.retry_seconds.saturating_mul(4_u64.saturating_pow(task.retries));
    let waits = review.gaps.iter().filter_map(|gap| match gap.cause {
        Cause::ModelUnavailable | Cause::Service => Some(backoff),
        Cause::DailyBudget => Some(u64::from(86_460 - Utc::now().num_seconds_from_midnight())),
        _ => None,
    });
    waits.max().filter(|_| task.retries < settings.max_retries).map(Duration::from_secs)
}
