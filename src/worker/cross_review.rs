//! The cross-review job: wait for the head's CI, have another family judge the change, and say what it found.

use std::sync::Arc;
use std::time::Duration;

use super::journal::StoredJournal;
use super::{Setback, Worker};
use crate::config::SETTINGS_PATH;
use crate::domain::command::{Commission, Work};
use crate::domain::cross::{CrossReview, GateResult, GateState};
use crate::fix::{self, Implementer};
use crate::publish;
use crate::render::{self, Medium};
use crate::store::Claim;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let store = &worker.store;
    let (request, stored) = store.commission::<CrossReview>(claim.task.id).await?;
    if stored.is_none() {
        let Some(review) = judge(worker, claim, &request).await? else {
            let pause = (claim.task.age / 8).clamp(Duration::from_secs(1), LONGEST_PAUSE);
            return Ok(store.postpone(claim, pause, "waiting for CI").await?);
        };
        store.keep(claim, &review, None).await?;
    }
    post_report(worker, claim).await?;
    Ok(store.done(claim).await?)
}

pub async fn give_up(worker: &Worker, claim: &Claim, reason: &str) -> Result<(), Setback> {
    let (_, stored) = worker.store.commission(claim.task.id).await?;
    let blank = CrossReview::after(Vec::new(), Some(claim.task.subject.head.clone()));
    let review = stored.unwrap_or_else(|| blank.stopped(format!("It was given up: {reason}.")));
    worker.store.keep(claim, &review, None).await?;
    post_report(worker, claim).await
}

/// Reads the report back, as the store adds what every attempt used.
async fn post_report(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (request, stored) = worker.store.commission(claim.task.id).await?;
    let review =
        stored.ok_or_else(|| Setback::Failure("the cross-review's report is not stored".to_owned()))?;
    let text = render::cross_review(&review, Medium::Comment);
    Ok(publish::answer(&worker.client(claim), request.place_of_answer(), &text, &worker.store, claim).await?)
}

/// Nothing while CI is still awaited.
async fn judge(worker: &Worker, claim: &Claim, request: &Commission) -> Result<Option<CrossReview>, Setback> {
    let (task, client) = (&claim.task, worker.client(claim));
    let stopped =
        |gates, why: &str| Ok(Some(CrossReview::after(gates, Some(task.subject.head.clone())).stopped(why)));
    let pull = client.pull(task.subject.pull).await?;
    if !task.subject.is_at(&pull) {
        return stopped(
            Vec::new(),
            "The pull request changed before the reviewer was called. Ask again for its new head.",
        );
    }
    let policy = match worker.strict_policy(&pull).await? {
        Ok(policy) => policy,
        Err(problem) => {
            return stopped(Vec::new(), &format!("`{SETTINGS_PATH}` on the default branch, {problem}."));
        }
    };
    let gates: Vec<_> = client.ci(&pull).await?.into_iter().map(GateResult::from).collect();
    let any = |state| gates.iter().any(|gate| gate.state == state);
    if any(GateState::Red) {
        return Ok(Some(CrossReview::after(gates, Some(pull.head))));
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
    let (checkout, promises) =
        tokio::try_join!(worker.check_out(&pull), async { Ok(client.promises(&pull).await?) })?;
    let stated = if let Work::CrossReview(stated) = &request.work { stated.clone() } else { None };
    let credits = [checkout.credits().await?, Vec::from_iter(pull.author.clone())].concat();
    let journal = Arc::new(StoredJournal::new(worker.store.clone(), claim.clone()));
    let no_ci = gates.is_empty().then(|| "No CI has reported on this commit.".to_owned());
    let bench = worker.bench(&checkout, &policy, journal.clone());
    let judged = fix::review_change(
        &bench,
        gates,
        &fix::of_pull(&promises),
        &Implementer::of_change(stated, &credits),
    )
    .await;
    checkout.close().await;
    let mut review = judged.map_err(|error| journal.setback().unwrap_or(error.into()))?;
    let unlinked = promises
        .linked_issues
        .is_empty()
        .then(|| "No issue is linked, so the contract is the description alone.".to_owned());
    review.notices.extend(no_ci.into_iter().chain(unlinked));
    tracing::info!(outcome = %review.outcome, "cross-reviewed");
    Ok(Some(review))
}
