//! Collects the results of the pull requests in a merge group. The group's check shows the worst of them.

use std::collections::BTreeMap;

use super::Worker;
use crate::domain::job::JobKind;
use crate::domain::verdict::Conclusion;
use crate::domain::{Pull, PullNumber, Subject};
use crate::gate::ReviewState;
use crate::github::{Client, RetryPolicy};
use crate::queue::JobError;
use crate::service::{checks, pulls};
use crate::store::{Lease, NewTask};

pub async fn run(worker: &Worker, lease: &Lease) -> Result<(), JobError> {
    let task = &lease.task;
    let may_wait = task.age.as_secs() < worker.settings.worker.postpone_limit_seconds;
    let mut results = Vec::new();
    let members = members(worker, &worker.client(lease), &task.subject).await?;
    for (&number, pull) in &members {
        let is_queued = pull.open && !pull.draft && pull.target_branch() == task.subject.base_branch;
        if is_queued {
            match result_of(worker, pull).await? {
                None if may_wait => {
                    return Err(JobError::waiting(format!("the review of #{number} is not finished")));
                }
                result => results.push((number, result.unwrap_or(Conclusion::ActionRequired))),
            }
        } else if number == task.subject.pull
            || (pull.open && members.values().any(|upper| is_below(pull, upper)))
        {
            results.push((number, Conclusion::ActionRequired));
        }
        // Any other has been merged meanwhile, or only shares a head with a pull request of the queue.
    }
    let mut tx = worker.store.begin_for_pull(lease).await?;
    tx.save_result(task.id, &results).await?;
    tx.succeed(lease).await?;
    Ok(tx.commit().await?)
}

/// The webhook names only the last pull request. Those ahead of it in the queue show in the group's commits, and the
/// lower layers of a stack in its base branches.
async fn members(
    worker: &Worker,
    client: &Client,
    group: &Subject,
) -> Result<BTreeMap<PullNumber, Pull>, JobError> {
    let commits = match client.commits_ahead(&group.base_branch, &group.head).await {
        Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
            tracing::warn!("cannot list the group's commits, so only its own pull request counts: {error}");
            Vec::new()
        }
        commits => commits?,
    };
    let mut numbers = vec![group.pull];
    let mut tx = worker.store.read();
    for commit in &commits {
        let earlier_groups =
            tx.subjects_of_commit(JobKind::MergeGroup, group.repository.id, &commit.sha).await?;
        numbers.extend(earlier_groups.iter().map(|earlier| earlier.pull));
        for merged in commit.parents.iter().skip(1) {
            numbers.extend(
                tx.ready_pulls_at(group.repository.id, &merged.sha).await?.iter().map(|pull| pull.number),
            );
        }
    }

    let mut members = BTreeMap::new();
    let mut open_pulls = Vec::new();
    while let Some(number) = numbers.pop() {
        if members.contains_key(&number) {
            continue;
        }
        let pull = client.pull(number).await?;
        if pull.target_branch() != pull.base_branch {
            if open_pulls.is_empty() {
                open_pulls = client.open_pulls().await?;
            }
            let below = open_pulls.iter().filter(|lower| is_below(lower, &pull));
            numbers.extend(below.map(|layer| layer.number));
        }
        members.insert(number, pull);
    }
    Ok(members)
}

/// Whether `lower` is the next layer down in the stack of `upper`.
fn is_below(lower: &Pull, upper: &Pull) -> bool {
    upper.target_branch() != upper.base_branch && !lower.from_fork && lower.head_branch == upper.base_branch
}

/// `None` while its review is not finished.
async fn result_of(worker: &Worker, pull: &Pull) -> Result<Option<Conclusion>, JobError> {
    let subject = Subject::from(pull);
    let review = worker.store.read().last_review_of_head(&subject).await?;
    match review.filter(|review| review.subject.same_change(&subject)).as_ref().map(checks::review_state) {
        Some(ReviewState::Posting(conclusion) | ReviewState::Finished(conclusion)) => {
            return Ok(Some(conclusion));
        }
        Some(ReviewState::Queued | ReviewState::Running) => return Ok(None),
        Some(ReviewState::Exempt | ReviewState::Cancelled) | None => {}
    }
    if worker.policy(pull, None).await?.exempts_branch(pull) {
        return Ok(Some(Conclusion::Skipped));
    }
    let mut tx = worker.store.begin().await?;
    tx.lock_pull(&subject).await?;
    pulls::queue_refresh(&mut tx, &subject, NewTask::default()).await?;
    tx.commit().await?;
    Ok(None)
}
