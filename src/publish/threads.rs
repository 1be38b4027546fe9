//! Keeps each finding's thread in step with the ledger: one reply when it is fixed, and one if it comes back.

use super::marker::Marker;
use super::said::Said;
use crate::domain::ledger::FixEvidence;
use crate::domain::{FindingId, PullNumber, Report, Sha};
use crate::github::{Client, Error, OwnComment, RetryPolicy};
use crate::render::{self, Links};

const MAX_REPLY_BYTES: usize = 4000;

pub async fn tend(
    client: &Client,
    pull: PullNumber,
    head: &Sha,
    report: &Report,
    said: &Said,
    links: &Links,
) -> Result<(), Error> {
    let review = &report.review;
    let open = review.findings.iter().map(|finding| (finding, None));
    let all = open.chain(review.fixed.iter().map(|fixed| (&fixed.finding, Some(&fixed.remedy))));
    let threaded: Vec<(_, Option<&FixEvidence>)> =
        all.filter(|(finding, _)| said.has_thread_for(finding)).collect();
    if threaded.is_empty() {
        return Ok(());
    }

    let comments = client.own_thread_comments(pull).await?;
    let mut replies = Vec::new();
    for (finding, fix) in threaded {
        let Some(thread) = thread_of(&comments, &finding.id) else { continue };
        let own_replies = comments.iter().rev().filter(|comment| comment.in_reply_to_id == Some(thread));
        let told = |body: &str| [true, false].into_iter().find(|&fixed| Marker::state(fixed).ends(body));
        if own_replies.filter_map(|reply| told(&reply.body)).next().unwrap_or(false) != fix.is_some() {
            let text = Marker::state(fix.is_some())
                .post(MAX_REPLY_BYTES, |_| render::thread_reply(head, fix, links));
            replies.push((thread, fix.is_some(), text));
        }
    }
    // The replies come last, since it is by them that a repeat knows that nothing is left to do.
    let marks: Vec<_> = replies.iter().map(|(thread, fixed, _)| (*thread, *fixed)).collect();
    bear(client.mark_threads(pull, &marks).await)?;
    for (thread, _, text) in replies {
        bear(client.reply(pull, thread, &text).await)?;
    }
    Ok(())
}

/// The first comment of the finding's thread.
pub fn thread_of(comments: &[OwnComment], finding: &FindingId) -> Option<i64> {
    let marker = Marker::finding(finding);
    comments
        .iter()
        .find(|comment| comment.in_reply_to_id.is_none() && marker.ends(&comment.body))
        .map(|it| it.id)
}

/// A thread that is locked or deleted must not keep the check from its conclusion.
fn bear(result: Result<(), Error>) -> Result<(), Error> {
    match result {
        Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
            tracing::warn!("a thread stays as it is: {error}");
            Ok(())
        }
        result => result,
    }
}
