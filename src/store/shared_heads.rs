//! A check belongs to a commit, and several open pull requests can have the same one at their head.
//!
//! GitHub goes by the commit's newest run, so that run must be an open pull request's, and show the worst outcome.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::verdict::Conclusion;
use crate::domain::{PullNumber, Sha, Subject, TaskId, TaskKind};

/// How a pull request's review stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub pull: PullNumber,
    pub review: TaskId,
    pub base_branch: String,
    /// Absent while the review has no report.
    pub conclusion: Option<Conclusion>,
}

impl Store {
    /// The latest review of each open pull request that has `head` at its head, in the claim's repository.
    pub async fn peers(&self, claim: &Claim, head: &Sha) -> Result<Vec<Peer>, Error> {
        let mut tx = self.begin().await?;
        let peers = tx.peers(&Subject { head: head.clone(), ..claim.task.subject.clone() }).await?;
        tx.commit().await.map(|()| peers)
    }
}

impl Tx {
    pub async fn peers(&mut self, on: &Subject) -> Result<Vec<Peer>, Error> {
        let select = self.sql(
            "SELECT number, pulls.base_branch, checks.review_id, conclusion
             FROM pulls JOIN checks ON checks.review_id = (
                      SELECT MAX(id) FROM tasks
                      WHERE tasks.repo_id = $1 AND tasks.head = $2 AND kind = 'review'
                        AND pull_number = number AND tasks.base_branch = pulls.base_branch)
                  LEFT JOIN reports ON reports.review_id = checks.review_id
             WHERE repo_id = $1 AND head = $2 AND ready = 1 AND wanted <> 'cancelled'
             ORDER BY number",
        );
        let peer = |row: &AnyRow| {
            let conclusion: Option<String> = row.try_get("conclusion")?;
            Ok(Peer {
                pull: PullNumber(row.try_get("number")?),
                review: TaskId(row.try_get("review_id")?),
                base_branch: row.try_get("base_branch")?,
                conclusion: serde_json::from_value(serde_json::json!(conclusion))
                    .map_err(Error::unreadable)?,
            })
        };
        self.rows(select.bind(on.repository.id.0).bind(on.head.as_str())).await?.iter().map(peer).collect()
    }

    /// Brings the runs on the subject's head into line, after a result has come in or a pull request has left.
    /// The run of `fresh` has just been given its result.
    pub async fn align(&mut self, on: &Subject, fresh: Option<TaskId>) -> Result<(), Error> {
        let peers = self.peers(on).await?;
        let published = self.restate_published(on, &peers, fresh).await?;
        let newest = self.newest_review(on).await?;
        let heir = peers.iter().find(|peer| published.contains(&peer.review));
        if let Some(heir) = heir.filter(|_| peers.iter().all(|peer| Some(peer.review) != newest)) {
            let subject = Subject { pull: heir.pull, base_branch: heir.base_branch.clone(), ..on.clone() };
            self.lock_pull(&subject).await?;
            if self.active(TaskKind::Review, &subject).await?.is_none()
                && let Some(report) = self.last_report(&subject).await?
            {
                self.reissue(&subject, report, "Another pull request has left this commit.").await?;
            }
        }
        Ok(())
    }

    /// Has the results of `peers` given again, that of `fresh` aside. Returns the commit's published reviews.
    pub async fn restate_published(
        &mut self,
        on: &Subject,
        peers: &[Peer],
        fresh: Option<TaskId>,
    ) -> Result<Vec<TaskId>, Error> {
        let restate = self.sql(
            "SELECT id, shown FROM tasks JOIN checks ON checks.review_id = id
             WHERE repo_id = $1 AND head = $2 AND kind = 'review' AND wanted IN ('published', 'concluded')
               AND NOT EXISTS (SELECT 1 FROM tasks publish WHERE publish.review_id = tasks.id
                               AND publish.kind = 'publish' AND publish.state IN ('queued', 'running'))",
        );
        let mut published = Vec::new();
        for row in self.rows(restate.bind(on.repository.id.0).bind(on.head.as_str())).await? {
            let review = TaskId(row.try_get("id")?);
            let is_current = peers.iter().any(|peer| peer.review == review);
            published.push(review);
            if Some(review) != fresh && (is_current || row.try_get::<String, _>("shown")? != "ended") {
                self.restate_check(review).await?;
            }
        }
        Ok(published)
    }

    pub async fn newest_review(&mut self, on: &Subject) -> Result<Option<TaskId>, Error> {
        let select =
            self.sql("SELECT MAX(id) AS id FROM tasks WHERE repo_id = $1 AND head = $2 AND kind = 'review'");
        let row = self.one(select.bind(on.repository.id.0).bind(on.head.as_str())).await?;
        Ok(row.try_get::<Option<i64>, _>("id")?.map(TaskId))
    }
}
