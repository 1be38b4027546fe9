//! The publish job: takes a stored report to GitHub.

use super::{Setback, Worker};
use crate::github::{CheckId, Client};
use crate::publish::{self, Applied, Plan, Target};
use crate::render::Links;
use crate::store::Claim;

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (store, client, subject) = (&worker.store, worker.client(claim), &claim.task.subject);
    let (plan, check) = (plan(worker, claim, &client).await?, store.check(claim).await?);
    let target = Target {
        pull: subject.pull,
        head: subject.head.clone(),
        base_branch: subject.base_branch.clone(),
        external_id: check.external_id,
        check: check.run.map(CheckId),
    };
    match publish::apply(&client, target, &plan, store, claim).await? {
        Applied::Published => {
            store.published(claim).await?;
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
    let stored = worker.store.report(claim).await?;
    Ok(Plan::new(&stored.report, &Links { repository: client.web_url() }, &stored.marker))
}
