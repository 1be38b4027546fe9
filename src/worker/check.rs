//! The check job: moves a review's check run until it shows what it should.

use std::time::Duration;

use tokio::time::timeout;

use super::{Setback, Worker};
use crate::domain::Pull;
use crate::domain::verdict::Mode;
use crate::github::{CheckId, Client};
use crate::publish::{self, Pending};
use crate::store::{Claim, Move};

const SETTINGS_PATIENCE: Duration = Duration::from_secs(10);

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (store, client, head) = (&worker.store, worker.client(claim), &claim.task.subject.head);
    while let Some(next) = store.next_move(claim).await? {
        let check = store.check(claim).await?;
        let (name, known) = (&check.external_id, check.run.map(CheckId));
        let run = match &next {
            Move::Queue if is_exempt(worker, claim, &client).await => {
                store.exempt(claim).await?;
                store.moved(claim, &next, None).await?;
                continue;
            }
            Move::Queue => Some(publish::pending(&client, head, name, Pending::Queued, known).await?),
            Move::Start => Some(publish::pending(&client, head, name, Pending::Running, known).await?),
            Move::Cancel { reason } => {
                publish::cancel(&client, head, name, known, reason).await?;
                known
            }
            Move::Conclude => {
                let plan = super::publish::plan(worker, claim, &client).await?;
                match super::publish::conclude(worker, claim, &client, &plan, &[]).await? {
                    Some(run) => Some(CheckId(run)),
                    None => return Ok(store.leave_open(claim).await?),
                }
            }
        };
        store.moved(claim, &next, run.map(|run| run.0)).await?;
        tracing::debug!(made = ?next, "moved the check run");
    }
    Ok(())
}

/// Until a review has a run, an earlier pass speaks for its commit, and the wait for the allowance can be an hour.
/// Changing a run creates nothing, so it need not wait for that. The review may be another than the task's own,
/// since a commit's later tasks wait behind this one.
pub async fn close_gate_if_paced(
    worker: &Worker,
    claim: &Claim,
    ended: Result<(), Setback>,
) -> Result<(), Setback> {
    if matches!(ended, Err(Setback::WriteLimit(..))) && worker.store.commit_awaits_run(claim).await? {
        let client = worker.client(claim);
        let passes = publish::passes(&client, &claim.task.subject.head).await?;
        if !passes.is_empty() && !is_advisory(worker, claim).await {
            publish::withdraw_passes(&client, passes).await?;
        }
    }
    ended
}

/// In doubt the check gates.
async fn is_advisory(worker: &Worker, claim: &Claim) -> bool {
    worker
        .policy_within(claim, SETTINGS_PATIENCE)
        .await
        .is_some_and(|policy| policy.gate.mode == Mode::Advisory)
}

/// In doubt the run is made: a pending check does no harm, and a missing one may leave an old result standing.
async fn is_exempt(worker: &Worker, claim: &Claim, client: &Client) -> bool {
    let subject = &claim.task.subject;
    let ask = async {
        if !worker.store.may_be_exempt(claim).await? {
            return Ok(false);
        }
        let pull = Pull { base_branch: subject.base_branch.clone(), ..client.pull(subject.pull).await? };
        Ok::<_, Setback>(
            pull.base_branch != pull.default_branch
                && worker.policy(&pull, None).await?.exempts_branch(&pull),
        )
    };
    matches!(timeout(SETTINGS_PATIENCE, ask).await, Ok(Ok(true)))
}
