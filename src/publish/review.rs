//! Posts a plan's review, and dismisses the App's earlier verdicts that it replaces.

use serde::{Deserialize, Serialize};

use super::history::History;
use super::submit::{Posting, Step};
use super::{Error, Plan};
use crate::domain::{Checkpoints, Pull, Scope, Subject};
use crate::github::{self, Client, OwnReview, RetryPolicy, ReviewState};

/// The stored result of a publish task.
#[derive(Default, Serialize, Deserialize)]
pub struct Posted {
    /// What GitHub refused. The check shows these above the report.
    pub notes: Vec<String>,
    /// Why GitHub would not take the review, if it would not.
    #[serde(skip)]
    pub refusal: Option<String>,
    /// What the App had said before this review.
    #[serde(skip)]
    pub history: History,
}

/// Safe to repeat, wherever an earlier attempt stopped. Returns `None`, and posts nothing, if the pull request has changed.
pub async fn post_review(
    client: &Client,
    checkpoints: &dyn Checkpoints,
    subject: &Subject,
    plan: &Plan,
) -> Result<Option<Posted>, Error> {
    let mut posting = Posting::resume(client, checkpoints, subject, plan).await?;
    let reviews = loop {
        let pull = client.pull(subject.pull).await?;
        let reviews = client.own_reviews(subject.pull).await?;
        if !subject.is_ready_at(&pull) {
            posting.abandon(&reviews).await;
            return Ok(None);
        }
        match posting.advance(&pull, &reviews).await {
            Ok(Step::Done) => break reviews,
            Ok(Step::Stale) => return Ok(None),
            Err(Error::GitHub(error)) => posting.recover(error).await?,
            Err(error) => return Err(error),
        }
    };

    // Posting may have waited for a rate limit, long enough for the task to be superseded.
    posting.save().await?;
    let refusal = posting.refusal().map(ToString::to_string);
    let mut notes =
        Vec::from_iter(refusal.as_ref().map(|error| format!("The review could not be posted: {error}.")));
    notes.extend(dismiss_outdated(client, subject, plan, &reviews).await?);
    Ok(Some(Posted { notes, refusal, history: History::of(&reviews) }))
}

/// Whether a request for changes that Tribunal made of this very head still stands.
pub async fn has_blocking_review(client: &Client, subject: &Subject) -> Result<bool, github::Error> {
    let reviews = client.own_reviews(subject.pull).await?;
    Ok(reviews
        .iter()
        .any(|it| it.state == ReviewState::ChangesRequested && it.commit.as_ref() == Some(&subject.head)))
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
        tracing::warn!("cannot dismiss an earlier approval yet: {error}");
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
    let head = subject.head.short();
    let mut note = None;
    for review in reviews {
        let message = match review.state {
            ReviewState::ChangesRequested if plan.lifts_block() => match &plan.report.review.overridden {
                Some(_) => format!("The review of {head} has been overridden."),
                None => format!("Nothing blocks {head}."),
            },
            ReviewState::Approved if !plan.approves() => format!("The review of {head} does not approve."),
            _ => continue,
        };
        match client.dismiss_review(subject.pull, review.id, &message).await {
            Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
                tracing::warn!("cannot dismiss an outdated review: {error}");
                note = Some(format!("A maintainer needs to dismiss Tribunal's earlier review: {error}."));
            }
            result => result?,
        }
    }
    Ok(note)
}
