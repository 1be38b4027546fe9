//! Reports: stored as a review task ends, and taken to GitHub by a publish task.

use std::time::Duration;

use sqlx::Row;

use super::tasks::End;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::gate::Outcome;
use crate::domain::{Cause, Report, TaskKind};

#[derive(Clone, Debug, PartialEq)]
pub struct StoredReport {
    pub report: Report,
    /// Names the review that is posted from it, and stays the same if the report is used again.
    pub marker: String,
}

impl Store {
    /// Stores the report, queues its publishing and ends the review task, all or nothing.
    pub async fn finish_review(&self, claim: &Claim, report: &Report) -> Result<(), Error> {
        self.end_review(claim, report, End::Succeeded, None).await
    }

    /// The same for a review that is given up, whose report says so.
    pub async fn fail_review(&self, claim: &Claim, report: &Report, reason: &str) -> Result<(), Error> {
        self.end_review(claim, report, End::Failed, Some(reason)).await
    }

    async fn end_review(
        &self,
        claim: &Claim,
        report: &Report,
        end: End,
        reason: Option<&str>,
    ) -> Result<(), Error> {
        let json = serde_json::to_string(report).map_err(Error::unreadable)?;
        let complete = report.review.is_complete() || report.outcome == Outcome::Skipped;
        let mut tx = self.begin_for(claim).await?;
        let insert = tx.sql(
            "INSERT INTO reports (review_id, marker, complete, json)
             SELECT review_id, external_id, $2, $3 FROM checks WHERE review_id = $1",
        );
        tx.run(insert.bind(claim.task.id.0).bind(i64::from(complete)).bind(json)).await?;
        // Another try pays only for what is missing, except that answers which left items out would do so again.
        if complete || report.review.gaps.iter().any(|gap| gap.cause == Cause::MissedItems) {
            tx.forget_steps(claim).await?;
        }
        tx.publish_next(claim, end, reason).await?;
        tx.commit().await
    }

    /// Finishes a review task with an earlier complete report of the same change. False if there is none.
    pub async fn reuse_report(&self, claim: &Claim) -> Result<bool, Error> {
        let subject = &claim.task.subject;
        let select = self.sql(
            "SELECT id FROM tasks JOIN reports ON reports.review_id = id
             WHERE repo_id = $1 AND head = $2 AND pull_number = $3 AND base_branch = $4 AND complete = 1
             ORDER BY id DESC LIMIT 1",
        );
        let select = select.bind(subject.repository.id.0).bind(subject.head.as_str());
        let select = select.bind(subject.pull.0).bind(&subject.base_branch);
        let Some(earlier) = select.fetch_optional(&self.0.readers).await? else { return Ok(false) };

        let mut tx = self.begin_for(claim).await?;
        let copy = tx.sql(
            "INSERT INTO reports (review_id, marker, complete, json)
             SELECT $1, marker, complete, json FROM reports WHERE review_id = $2",
        );
        tx.run(copy.bind(claim.task.id.0).bind(earlier.try_get::<i64, _>("id")?)).await?;
        tx.publish_next(claim, End::Succeeded, Some("This change was reviewed before.")).await?;
        tx.commit().await.map(|()| true)
    }

    /// The report of the review that the claimed task serves.
    pub async fn report(&self, claim: &Claim) -> Result<StoredReport, Error> {
        let select = self.sql("SELECT marker, json FROM reports WHERE review_id = $1");
        let row = select.bind(claim.task.review.0).fetch_one(&self.0.readers).await?;
        let report = serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)?;
        Ok(StoredReport { report, marker: row.try_get("marker")? })
    }

    /// Ends a publish task that has posted the review and concluded the check run.
    pub async fn published(&self, claim: &Claim) -> Result<(), Error> {
        let mut tx = self.begin_for(claim).await?;
        tx.check_ended(claim.task.review).await?;
        tx.end_task(claim.task.id, End::Succeeded, None).await?;
        tx.commit().await
    }

    /// Ends a publish task whose pull request has moved on. GitHub is asked where to, since the event that
    /// would say so may be lost, or may have been answered with this very review.
    pub async fn withhold(&self, claim: &Claim) -> Result<(), Error> {
        let task = &claim.task;
        let reason = "The pull request changed before the review was posted.";
        let mut tx = self.begin_for(claim).await?;
        tx.end_task(task.id, End::Superseded, Some(reason)).await?;
        tx.cancel_check(task.review, reason).await?;
        tx.reconcile(&task.subject, task.delivery.as_deref(), Duration::ZERO).await?;
        tx.commit().await
    }
}

impl Tx {
    async fn publish_next(&mut self, review: &Claim, end: End, reason: Option<&str>) -> Result<(), Error> {
        self.end_task(review.task.id, end, reason).await?;
        if let Some(older) = self.active(TaskKind::Publish, &review.task.subject).await? {
            self.revoke(&older, End::Superseded, "A newer review of the pull request took over.").await?;
        }
        self.hand_check_over(review.task.id).await
    }
}
