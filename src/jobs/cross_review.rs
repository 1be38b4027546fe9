//! Waits for the head's CI, has another model family judge the change, and replies with what it found.

use std::time::Duration;

use super::Worker;
use crate::domain::command::Source;
use crate::domain::cross::{CrossReview, GateResult, GateState};
use crate::domain::job::CrossReviewRequest;
use crate::fix::{self, Implementer};
use crate::queue::JobError;
use crate::render::{self, Destination};
use crate::store::Lease;

const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);

pub async fn run(worker: &Worker, lease: &Lease, request: &CrossReviewRequest) -> Result<(), JobError> {
    let store = &worker.store;
    if stored_report(worker, lease).await?.is_none() {
        let Some(review) = judge(worker, lease, request).await? else {
            let wait = (lease.task.age / 8).clamp(Duration::from_secs(1), MAX_POLL_INTERVAL);
            return Ok(store.postpone(lease, wait, "waiting for CI").await?);
        };
        store.save_result(lease, &review).await?;
    }
    post_report(worker, lease, request).await?;
    Ok(store.succeed(lease).await?)
}

pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    request: &CrossReviewRequest,
    reason: &str,
) -> Result<(), JobError> {
    if stored_report(worker, lease).await?.is_none() {
        let blank = CrossReview::from_gates(Vec::new(), Some(lease.task.subject.head.clone()));
        worker.store.save_result(lease, &blank.stopped(format!("It was given up: {reason}."))).await?;
    }
    post_report(worker, lease, request).await
}

async fn stored_report(worker: &Worker, lease: &Lease) -> Result<Option<CrossReview>, JobError> {
    Ok(worker.store.read().result(lease.task.id).await?)
}

/// The report is read back, since the store adds the usage of every attempt. It concerns everyone on the pull request, so
/// it is posted even if the API asked for it.
async fn post_report(worker: &Worker, lease: &Lease, request: &CrossReviewRequest) -> Result<(), JobError> {
    let review = stored_report(worker, lease).await?;
    let review =
        review.ok_or_else(|| JobError::Retryable("the cross-review's report is not stored".to_owned()))?;
    worker
        .reply(
            lease,
            request.source.unwrap_or(Source::Check),
            &render::cross_review(&review, Destination::Comment),
        )
        .await
}

/// `None` while CI is still running.
async fn judge(
    worker: &Worker,
    lease: &Lease,
    request: &CrossReviewRequest,
) -> Result<Option<CrossReview>, JobError> {
    let task = &lease.task;
    let client = worker.client(lease);
    let stopped = |gates, why: &str| {
        Ok(Some(CrossReview::from_gates(gates, Some(task.subject.head.clone())).stopped(why)))
    };
    let pull = client.pull(task.subject.pull).await?;
    if !task.subject.is_at(&pull) {
        return stopped(
            Vec::new(),
            "The pull request changed before the reviewer was called. Ask again for its new head.",
        );
    }
    let layers = worker.layers(&pull, None).await?;
    if let Some(problem) = layers.problem() {
        return stopped(Vec::new(), &problem);
    }
    let policy = layers.policy();
    let gates: Vec<_> = client.ci(&pull).await?.into_iter().map(GateResult::from).collect();
    let any = |state| gates.iter().any(|gate| gate.state == state);
    if any(GateState::Red) {
        return Ok(Some(CrossReview::from_gates(gates, Some(pull.head))));
    }
    // Right after a push, CI may not have shown itself yet.
    let is_early = gates.is_empty() && task.age.as_secs() < worker.settings.worker.debounce_seconds;
    if (any(GateState::Pending) || is_early) && task.age < policy.fix.ci_wait {
        return Ok(None);
    }
    if any(GateState::Pending) {
        return stopped(
            gates,
            "CI did not finish in time (`fix.ci_wait_seconds`), so no reviewer was called.",
        );
    }
    let (checkout, description) =
        tokio::try_join!(worker.check_out(&pull), async { Ok(client.requirements(&pull).await?) })?;
    let credits = [checkout.credits().await?, Vec::from_iter(pull.author.clone())].concat();
    let task_store = worker.task_store(lease);
    let no_ci = gates.is_empty().then(|| "No CI has reported on this commit.".to_owned());
    let context = worker.fix_context(&checkout, &policy, task_store.clone());
    let judged = fix::review_change(
        &context,
        gates,
        &fix::contract_for_pull(&description),
        &Implementer::of_change(request.implementer.clone(), &credits),
    )
    .await;
    drop(checkout);
    let mut review = judged.map_err(|error| task_store.cause_of(error))?;
    let unlinked = description
        .linked_issues
        .is_empty()
        .then(|| "No issue is linked, so the contract is the description alone.".to_owned());
    review.notices.extend(no_ci.into_iter().chain(unlinked));
    tracing::info!(outcome = %review.outcome, "cross-reviewed");
    Ok(Some(review))
}
