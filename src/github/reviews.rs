//! The reviews of a pull request.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::error::if_found;
use super::models::WithId;
use super::{Client, Error};
use crate::domain::verdict::ReviewEvent;
use crate::domain::{LineRange, PullNumber, RepoPath, Sha, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReviewId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    /// Not submitted yet, so only the App can see it.
    Pending,
    Approved,
    ChangesRequested,
    #[serde(other)]
    Other,
}

/// A review that the App itself wrote.
#[derive(Clone, Debug, Deserialize)]
pub struct OwnReview {
    pub id: ReviewId,
    pub state: ReviewState,
    pub body: Option<String>,
    #[serde(rename = "commit_id")]
    pub commit: Option<Sha>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineComment {
    pub path: RepoPath,
    pub side: Side,
    pub lines: LineRange,
    pub body: String,
}

impl InlineComment {
    fn to_json(&self) -> Value {
        let side = match self.side {
            Side::Old => "LEFT",
            Side::New => "RIGHT",
        };
        let mut comment = json!({"path": self.path, "body": self.body, "line": self.lines.end, "side": side});
        if self.lines.start < self.lines.end {
            comment["start_line"] = self.lines.start.into();
            comment["start_side"] = side.into();
        }
        comment
    }
}

impl Client {
    /// Oldest first.
    pub async fn own_reviews(&self, pull: PullNumber) -> Result<Vec<OwnReview>, Error> {
        self.list_own(&format!("/pulls/{pull}/reviews"), |it: &OwnReview| {
            it.body.as_deref().unwrap_or_default()
        })
        .await
    }

    pub async fn create_pending_review(
        &self,
        pull: PullNumber,
        head: &Sha,
        body: &str,
        comments: &[InlineComment],
    ) -> Result<ReviewId, Error> {
        let comments: Vec<_> = comments.iter().map(InlineComment::to_json).collect();
        let review = json!({"commit_id": head, "body": body, "comments": comments});
        Ok(self.api().post::<WithId<ReviewId>>(&format!("/pulls/{pull}/reviews"), review).await?.id)
    }

    /// Counts up to 100. Returns `None` if the review no longer exists.
    pub async fn count_review_comments(
        &self,
        pull: PullNumber,
        id: ReviewId,
    ) -> Result<Option<usize>, Error> {
        let route = format!("/pulls/{pull}/reviews/{}/comments", id.0);
        let comments = if_found(self.api().list::<IgnoredAny>(&route, 100).await)?;
        Ok(comments.map(|comments| comments.len()))
    }

    pub async fn submit_review(
        &self,
        pull: PullNumber,
        id: ReviewId,
        event: ReviewEvent,
        body: &str,
    ) -> Result<(), Error> {
        let route = format!("/pulls/{pull}/reviews/{}/events", id.0);
        self.api().post::<IgnoredAny>(&route, json!({"event": event, "body": body})).await.map(drop)
    }

    /// Only a review's body can be edited, not its event.
    pub async fn edit_review(&self, pull: PullNumber, id: ReviewId, body: &str) -> Result<(), Error> {
        let route = format!("/pulls/{pull}/reviews/{}", id.0);
        self.api().put::<IgnoredAny>(&route, json!({"body": body})).await.map(drop)
    }

    /// Succeeds if the review is already deleted.
    pub async fn delete_pending_review(&self, pull: PullNumber, id: ReviewId) -> Result<(), Error> {
        if_found(self.api().delete(&format!("/pulls/{pull}/reviews/{}", id.0)).await).map(drop)
    }

    pub async fn dismiss_review(&self, pull: PullNumber, id: ReviewId, message: &str) -> Result<(), Error> {
        let route = format!("/pulls/{pull}/reviews/{}/dismissals", id.0);
        self.api().put::<IgnoredAny>(&route, json!({"message": message})).await.map(drop)
    }
}
