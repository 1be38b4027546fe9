//! Collects what a fix is to address: findings, blocking issues of a cross-review, and unresolved threads.

use std::collections::HashMap;

use crate::domain::command::{self, Role};
use crate::domain::cross::CrossReview;
use crate::domain::fix::FixTargets;
use crate::domain::job::JobKind;
use crate::domain::{DiscussionComment, Finding};
use crate::github::Client;
use crate::jobs::Worker;
use crate::publish;
use crate::queue::JobError;
use crate::service::proofs;
use crate::store::Lease;

const MAX_THREADS: usize = 50;

/// With `is_all`, people's own threads and the last cross-review's blocking issues count too.
pub async fn collect(
    worker: &Worker,
    lease: &Lease,
    findings: Vec<Finding>,
    is_all: bool,
) -> Result<FixTargets, JobError> {
    let client = worker.client(lease);
    let pull = lease.task.subject.pull;
    let own = client.own_thread_comments(pull).await?;
    let chosen: Vec<_> =
        findings.iter().filter_map(|finding| publish::thread_of(&own, &finding.id)).collect();
    let is_wanted = |first: i64| chosen.contains(&first) || is_all && own.iter().all(|it| it.id != first);
    let mut roles = HashMap::new();
    let mut threads = Vec::new();
    let unresolved = client.unresolved_threads(pull).await?;
    for (_, comments) in unresolved.into_iter().filter(|(first, _)| is_wanted(*first)).take(MAX_THREADS) {
        threads.push(of_writers(&client, comments, &mut roles).await?);
    }
    threads.retain(|comments| !comments.is_empty());
    let mut issues = Vec::new();
    if is_all {
        let reviews: Vec<CrossReview> =
            worker.store.read().results_of_head(JobKind::CrossReview, &lease.task.subject).await?;
        issues = reviews
            .into_iter()
            .find(|review| review.reviewer.is_some())
            .map(|it| it.blocking)
            .unwrap_or_default();
    }
    let stored = proofs::of_pull(&mut worker.store.read(), &lease.task.subject).await?;
    let of_head = stored.into_iter().filter(|it| it.head.as_ref() == Some(&lease.task.subject.head));
    Ok(FixTargets { findings, issues, threads, proofs: of_head.map(|it| it.proof).collect() })
}

/// What is pushed must not be steered by someone who could not push it, so only writers' comments count.
async fn of_writers(
    client: &Client,
    comments: Vec<DiscussionComment>,
    roles: &mut HashMap<String, Role>,
) -> Result<Vec<DiscussionComment>, JobError> {
    let mut kept = Vec::new();
    for comment in comments {
        let role = match roles.get(&comment.author) {
            Some(role) => *role,
            None => client.role(&comment.author).await?,
        };
        roles.insert(comment.author.clone(), role);
        let is_only_a_command =
            comment.body.lines().count() == 1 && !command::parse(&comment.body, None).is_empty();
        kept.extend((role >= Role::Writer && !is_only_a_command).then_some(comment));
    }
    Ok(kept)
}
