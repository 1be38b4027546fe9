//! Keeps each finding's thread in step with the ledger: one reply when it is fixed, and one if it comes back.

use super::Plan;
use super::history::History;
use super::marker::Marker;
use crate::domain::ledger::FixEvidence;
use crate::domain::{FindingId, PullNumber, Subject};
use crate::github::{Client, Error, OwnComment, RetryPolicy};
use crate::render;

const MAX_REPLY_BYTES: usize = 4000;

pub async fn update_threads(
    client: &Client,
    subject: &Subject,
    plan: &Plan,
    history: &History,
) -> Result<(), Error> {
    let Subject { pull, head, .. } = subject;
    let review = &plan.report.review;
    let open = review.findings.iter().map(|finding| (finding, None));
    let all = open.chain(review.fixed.iter().map(|fixed| (&fixed.finding, Some(&fixed.evidence))));
    let threaded: Vec<(_, Option<&FixEvidence>)> =
        all.filter(|(finding, _)| history.has_thread_for(finding)).collect();
    if threaded.is_empty() {
        return Ok(());
    }

    let comments = client.own_thread_comments(*pull).await?;
    let mut replies = Vec::new();
    for (finding, fix) in threaded {
        let Some(thread) = thread_of(&comments, &finding.id) else { continue };
        if is_marked_closed(&comments, thread) != fix.is_some() {
            let text = Marker::state(fix.is_some())
                .post(MAX_REPLY_BYTES, |_| render::thread_reply(head, fix, &plan.links));
            replies.push((thread, fix.is_some(), text));
        }
    }
    // The replies come last, since they tell a retry that nothing is left to do.
    let marks: Vec<_> = replies.iter().map(|(thread, fixed, _)| (*thread, *fixed)).collect();
    ignore_refusal(client.set_threads_resolved(*pull, &marks).await)?;
    for (thread, _, text) in replies {
        ignore_refusal(client.reply(*pull, thread, &text).await)?;
    }
    Ok(())
}

/// For findings that were dismissed or withdrawn. They are closed even if this fails.
pub async fn resolve_threads(client: &Client, pull: PullNumber, findings: &[&FindingId]) {
    let resolve = async {
        let comments = client.own_thread_comments(pull).await?;
        let threads: Vec<_> =
            findings.iter().filter_map(|id| Some((thread_of(&comments, id)?, true))).collect();
        client.set_threads_resolved(pull, &threads).await
    };
    if let Err(error) = resolve.await {
        tracing::warn!("cannot resolve a closed finding's thread: {error}");
    }
}

/// The text of an answer that withdraws its thread's finding. The thread then gets a reply if the finding comes back.
pub fn mark_withdrawal(text: &str) -> String {
    Marker::state(true).post(usize::MAX, |_| text.to_owned())
}

/// Whether the App's last word on the thread's state was "fixed" or "withdrawn".
fn is_marked_closed(comments: &[OwnComment], thread: i64) -> bool {
    let (closed, reopened) = (Marker::state(true), Marker::state(false));
    let closes = |reply: &OwnComment| closed.ends(&reply.body) || closed.ends_answer(&reply.body);
    let mut replies = comments.iter().filter(|comment| comment.in_reply_to_id == Some(thread));
    replies.rfind(|reply| closes(reply) || reopened.ends(&reply.body)).is_some_and(closes)
}

/// The first comment of the finding's thread.
pub fn thread_of(comments: &[OwnComment], finding: &FindingId) -> Option<i64> {
    let marker = Marker::finding(finding);
    comments
        .iter()
        .find(|comment| comment.in_reply_to_id.is_none() && marker.ends(&comment.body))
        .map(|it| it.id)
}

/// A thread that is locked or deleted must not fail the task.
fn ignore_refusal(result: Result<(), Error>) -> Result<(), Error> {
    match result {
        Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
            tracing::warn!("cannot update a thread: {error}");
            Ok(())
        }
        result => result,
    }
}
