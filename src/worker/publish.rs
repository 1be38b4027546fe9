//! The publish job: takes a stored report to GitHub.

use super::{Setback, Worker};
use crate::github::{CheckId, Client};
use crate::publish::{self, Applied, Plan};
use crate::render::Links;
use crate::store::Claim;

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (store, client) = (&worker.store, worker.client(claim));
    let plan = plan(worker, claim, &client).await?;
    match publish::apply(&client, &plan, store, claim).await? {
        Applied::Published { notes } => {
            let run = conclude(worker, claim, &client, &plan, &notes).await?;
            store.published(claim, run, plan.is_of_draft()).await?;
            tracing::info!("published");
        }
        Applied::Stale => {
            store.withhold(claim).await?;
            tracing::info!("not published, since the pull request has moved on");
        }
    }
    Ok(())
}

pub async fn plan(worker: &Worker, claim: &Claim, client: &Client) -> Result<Plan, Setback> {
    Ok(Plan::of(&worker.store.document_for(claim).await?, Links { repository: client.web_url() }))
}

/// Ends the review's check run and returns its id, unless it must wait for another pull request on its commit.
pub async fn conclude(
    worker: &Worker,
    claim: &Claim,
    client: &Client,
    plan: &Plan,
    notes: &[String],
) -> Result<Option<i64>, Setback> {
    let (store, subject) = (&worker.store, &claim.task.subject);
    let (check, peers) = (store.check(claim).await?, store.peers(claim, &subject.head).await?);
    let others: Vec<_> = peers
        .iter()
        .filter(|peer| peer.pull != subject.pull)
        .map(|peer| (peer.pull, peer.conclusion))
        .collect();
    let Some((conclusion, output)) = plan.check(notes, &others) else { return Ok(None) };
    let run = publish::conclude(
        client,
        &subject.head,
        &check.external_id,
        check.run.map(CheckId),
        conclusion,
        &output,
    )
    .await?;
    Ok(Some(run.0))
}
