//! The merge group job: gives a merge queue's commit the outcomes of the pull requests in it.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{Setback, Worker};
use crate::domain::verdict::Conclusion;
use crate::domain::{PullNumber, Sighting};
use crate::github::{CheckOutput, Client, RetryPolicy};
use crate::store::Claim;
use crate::{publish, render};

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (client, task) = (worker.client(claim), &claim.task);
    let mut results = Vec::new();
    for pull in members(worker, claim, &client).await? {
        match result_of(worker, claim, &client, pull).await? {
            Standing::Elsewhere => {}
            Standing::Is(conclusion) => results.push((pull, conclusion)),
            // The run is made only at the end, so there is none to be left unfinished.
            Standing::Pending if task.age.as_secs() < worker.settings.worker.postpone_limit_seconds => {
                return Err(Setback::Outage(
                    Duration::ZERO,
                    format!("the review of #{pull} is not finished"),
                ));
            }
            Standing::Pending => results.push((pull, Conclusion::ActionRequired)),
        }
    }

    let conclusion =
        results.iter().map(|(_, conclusion)| *conclusion).max().unwrap_or(Conclusion::ActionRequired);
    let lines: Vec<_> =
        results.iter().map(|(pull, conclusion)| format!("- #{pull}: `{conclusion}`")).collect();
    let title = if conclusion.passes() {
        "Every pull request in this group may merge"
    } else {
        "A pull request in this group has not passed"
    };
    let summary = format!(
        "A merge group is not reviewed again. It has the worst result of these:\n\n{}",
        lines.join("\n")
    );
    conclude(worker, claim, conclusion, title, summary).await?;
    Ok(worker.store.done(claim).await?)
}

/// Without a check, the whole queue would wait for its timeout.
pub async fn give_up(worker: &Worker, claim: &Claim, reason: &str) -> Result<(), Setback> {
    let (title, summary) = ("This group could not be checked", render::line(reason));
    conclude(worker, claim, Conclusion::ActionRequired, title, summary).await
}

async fn conclude(
    worker: &Worker,
    claim: &Claim,
    conclusion: Conclusion,
    title: &str,
    summary: String,
) -> Result<(), Setback> {
    let output = CheckOutput { title: title.to_owned(), summary, buttons: Vec::new() };
    let head = &claim.task.subject.head;
    publish::conclude(&worker.client(claim), head, &format!("group-{head}"), None, conclusion, &output)
        .await?;
    Ok(())
}

/// The event names only the last pull request. Those ahead of it in the queue show in its commits.
async fn members(worker: &Worker, claim: &Claim, client: &Client) -> Result<BTreeSet<PullNumber>, Setback> {
    let group = &claim.task.subject;
    let commits = match client.commits_ahead(&group.base_branch, &group.head).await {
        Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
            tracing::warn!("only the group's own pull request is known: {error}");
            Vec::new()
        }
        commits => commits?,
    };
    let ids: Vec<_> = commits.iter().map(|commit| &commit.sha).collect();
    let merged: Vec<_> =
        commits.iter().flat_map(|commit| commit.parents.iter().skip(1)).map(|parent| &parent.sha).collect();
    Ok(worker.store.group_members(claim, &ids, &merged).await?.into_iter().chain([group.pull]).collect())
}

enum Standing {
    Is(Conclusion),
    Pending,
    /// It has been merged meanwhile, or only shares a head with a pull request of the queue.
    Elsewhere,
}

async fn result_of(
    worker: &Worker,
    claim: &Claim,
    client: &Client,
    number: PullNumber,
) -> Result<Standing, Setback> {
    let (group, pull) = (&claim.task.subject, client.pull(number).await?);
    if !pull.open || pull.draft || pull.base_branch != group.base_branch {
        return Ok(if number == group.pull {
            Standing::Is(Conclusion::ActionRequired)
        } else {
            Standing::Elsewhere
        });
    }
    let peers = worker.store.peers(claim, &pull.head).await?;
    if let Some(peer) = peers.iter().find(|peer| peer.pull == number && peer.base_branch == pull.base_branch)
    {
        return Ok(peer.conclusion.map_or(Standing::Pending, Standing::Is));
    }
    if worker.policy(&pull, None).await?.exempts_branch(&pull) {
        return Ok(Standing::Is(Conclusion::Skipped));
    }
    worker.store.notice(&Sighting::from(&pull).subject, false).await?;
    Ok(Standing::Pending)
}
