//! Carries out a plan: the review, then the dismissal of verdicts that it replaces, and last the check.

use super::check::Check;
use super::posting::Posting;
use super::{Error, Plan};
use crate::domain::{Pull, PullNumber, Sha};
use crate::github::{self, CheckId, Client, OwnReview, Remedy, ReviewState};
use crate::store::{Claim, Store};

/// What was reviewed, and the check run that reports on it.
#[derive(Clone, Debug)]
pub struct Target {
    pub pull: PullNumber,
    pub head: Sha,
    pub base_branch: String,
    pub external_id: String,
    pub check: Option<CheckId>,
}

impl Target {
    /// GitHub itself takes a review of any commit that the pull request ever had.
    pub(super) fn is_current(&self, pull: &Pull) -> bool {
        pull.open && !pull.draft && pull.head == self.head && pull.base_branch == self.base_branch
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Applied {
    Published,
    /// The pull request has moved on. Nothing was posted, and the check is the caller's to cancel.
    Stale,
}

/// Safe to repeat, whichever step an earlier attempt stopped at.
pub async fn apply(
    client: &Client,
    target: Target,
    plan: &Plan,
    store: &Store,
    claim: &Claim,
) -> Result<Applied, Error> {
    let mut posting = Posting::resume(client, &target, plan, store, claim).await?;
    let reviews = loop {
        let pull = client.pull(target.pull).await?;
        let reviews = client.own_reviews(target.pull).await?;
        if !target.is_current(&pull) {
            posting.abandon(&reviews).await;
            return Ok(Applied::Stale);
        }
        match posting.advance(&pull, &reviews).await {
            Ok(Applied::Published) => break reviews,
            Ok(Applied::Stale) => return Ok(Applied::Stale),
            Err(Error::GitHub(error)) => posting.recover(error).await?,
            Err(error) => return Err(error),
        }
    };

    // Posting may have waited on a throttle, long enough for the task to be superseded.
    posting.save().await?;
    let unposted = posting.refusal().map(|error| format!("The review could not be posted: {error}."));
    let undismissed = dismiss_outdated(client, &target, plan, &reviews).await?;
    let notes: Vec<_> = unposted.into_iter().chain(undismissed).collect();

    let check = Check { client, head: &target.head, external_id: &target.external_id };
    check.finish(target.check, plan.conclusion, &plan.check_output(&notes)).await?;
    Ok(Applied::Published)
}

/// A comment clears neither an earlier request for changes nor an approval. Gives a note for the check if
/// GitHub refuses, as it does where a branch rule says who may dismiss.
async fn dismiss_outdated(
    client: &Client,
    target: &Target,
    plan: &Plan,
    reviews: &[OwnReview],
) -> Result<Option<String>, github::Error> {
    let (head, mut note) = (target.head.short(), None);
    for review in reviews {
        let message = match review.state {
            ReviewState::ChangesRequested if plan.lifts_block => {
                format!("The review of {head} does not block.")
            }
            ReviewState::Approved if !plan.approves() => format!("The review of {head} does not approve."),
            _ => continue,
        };
        match client.dismiss_review(target.pull, review.id, &message).await {
            Err(error) if error.remedy() == Remedy::GiveUp => {
                tracing::warn!("an outdated review stays: {error}");
                note = Some(format!("A maintainer needs to dismiss Tribunal's earlier review: {error}."));
            }
            result => result?,
        }
    }
    Ok(note)
}
