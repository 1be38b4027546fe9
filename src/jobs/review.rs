//! Reviews a pull request: confirms its head, runs triage and the engine, and stores the report.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{Timelike, Utc};
use serde_json::json;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::triage::{self, ReviewInputs};
use super::worker::progress;
use super::{Worker, refresh_pull};
use crate::config::WorkerSettings;
use crate::domain::{Cause, Context, DepthSetting, Ledger, Report, Review, Scope, Task, TaskId};
use crate::queue::JobError;
use crate::service::reviews::{self, Completion};
use crate::store::{self, Lease};
use crate::telemetry::METRICS;
use crate::{publish, review};

const CONTEXT_KEY: &str = "context";
/// In seconds from the start of the UTC day before.
const ONE_MINUTE_PAST_MIDNIGHT: u32 = 24 * 3600 + 60;
const SETTINGS_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(worker: &Worker, lease: &Lease) -> Result<(), JobError> {
    let started = Instant::now();
    let models = worker.models.for_job_queued_at(SystemTime::now() - lease.task.age);
    let Some((pull, version)) = refresh_pull::run(worker, lease).await? else { return Ok(()) };
    if reviews::reuse_report(&worker.store, lease).await? {
        tracing::info!("this change was reviewed before, and its report is used again");
        return Ok(());
    }
    let Some(ReviewInputs { checkout, context, settings, policy, notice }) =
        triage::run(worker, lease, &pull, version).await?
    else {
        return Ok(());
    };
    let (scope, ledger) = reviews::start(&worker.store, lease).await?;
    let context = context_of_first_attempt(worker, lease, context).await?;
    tracing::info!(attempt = lease.task.attempt, "reviewing");

    let may_have_earlier_approval = ledger != Ledger::default();
    let has_work = Arc::new(Notify::new());
    let task_store = worker.task_store(lease);
    let mut input = review::Input {
        models: &models,
        full: scope >= Scope::Full,
        progress: progress(lease, has_work.clone()),
        ..worker.review_input(&checkout, context, &settings, ledger, task_store.clone()).await?
    };
    if scope == Scope::Deep {
        input.overrides.review.depth = Some(DepthSetting::Deep);
    }
    // An earlier approval is withdrawn as soon as the review finds something new to read.
    let withdrawal = async {
        has_work.notified().await;
        if may_have_earlier_approval {
            publish::withdraw_approval(&worker.client(lease), &pull, scope).await;
        }
        std::future::pending().await
    };
    let finished = tokio::select! { finished = review::run(input) => finished, never = withdrawal => never };
    drop(checkout);
    let review::Finished { mut report, ledger, outage } =
        finished.map_err(|error| task_store.cause_of(error))?;
    report.review.notices.extend(notice);

    let age = lease.task.age + started.elapsed();
    // If the provider sent `Retry-After`, the review is postponed. Other outages were retried for `model_outage_seconds`.
    let time_left = Duration::from_secs(worker.settings.worker.postpone_limit_seconds).saturating_sub(age);
    if let Some(wait) = outage.and_then(|outage| outage.retry_after)
        && !time_left.is_zero()
    {
        return Err(JobError::Outage(
            wait.min(time_left),
            "a model's provider is down or rate limiting".to_owned(),
        ));
    }
    // Only the causes are logged, because a gap's detail may contain source code.
    let gaps: Vec<Cause> = report.review.gaps.iter().map(|gap| gap.cause).collect();
    let outcome = report.outcome;
    let findings = report.review.findings.len();
    let calls = report.review.usage.calls;
    let completion = Completion { ledger, hold: policy.hold_drafts, ..completion(worker, lease, report) };
    reviews::finish(&worker.store, lease, completion).await?;
    METRICS.review(outcome, age);
    tracing::info!(%outcome, findings, calls, ?gaps, "reviewed");
    Ok(())
}

/// The description and discussion as the review's first attempt saw them. A new comment would change every prompt, and
/// no saved turn could be used.
async fn context_of_first_attempt(
    worker: &Worker,
    lease: &Lease,
    current: Context,
) -> Result<Context, store::Error> {
    let task = &lease.task;
    let saved = worker.store.checkpoint(lease, CONTEXT_KEY).await?;
    if let Some((saved_by, context)) =
        saved.and_then(|json| serde_json::from_str::<(TaskId, Context)>(&json).ok())
        && (saved_by == task.id || task.retries > 0)
    {
        return Ok(context);
    }
    worker.store.save_checkpoint(lease, CONTEXT_KEY, &json!([task.id, current]).to_string()).await?;
    Ok(current)
}

/// A review that cannot be done still ends in a report, so that its check run says why.
pub async fn give_up(worker: &Worker, lease: &Lease, reason: &str) -> Result<(), store::Error> {
    let stopped = Review::stopped(Cause::Service, format!("The review was given up: {reason}."));
    let review = Review { head: Some(lease.task.subject.head.clone()), ..stopped };
    // If the settings cannot be read, the built-in gate applies. The operator's default may be more lenient.
    let policy = worker.policy_within(lease, SETTINGS_TIMEOUT).await;
    let (gate, hold) = policy.map(|policy| (policy.gate, policy.hold_drafts)).unwrap_or_default();
    let completion = Completion {
        failure: Some(reason.to_owned()),
        hold,
        ..completion(worker, lease, Report::new(review, gate))
    };
    reviews::finish(&worker.store, lease, completion).await
}

fn completion(worker: &Worker, lease: &Lease, mut report: Report) -> Completion {
    let retry_in = retry_in(&report.review, &lease.task, &worker.settings.worker);
    report.review.retry_at =
        retry_in.map(|wait| Utc::now().timestamp_millis().saturating_add(wait.as_millis() as i64));
    Completion { report, ledger: None, retry_in, failure: None, hold: false }
}

/// Only transient failures are retried.
fn retry_in(review: &Review, task: &Task, settings: &WorkerSettings) -> Option<Duration> {
    if task.retries >= settings.max_retries {
        return None;
    }
    let backoff = settings.retry_seconds.saturating_mul(4_u64.saturating_pow(task.retries));
    let waits = review.gaps.iter().filter_map(|gap| match gap.cause {
        Cause::ModelUnavailable | Cause::Service => Some(backoff),
        Cause::DailyBudget => {
            Some(u64::from(ONE_MINUTE_PAST_MIDNIGHT - Utc::now().num_seconds_from_midnight()))
        }
        _ => None,
    });
    waits.max().map(Duration::from_secs)
}
