//! Carries out a plan: the review, then the threads of earlier findings, and the verdicts that it replaces.

use super::posting::Posting;
use super::said::Said;
use super::{Error, Plan, threads};
use crate::domain::{Pull, Scope, Subject};
use crate::github::{self, Client, OwnReview, RetryPolicy, ReviewState};
use crate::store::{Claim, Store};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applied {
    /// The check is the caller's to conclude, with these notes on what GitHub refused.
    Published { notes: Vec<String> },
    /// The pull request has moved on. Nothing was posted, and the check is the caller's to cancel.
    Stale,
}

/// Safe to repeat, whichever step an earlier attempt stopped at.
pub async fn apply(client: &Client, plan: &Plan, store: &Store, claim: &Claim) -> Result<Applied, Error> {
    let subject = &claim.task.subject;
    let mut posting = Posting::resume(client, plan, store, claim).await?;
    let reviews = loop {
        let pull = client.pull(subject.pull).await?;
        let reviews = client.own_reviews(subject.pull).await?;
        if !subject.is_ready_at(&pull) {
            posting.abandon(&reviews).await;
            return Ok(Applied::Stale);
        }
        match posting.advance(&pull, &reviews).await {
            Ok(Applied::Published { .. }) => break reviews,
            Ok(Applied::Stale) => return Ok(Applied::Stale),
            Err(Error::GitHub(error)) => posting.recover(error).await?,
            Err(error) => return Err(error),
        }
    };

    // Posting may have waited on a throttle, long enough for the task to be superseded.
    posting.save().await?;
    let unposted = posting.refusal().map(|error| format!("The review could not be posted: {error}."));
    let undismissed = dismiss_outdated(client, subject, plan, &reviews).await?;
    threads::tend(client, subject.pull, &subject.head, &plan.report, &Said::of(&reviews), &plan.links)
        .await?;
    Ok(Applied::Published { notes: unposted.into_iter().chain(undismissed).collect() })
}

/// For a head that has something new to review. If this fails, publishing the review does it.
///
/// An approval of this very head holds through a full or deep review, but not through a change of the base branch.
pub async fn withdraw_approval(client: &Client, pull: &Pull, scope: Scope) {
    let message = format!("The approval does not cover {}, which is being reviewed.", pull.head.short());
    let withdraw = async {
        for review in client.own_reviews(pull.number).await? {
            let holds = scope >= Scope::Full && review.commit.as_ref() == Some(&pull.head);
            if review.state == ReviewState::Approved && !holds {
                client.dismiss_review(pull.number, review.id, &message).await?;
            }
        }
        Ok::<_, github::Error>(())
    };
    if let Err(error) = withdraw.await {
        tracing::warn!("an earlier approval stays for now: {error}");
    }
}

/// A comment clears neither an earlier request for changes nor an approval. Gives a note for the check if
/// GitHub refuses, as it does where a branch rule says who may dismiss.
async fn dismiss_outdated(
    client: &Client,
    subject: &Subject,
    plan: &Plan,
    reviews: &[OwnReview],
) -> Result<Option<String>, github::Error> {
    let (head, mut note) = (subject.head.short(), None);
    for review in reviews {
        let message = match review.state {
            ReviewState::ChangesRequested if plan.lifts_block() => match &plan.report.review.overridden {
                Some(_) => format!("A maintainer has overridden the review of {head}."),
                None => format!("Nothing blocks {head}."),
            },
            ReviewState::Approved if !plan.approves() => format!("The review of {head} does not approve."),
            _ => continue,
        };
        match client.dismiss_review(subject.pull, review.id, &message).await {
            Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
                tracing::warn!("an outdated review stays: {error}");
                note = Some(format!("A maintainer needs to dismiss Tribunal's earlier review: {error}."));
            }
            result => result?,
        }
    }
    Ok(note)
}
