//! Gets a review onto a pull request exactly once.
//!
//! Losing a lease cannot stop a request, and a submitted review cannot be deleted. So the review is created as pending,
//! its id is saved as a checkpoint, and only that id is submitted, which GitHub allows once.

use serde::{Deserialize, Serialize};

use super::backoff::Backoff;
use super::history::History;
use super::{Error, Plan};
use crate::domain::{Checkpoints, Interrupted, Pull, Subject};
use crate::github::{self, Client, InlineComment, OwnReview, RetryPolicy, ReviewId, ReviewState};

const CHECKPOINT: &str = "publish/review";

/// What survives a crash.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The one review that may be submitted.
    pending: Option<ReviewId>,
    /// GitHub rejected the inline comments, so their findings are in the body.
    body_only: bool,
}

pub(super) enum Step {
    Done,
    /// The pull request changed before the review was submitted.
    Stale,
}

pub(super) struct Posting<'a> {
    client: &'a Client,
    subject: &'a Subject,
    plan: &'a Plan,
    checkpoints: &'a dyn Checkpoints,
    progress: Progress,
    backoff: Backoff,
    /// Whether the review that was last tried had inline comments.
    has_comments: bool,
    refusal: Option<github::Error>,
}

impl<'a> Posting<'a> {
    pub async fn resume(
        client: &'a Client,
        checkpoints: &'a dyn Checkpoints,
        subject: &'a Subject,
        plan: &'a Plan,
    ) -> Result<Self, Interrupted> {
        let saved = checkpoints.load(CHECKPOINT).await?;
        let progress = saved.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        Ok(Self {
            client,
            subject,
            plan,
            checkpoints,
            progress,
            backoff: Backoff::default(),
            has_comments: false,
            refusal: None,
        })
    }

    /// Fails once the lease is lost, which is why it comes before writes.
    pub async fn save(&self) -> Result<(), Interrupted> {
        self.checkpoints.save(CHECKPOINT, serde_json::json!(self.progress).to_string()).await
    }

    /// Why GitHub will not take the review, if it will not.
    pub fn refusal(&self) -> Option<&github::Error> {
        self.refusal.as_ref()
    }

    /// Does whatever is left to do, given the App's `reviews` as they are now.
    pub async fn advance(&mut self, pull: &Pull, reviews: &[OwnReview]) -> Result<Step, Error> {
        if reviews.iter().any(|review| review.state != ReviewState::Pending && self.is_this(review)) {
            self.refusal = None;
            return Ok(Step::Done);
        }
        self.save().await?;
        let is_own = pull.author == Some(self.client.login().await?);
        let review = self.plan.review(&History::of(reviews), is_own);
        self.has_comments = review.as_ref().is_some_and(|review| !review.comments.is_empty());
        let Some(review) = review.filter(|_| self.refusal.is_none()) else {
            self.delete_quietly(pending(reviews).map(|review| review.id).collect()).await;
            return Ok(Step::Done);
        };
        let (body, comments) = if self.progress.body_only {
            (&review.whole_body, &[][..])
        } else {
            (&review.body, &review.comments[..])
        };
        self.adopt_or_delete_orphans(reviews, comments.len()).await?;

        let Self { client, subject, .. } = *self;
        let id = match self.progress.pending {
            Some(id) => id,
            None => {
                let id = self.create(body, comments).await?;
                // Creating can take many seconds, and this is the last moment at which nothing has been said.
                if !subject.is_ready_at(&client.pull(subject.pull).await?) {
                    self.delete_quietly(vec![id]).await;
                    return Ok(Step::Stale);
                }
                id
            }
        };
        client.submit_review(subject.pull, id, review.event, body).await?;
        Ok(Step::Done)
    }

    /// A pending review whose id was never stored blocks every other. It is taken over if it is this review
    /// with all its `comments`, since a request that was too slow to be answered would be so again.
    async fn adopt_or_delete_orphans(&mut self, reviews: &[OwnReview], comments: usize) -> Result<(), Error> {
        let client = self.client;
        let pull = self.subject.pull;
        let stored = self.progress.pending;
        for orphan in pending(reviews) {
            if Some(orphan.id) == stored {
                continue;
            }
            if self.is_this(orphan) && client.count_review_comments(pull, orphan.id).await? == Some(comments)
            {
                self.progress.pending = Some(orphan.id);
                self.save().await?;
            } else {
                client.delete_pending_review(pull, orphan.id).await?;
            }
        }
        Ok(())
    }

    async fn create(&mut self, body: &str, comments: &[InlineComment]) -> Result<ReviewId, Error> {
        let id =
            self.client.create_pending_review(self.subject.pull, &self.subject.head, body, comments).await?;
        self.progress.pending = Some(id);
        if let Err(error) = self.save().await {
            self.delete_quietly(vec![id]).await;
            return Err(error.into());
        }
        Ok(id)
    }

    /// Decides how to go on after `advance` failed, or gives the error back if only time will help. Even a
    /// refusal is followed by another check, since it may be GitHub's way to say that the review is there.
    pub async fn recover(&mut self, error: github::Error) -> Result<(), github::Error> {
        if error.is_ambiguous() {
            return self.backoff.wait(error).await;
        }
        if error.retry_policy() != RetryPolicy::GiveUp {
            return Err(error);
        }
        let had_pending = self.progress.pending.take().is_some();
        if error.is_pending_review() || (had_pending && error.is_not_found()) {
            // Another worker has created a pending review, or has taken ours for an orphan.
            self.refusal = self.backoff.wait(error).await.err();
        } else if error.is_invalid() && self.has_comments && !self.progress.body_only {
            // One bad anchor fails the whole review, and GitHub does not say which.
            tracing::warn!("moving the findings into the review's body: {error}");
            self.progress.body_only = true;
        } else {
            tracing::warn!("the review cannot be posted: {error}");
            self.refusal = Some(error);
        }
        Ok(())
    }

    /// Leaves nothing of this review behind. Any other pending review may be its successor's.
    pub async fn abandon(&self, reviews: &[OwnReview]) {
        let ours = pending(reviews).filter(|review| self.is_this(review)).map(|review| review.id).collect();
        self.delete_quietly(ours).await;
    }

    fn is_this(&self, review: &OwnReview) -> bool {
        let is_marked = review.body.as_deref().is_some_and(|body| self.plan.marker.ends(body));
        let is_of_head = review.commit.as_ref().is_none_or(|commit| *commit == self.subject.head);
        Some(review.id) == self.progress.pending || (is_marked && is_of_head)
    }

    /// Nobody sees one that stays, and the next review deletes it.
    async fn delete_quietly(&self, ids: Vec<ReviewId>) {
        for id in ids {
            if let Err(error) = self.client.delete_pending_review(self.subject.pull, id).await {
                tracing::info!("cannot delete a pending review yet: {error}");
            }
        }
    }
}

fn pending(reviews: &[OwnReview]) -> impl Iterator<Item = &OwnReview> {
    reviews.iter().filter(|review| review.state == ReviewState::Pending)
}
