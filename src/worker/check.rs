//! The check job: moves a review's check run until it shows what it should.

use super::{Setback, Worker};
use crate::github::CheckId;
use crate::publish::{self, Pending};
use crate::store::{Claim, Move};

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (store, client, head) = (&worker.store, worker.client(claim), &claim.task.subject.head);
    while let Some(next) = store.next_move(claim).await? {
        let check = store.check(claim).await?;
        let (name, known) = (&check.external_id, check.run.map(CheckId));
        let run = match &next {
            Move::Queue => Some(publish::pending(&client, head, name, Pending::Queued, known).await?),
            Move::Start => Some(publish::pending(&client, head, name, Pending::Running, known).await?),
            Move::Cancel { reason } => {
                publish::cancel(&client, head, name, known, reason).await?;
                known
            }
            Move::Conclude => {
                let plan = super::publish::plan(worker, claim, &client).await?;
                Some(publish::conclude(&client, head, name, known, &plan).await?)
            }
        };
        store.moved(claim, &next, run.map(|run| run.0)).await?;
        tracing::debug!(made = ?next, "moved the check run");
    }
    Ok(())
}
