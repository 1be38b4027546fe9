//! Each review's report. Its JSON never changes; people's edits are in `revisions`.

use std::time::Duration;

use sqlx::FromRow;

use super::columns::{Flag, Json, Millis};
use super::query::sql;
use super::{Error, Tx};
use crate::domain::document::Document;
use crate::domain::verdict::{Conclusion, ReviewEvent};
use crate::domain::{Report, Subject, TaskId};

pub struct NewReport<'a> {
    pub report: &'a Report,
    pub conclusion: Conclusion,
    pub is_final: bool,
    pub is_draft: bool,
}

#[derive(FromRow)]
struct ReportRow {
    json: Json<Report>,
    marker: String,
    draft: Flag,
    event: Option<ReviewEvent>,
    posted_by: Option<String>,
}

impl Tx {
    pub async fn add_report(&mut self, review: TaskId, new: NewReport<'_>) -> Result<(), Error> {
        self.set_outcome(review, Some(&new.report.outcome.to_string())).await?;
        // Random, so that a review posted from another database is never taken for this one.
        let marker = format!("{review}-{:016x}", rand::random::<u64>());
        sql("INSERT INTO reports (review_id, marker, is_final, outcome, conclusion, draft, json)
             VALUES ($1, $2, $3, $4, $5, $6, $7)")
        .bind(review)
        .bind(marker)
        .bind(Flag(new.is_final))
        .bind(new.report.outcome)
        .bind(new.conclusion)
        .bind(Flag(new.is_draft))
        .bind(Json(new.report))
        .execute(self)
        .await
    }

    pub async fn document(&mut self, review: TaskId) -> Result<Option<Document>, Error> {
        let select = sql("SELECT * FROM reports WHERE review_id = $1").bind(review);
        let Some(row) = select.optional::<ReportRow>(self).await? else { return Ok(None) };
        let Json(mut report) = row.json;
        // A cancelled review's report is stored before its worker has recorded its last calls.
        let usage = self.usage(review).await?;
        if !usage.is_empty() {
            usage.apply_to(&mut report.review);
        }
        Ok(Some(Document {
            report,
            marker: row.marker,
            is_draft: row.draft.0,
            posted: row.posted_by.zip(row.event),
            revisions: self.revisions(review).await?,
        }))
    }

    pub async fn require_document(&mut self, review: TaskId) -> Result<Document, Error> {
        self.document(review).await?.ok_or(Error::NOT_FOUND)
    }

    /// The pull request's last review that has a report.
    pub async fn last_reported_review(&mut self, subject: &Subject) -> Result<Option<TaskId>, Error> {
        let select = sql("SELECT MAX(id) FROM tasks JOIN reports ON reports.review_id = id
             WHERE listed = 1 AND repo_id = $1 AND pull_number = $2");
        select.bind_pull(subject).value(self).await
    }

    /// That review's report, if it is of the subject's head and base branch.
    pub async fn last_report(&mut self, subject: &Subject) -> Result<Option<Report>, Error> {
        let review = self.last_reported_review(subject).await?;
        let select = sql("SELECT json FROM reports JOIN tasks ON id = reports.review_id
             WHERE id = $1 AND head = $2 AND base_branch = $3");
        let select = select.bind(review).bind(&subject.head).bind(&subject.base_branch);
        Ok(select.optional_value(self).await?.map(|Json(report)| report))
    }

    pub async fn last_report_with_manifest(&mut self, subject: &Subject) -> Result<Option<Report>, Error> {
        let select = sql(r#"SELECT json FROM reports JOIN tasks ON id = reports.review_id
               WHERE listed = 1 AND repo_id = $1 AND pull_number = $2 AND json LIKE '%"manifest":[{%'
               ORDER BY id DESC LIMIT 1"#);
        Ok(select.bind_pull(subject).optional_value(self).await?.map(|Json(report)| report))
    }

    /// Makes the next webhook for the review's change queue another review.
    pub async fn clear_final(&mut self, review: TaskId) -> Result<(), Error> {
        sql("UPDATE reports SET is_final = 0 WHERE review_id = $1").bind(review).execute(self).await
    }

    pub async fn schedule_retry(&mut self, review: TaskId, wait: Duration) -> Result<(), Error> {
        let update = sql("UPDATE reports SET retry_at = {now} + $2 WHERE review_id = $1");
        update.bind(review).bind(Millis(wait)).execute(self).await
    }

    /// False if another process has taken it.
    pub async fn take_retry(&mut self, review: TaskId) -> Result<bool, Error> {
        let update = sql("UPDATE reports SET retry_at = NULL WHERE review_id = $1 AND retry_at IS NOT NULL");
        Ok(update.bind(review).count_changes(self).await? > 0)
    }

    /// The pull request's last reviews that have a report and are no draft, newest first.
    pub async fn published_reviews(&mut self, subject: &Subject, limit: u32) -> Result<Vec<TaskId>, Error> {
        let select = sql("SELECT id FROM tasks JOIN reports ON reports.review_id = id
             WHERE listed = 1 AND repo_id = $1 AND pull_number = $2 AND draft = 0 ORDER BY id DESC LIMIT $3");
        select.bind_pull(subject).bind(i64::from(limit)).values(self).await
    }

    /// Undoes [`Self::set_posted`].
    pub async fn set_draft(&mut self, review: TaskId, conclusion: Conclusion) -> Result<(), Error> {
        let update = sql(
            "UPDATE reports SET draft = 1, posted_by = NULL, event = NULL, conclusion = $2 WHERE review_id = $1",
        );
        update.bind(review).bind(conclusion).execute(self).await
    }

    /// Records that a person posted the document, under its marker and with its `posted` choice.
    pub async fn set_posted(&mut self, review: TaskId, document: &Document) -> Result<(), Error> {
        let (by, event) = document.posted.clone().unzip();
        let update =
            sql("UPDATE reports SET draft = 0, marker = $2, posted_by = $3, event = $4, conclusion = $5
             WHERE review_id = $1");
        let update = update.bind(review).bind(&document.marker).bind(by).bind(event);
        update.bind(document.report.conclusion()).execute(self).await
    }
}
