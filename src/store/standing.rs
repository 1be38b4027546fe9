//! What decides whether a review goes ahead by itself: requests, pauses, overrides, and the ledger it starts from.

use sqlx::Row;

use super::tasks::End;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::{Ledger, Report, Scope};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    /// Set once a writer has asked for this review, or it has been cleared to go ahead.
    pub scope: Option<Scope>,
    pub paused_by: Option<String>,
    /// The pull request was open before the App was installed, and nobody has asked for a review.
    pub unasked: bool,
    /// An earlier head of the pull request has had a check.
    pub pushed: bool,
    pub overridden: bool,
}

impl Store {
    pub async fn standing(&self, claim: &Claim) -> Result<Standing, Error> {
        let mut tx = self.begin_for(claim).await?;
        let standing = tx.standing(claim).await?;
        tx.commit().await.map(|()| standing)
    }

    /// Ends a review with a report that needed no model. False if its standing is no longer as it was `seen`.
    pub async fn settle_review(&self, claim: &Claim, seen: &Standing, report: Report) -> Result<bool, Error> {
        let mut tx = self.begin_for(claim).await?;
        if tx.standing(claim).await? != *seen {
            return Ok(false);
        }
        tx.conclude(claim.task.id, &claim.task.subject, report, End::Succeeded, None).await?;
        tx.commit().await.map(|()| true)
    }

    /// Clears a review to go ahead, and returns its scope and the ledger with every dismissal applied.
    pub async fn go_ahead(&self, claim: &Claim) -> Result<(Scope, Ledger), Error> {
        let mut tx = self.begin_for(claim).await?;
        let clear = tx.sql("UPDATE tasks SET depth = COALESCE(depth, $2) WHERE id = $1 RETURNING depth");
        let row = tx.one(clear.bind(claim.task.id.0).bind(Scope::Changes.as_str())).await?;
        let scope = Scope::named(row.try_get("depth")?);
        let ledger = tx.ledger(&claim.task.subject).await?;
        tx.commit().await.map(|()| (scope, ledger))
    }

    /// Ends the review of a pull request into a branch that is not gated. It leaves no check run.
    pub async fn exempt(&self, claim: &Claim) -> Result<(), Error> {
        let reason = "Pull requests into this branch are not reviewed.";
        let mut tx = self.begin_for(claim).await?;
        if claim.task.id == claim.task.review {
            tx.end_task(claim.task.id, End::Succeeded, Some(reason)).await?;
        }
        // A review that has a report by now has judged otherwise, from newer settings.
        let reported = tx.sql("SELECT 1 FROM reports WHERE review_id = $1").bind(claim.task.review.0);
        if tx.row(reported).await?.is_none() {
            tx.cancel_check(claim.task.review, reason).await?;
            // Another pull request's pass may have been taken back for this review's sake.
            let peers = tx.peers(&claim.task.subject).await?;
            tx.restate_published(&claim.task.subject, &peers, None).await?;
        }
        tx.commit().await
    }

    /// Whether the pull request may be into another branch than the default one.
    pub async fn may_be_exempt(&self, claim: &Claim) -> Result<bool, Error> {
        let subject = &claim.task.subject;
        let select =
            self.sql("SELECT 1 FROM pulls WHERE repo_id = $1 AND number = $2 AND default_branch = $3");
        let select = select.bind(subject.repository.id.0).bind(subject.pull.0).bind(&subject.base_branch);
        Ok(select.fetch_optional(&self.0.readers).await?.is_none())
    }
}

impl Tx {
    async fn standing(&mut self, claim: &Claim) -> Result<Standing, Error> {
        let select = self.sql(
            "SELECT depth, paused_by, unasked,
                 (SELECT COUNT(*) FROM tasks earlier
                  WHERE earlier.repo_id = task.repo_id AND earlier.pull_number = task.pull_number
                    AND earlier.kind = 'review' AND earlier.outcome IS NOT NULL AND earlier.head <> task.head) AS earlier
             FROM tasks task JOIN pulls ON pulls.repo_id = task.repo_id AND number = pull_number
             WHERE id = $1",
        );
        let row = self.one(select.bind(claim.task.id.0)).await?;
        Ok(Standing {
            scope: row.try_get::<Option<String>, _>("depth")?.as_deref().map(Scope::named),
            paused_by: row.try_get("paused_by")?,
            unasked: row.try_get::<i64, _>("unasked")? == 1,
            pushed: row.try_get::<i64, _>("earlier")? > 0,
            overridden: self.waiver(&claim.task.subject).await?.is_some(),
        })
    }
}
