//! The reviews of a pull request.

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::transport::Request;
use super::user::{self, User};
use super::{Client, Error};
use crate::domain::verdict::ReviewEvent;
use crate::domain::{LineRange, PullNumber, RepoPath, Sha, Side};

/// Each reply in a thread is a review too, so a long argument has many.
const MAX_REVIEWS: usize = 3000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ReviewId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    /// Not submitted yet, and so seen by nobody but the App.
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
    /// Oldest first. They are told by their author, since anyone can copy their text.
    pub async fn own_reviews(&self, pull: PullNumber) -> Result<Vec<OwnReview>, Error> {
        #[derive(Deserialize)]
        struct Listed {
            user: Option<User>,
            #[serde(flatten)]
            review: OwnReview,
        }

        let path = format!("/pulls/{pull}/reviews");
        let (login, all) = tokio::try_join!(self.login(), self.newest::<Listed>(&path, MAX_REVIEWS))?;
        Ok(all.into_iter().filter(|one| user::is(one.user.as_ref(), &login)).map(|one| one.review).collect())
    }

    pub async fn create_pending_review(
        &self,
        pull: PullNumber,
        head: &Sha,
        body: &str,
        comments: &[InlineComment],
    ) -> Result<ReviewId, Error> {
        #[derive(Deserialize)]
        struct Created {
            id: ReviewId,
        }

        let comments: Vec<_> = comments.iter().map(InlineComment::to_json).collect();
        let review = json!({"commit_id": head, "body": body, "comments": comments});
        Ok(self.write(Method::POST, &format!("/pulls/{pull}/reviews"), review).await?.json::<Created>()?.id)
    }

    /// Counts to a hundred at most. Nothing if the review is gone.
    pub async fn count_review_comments(
        &self,
        pull: PullNumber,
        id: ReviewId,
    ) -> Result<Option<usize>, Error> {
        let url = self.url(&format!("/pulls/{pull}/reviews/{}/comments?per_page=100", id.0));
        match self.get::<Vec<serde::de::IgnoredAny>>(url).await {
            Err(error) if error.is_not_found() => Ok(None),
            result => Ok(Some(result?.len())),
        }
    }

    pub async fn submit_review(
        &self,
        pull: PullNumber,
        id: ReviewId,
        event: ReviewEvent,
        body: &str,
    ) -> Result<(), Error> {
        let path = format!("/pulls/{pull}/reviews/{}/events", id.0);
        self.write(Method::POST, &path, json!({"event": event, "body": body})).await.map(drop)
    }

    /// Only a review's body can be edited, and not its event.
    pub async fn edit_review(&self, pull: PullNumber, id: ReviewId, body: &str) -> Result<(), Error> {
        self.write(Method::PUT, &format!("/pulls/{pull}/reviews/{}", id.0), json!({"body": body}))
            .await
            .map(drop)
    }

    /// One that is gone already is no error.
    pub async fn delete_pending_review(&self, pull: PullNumber, id: ReviewId) -> Result<(), Error> {
        let url = self.url(&format!("/pulls/{pull}/reviews/{}", id.0));
        match self.send(Request::new(Method::DELETE, url)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn dismiss_review(&self, pull: PullNumber, id: ReviewId, message: &str) -> Result<(), Error> {
        let path = format!("/pulls/{pull}/reviews/{}/dismissals", id.0);
        self.write(Method::PUT, &path, json!({"message": message})).await.map(drop)
    }
}
