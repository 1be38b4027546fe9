//! The review job: confirm the head, fetch it, run the engine and store its report.

use std::sync::Arc;

use tokio::time::Instant;

use super::journal::StoredJournal;
use super::{Setback, Worker, reconcile};
use crate::config::{Policy, RepoSettings};
use crate::domain::{Cause, Context, Event, Progress, Pull, Report, Review};
use crate::store::{self, Claim};
use crate::{git, review};

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let started = Instant::now();
    let Some(pull) = reconcile::ask(worker, claim).await? else { return Ok(()) };
    if worker.store.reuse_report(claim).await? {
        tracing::info!("this change was reviewed before, and its report is used again");
        return Ok(());
    }
    tracing::info!(attempt = claim.task.attempt, "reviewing");

    let (checkout, context) = gather(worker, &pull).await?;
    let journal = Arc::new(StoredJournal::new(worker.store.clone(), claim.clone()));
    let finished = review::run(review::Job {
        checkout: &checkout,
        context,
        settings: &worker.settings,
        overrides: RepoSettings::default(),
        models: &worker.models,
        journal: journal.clone(),
        progress: logged(),
        ledger: Default::default(),
        full: false,
    })
    .await;
    checkout.close().await;
    let review::Finished { report, outage, .. } =
        finished.map_err(|error| journal.setback().unwrap_or(error.into()))?;

    let age = claim.task.age + started.elapsed();
    if let Some(setback) =
        outage.and_then(|outage| Setback::of_provider(&outage, age, &worker.settings.worker))
    {
        return Err(setback);
    }
    worker.store.finish_review(claim, &report).await?;
    // A gap's detail can quote a model, and so the code.
    let gaps: Vec<Cause> = report.review.gaps.iter().map(|gap| gap.cause).collect();
    let (findings, calls) = (report.review.findings.len(), report.review.usage.calls);
    tracing::info!(outcome = ?report.outcome, findings, calls, ?gaps, "reviewed");
    Ok(())
}

/// A review that cannot be done still ends in a report, so that its check run says why.
pub async fn give_up(worker: &Worker, claim: &Claim, reason: &str) -> Result<(), store::Error> {
    let stopped = Review::stopped(Cause::Service, format!("The review was given up: {reason}."));
    let review = Review { head: Some(claim.task.subject.head.clone()), ..stopped };
    let gate = Policy::resolve(&worker.settings, &RepoSettings::default()).gate;
    worker.store.fail_review(claim, &Report::new(review, gate), reason).await
}

async fn gather(worker: &Worker, pull: &Pull) -> Result<(git::Checkout, Context), Setback> {
    let client = worker.github.repository(&pull.repository);
    let checkout = async {
        let (url, token) = client.git_remote().await?;
        let fetch = git::Fetch {
            repo: pull.repository.id,
            url,
            token,
            pull: pull.number,
            head: pull.head.clone(),
            base_branch: pull.base_branch.clone(),
            default_branch: pull.default_branch.clone(),
        };
        Ok::<_, Setback>(worker.mirrors.check_out(fetch).await?)
    };
    tokio::try_join!(checkout, async { Ok(client.context(pull).await?) })
}

/// Leaves out what an agent is doing and why it failed, either of which can quote the code.
fn logged() -> Progress {
    let span = tracing::Span::current();
    Arc::new(move |event| match event {
        Event::Planned { strategy, items } => tracing::debug!(parent: &span, %strategy, items, "planned"),
        Event::Started { label } => tracing::debug!(parent: &span, label, "assignment started"),
        Event::Finished { label } => tracing::debug!(parent: &span, label, "assignment finished"),
        Event::Failed { label, .. } => tracing::debug!(parent: &span, label, "assignment failed"),
        Event::Working { .. } => {}
    })
}
