//! Reports: stored as a review task ends, and taken to GitHub by a publish task.

use std::time::Duration;

use sqlx::Row;

use super::dialect::millis;
use super::tasks::End;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::verdict::Outcome;
use crate::domain::{Cause, Ledger, Report, Subject, TaskId, TaskKind};

/// How a review task came to its end.
#[derive(Clone, Debug)]
pub struct Ending {
    pub report: Report,
    /// Absent if the review left the ledger as it was.
    pub ledger: Option<Ledger>,
    /// When upkeep is to try again, if the head is still current then.
    pub retry_in: Option<Duration>,
    /// Why the task was given up, if it was.
    pub failure: Option<String>,
    /// The repository holds every review as a draft.
    pub hold: bool,
}

impl Store {
    /// Stores the report and the ledger, queues the publishing and ends the review task, all or nothing.
    pub async fn finish_review(&self, claim: &Claim, ending: Ending) -> Result<(), Error> {
        let Ending { report, ledger, retry_in, failure, hold } = ending;
        let (review, subject) = (claim.task.id, &claim.task.subject);
        claim.flush_usage().await;
        let mut tx = self.begin_for(claim).await?;
        // Another try pays only for what is missing, except that answers which left items out would do so again.
        if is_whole(&report) || report.review.gaps.iter().any(|gap| gap.cause == Cause::MissedItems) {
            tx.forget_steps(claim).await?;
        }
        if let Some(ledger) = &ledger {
            tx.save_ledger(subject, ledger).await?;
        }
        if hold {
            tx.run(tx.sql("UPDATE tasks SET held = 1 WHERE id = $1").bind(review.0)).await?;
        }
        let end = if failure.is_some() { End::Failed } else { End::Succeeded };
        tx.conclude(review, subject, report, end, failure.as_deref()).await?;
        if let Some(wait) = retry_in {
            let update = tx.sql("UPDATE reports SET retry_at = {now} + $2 WHERE review_id = $1");
            tx.run(update.bind(review.0).bind(millis(wait))).await?;
        }
        tx.commit().await
    }

    /// Finishes a review task with the pull request's last report, if that is a whole one of the same change.
    pub async fn reuse_report(&self, claim: &Claim) -> Result<bool, Error> {
        let (review, subject) = (claim.task.id, &claim.task.subject);
        let mut tx = self.begin_for(claim).await?;
        let asked = tx.sql("SELECT 1 FROM tasks WHERE id = $1 AND depth IS NOT NULL").bind(review.0);
        if tx.row(asked).await?.is_some() {
            return Ok(false);
        }
        let Some(report) = tx.last_report(subject).await?.filter(is_whole) else { return Ok(false) };
        tx.repeat(review, subject, report, "This change was reviewed before.").await?;
        tx.commit().await.map(|()| true)
    }

    /// Ends a publish task that has posted the review. `concluded` is the id of its check run, unless that waits
    /// for another pull request on the same commit.
    pub async fn published(
        &self,
        claim: &Claim,
        concluded: Option<i64>,
        as_draft: bool,
    ) -> Result<(), Error> {
        let task = &claim.task;
        let mut tx = self.begin_for(claim).await?;
        if let Some(run) = concluded {
            tx.check_ended(task.review, run).await?;
        }
        tx.forget_steps(claim).await?;
        tx.end_task(task.id, End::Succeeded, None).await?;
        let posted = tx.sql("SELECT 1 FROM reports WHERE review_id = $1 AND draft = 0").bind(task.review.0);
        if as_draft && tx.row(posted).await?.is_some() {
            tx.publish_again(task.review).await?;
        }
        tx.align(&task.subject, Some(task.review)).await?;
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
    /// Ends a review with its report, and has that published.
    pub async fn conclude(
        &mut self,
        review: TaskId,
        subject: &Subject,
        report: Report,
        end: End,
        reason: Option<&str>,
    ) -> Result<(), Error> {
        let mut report = self.judge(subject, report).await?;
        self.usage(review).await?.apply_to(&mut report.review);
        self.carry_edits(review, subject).await?;
        let stands = is_whole(&report) || matches!(report.outcome, Outcome::Waiting | Outcome::Overridden);
        let held = self.sql("SELECT 1 FROM tasks WHERE id = $1 AND held = 1").bind(review.0);
        let is_judged = matches!(report.outcome, Outcome::Passed | Outcome::Blocked | Outcome::Incomplete);
        // A review that could not even begin has nothing to hold back, unless it names earlier findings.
        let has_news = report.review.strategy.is_some() || !report.review.findings.is_empty();
        let is_draft = is_judged && has_news && self.row(held).await?.is_some();
        let conclusion = if is_draft { report.withheld().conclusion() } else { report.conclusion() };
        let insert = self.sql(
            "INSERT INTO reports (review_id, marker, stands, outcome, conclusion, draft, json)
             SELECT review_id, external_id, $2, $3, $4, $5, $6 FROM checks WHERE review_id = $1",
        );
        let insert = insert.bind(review.0).bind(i64::from(stands));
        let insert =
            insert.bind(report.outcome.to_string()).bind(conclusion.to_string()).bind(i64::from(is_draft));
        self.run(insert.bind(serde_json::to_string(&report).map_err(Error::unreadable)?)).await?;

        self.note_outcome(review, Some(report.outcome.to_string())).await?;
        self.end_task(review, end, reason).await?;
        if let Some(older) = self.active(TaskKind::Publish, subject).await? {
            self.revoke(&older, End::Superseded, "A newer review of the pull request took over.").await?;
        }
        self.hand_check_over(review).await
    }

    pub async fn note_outcome(&mut self, task: TaskId, outcome: Option<String>) -> Result<(), Error> {
        self.run(self.sql("UPDATE tasks SET outcome = $2 WHERE id = $1").bind(task.0).bind(outcome))
            .await
            .map(drop)
    }

    /// Publishes a report on a new check run, without a review. The pull request must have no active one.
    pub async fn reissue(&mut self, subject: &Subject, report: Report, reason: &str) -> Result<(), Error> {
        let review = self.add_review(subject, None, Duration::ZERO).await?;
        self.repeat(review, subject, report, reason).await
    }

    /// The pull request's last report, if it is of the subject's head and base branch.
    pub async fn last_report(&mut self, of: &Subject) -> Result<Option<Report>, Error> {
        let select = self.sql(
            "SELECT json FROM reports JOIN tasks ON id = reports.review_id
             WHERE head = $3 AND base_branch = $4
               AND id = (SELECT MAX(id) FROM tasks JOIN reports ON reports.review_id = id
                         WHERE repo_id = $1 AND pull_number = $2 AND kind = 'review')",
        );
        let select =
            select.bind(of.repository.id.0).bind(of.pull.0).bind(of.head.as_str()).bind(&of.base_branch);
        let Some(row) = self.row(select).await? else { return Ok(None) };
        serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)
    }
}

/// Reviewing the same change again would add nothing.
fn is_whole(report: &Report) -> bool {
    report.review.is_complete() || report.outcome == Outcome::Skipped
}
