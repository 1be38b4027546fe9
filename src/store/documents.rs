//! Drafts and revisions: what people do to a review's document after it is written.

use std::time::Duration;

use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::dialect::text;
use super::tasks::End;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::command::Commission;
use crate::domain::document::{Document, Edits, Revision};
use crate::domain::verdict::ReviewEvent;
use crate::domain::{Report, Subject, TaskId, TaskKind};

/// A new revision, and the one that its author started from.
pub struct Saving<'a> {
    pub review: TaskId,
    pub subject: &'a Subject,
    pub base: i64,
    pub author: &'a str,
    pub amendment: Option<&'a str>,
    pub edits: &'a Edits,
    pub to_notion: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Posted {
    Done,
    Already,
    /// The pull request has a newer review, finished or not.
    Outdated,
    /// Someone has saved since the poster read it.
    Revised,
}

impl Store {
    pub async fn document(&self, review: TaskId) -> Result<Option<Document>, Error> {
        let select =
            self.sql("SELECT marker, json, draft, event, posted_by FROM reports WHERE review_id = $1");
        let Some(row) = select.bind(review.0).fetch_optional(&self.0.readers).await? else { return Ok(None) };
        let revisions =
            self.sql("SELECT * FROM revisions WHERE review_id = $1 ORDER BY number").bind(review.0);
        let event = serde_json::from_value(json!(row.try_get::<Option<String>, _>("event")?))
            .map_err(Error::unreadable)?;
        let mut report: Report = serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)?;
        // A cancelled review's report is stored before its worker has said what its last calls used.
        let usage = self.usage(review).await?;
        if !usage.is_empty() {
            usage.apply_to(&mut report.review);
        }
        Ok(Some(Document {
            report,
            marker: row.try_get("marker")?,
            is_draft: row.try_get::<i64, _>("draft")? == 1,
            posted: row.try_get::<Option<String>, _>("posted_by")?.zip(event),
            revisions: revisions
                .fetch_all(&self.0.readers)
                .await?
                .iter()
                .map(revision)
                .collect::<Result<_, _>>()?,
        }))
    }

    /// The document of the review that the claimed task serves.
    pub async fn document_for(&self, claim: &Claim) -> Result<Document, Error> {
        self.document(claim.task.review).await?.ok_or(Error::Database(sqlx::Error::RowNotFound))
    }

    /// The pull request's last review that has a report.
    pub async fn latest_review(&self, of: &Subject) -> Result<Option<TaskId>, Error> {
        let mut tx = self.begin().await?;
        let latest = tx.latest_review(of).await?;
        tx.commit().await.map(|()| latest)
    }

    /// False if another revision has come since `base`, or a newer review. `claim` is that of an amendment, whose
    /// `step` this records.
    pub async fn save(&self, saving: &Saving<'_>, claim: Option<(&Claim, &str)>) -> Result<bool, Error> {
        let mut tx = self.begin().await?;
        tx.lock_pull(saving.subject).await?;
        if tx.latest_review(saving.subject).await? != Some(saving.review) {
            return Ok(false);
        }
        if let Some((claim, step)) = claim {
            tx.fence(claim).await?;
            tx.save_step(claim, step, &(saving.base + 1).to_string()).await?;
        }
        let insert = tx.sql(
            "INSERT INTO revisions (review_id, number, author, amendment, edits, made_at)
             VALUES ($1, $2, $3, $4, $5, {now}) ON CONFLICT DO NOTHING",
        );
        let insert = insert
            .bind(saving.review.0)
            .bind(saving.base + 1)
            .bind(saving.author)
            .bind(saving.amendment.map(text));
        if tx.run(insert.bind(json!(saving.edits).to_string())).await? == 0 {
            return Ok(false);
        }
        let is_draft =
            tx.sql("SELECT 1 FROM reports WHERE review_id = $1 AND draft = 1").bind(saving.review.0);
        let is_public = tx.row(is_draft).await?.is_none();
        for (kind, _) in
            [(TaskKind::Reword, is_public), (TaskKind::Notion, saving.to_notion)].iter().filter(|it| it.1)
        {
            let task = tx.add_task(*kind, saving.subject, None, Duration::ZERO).await?;
            tx.relate(task, saving.review).await?;
        }
        tx.commit().await.map(|()| true)
    }

    /// Has the document copied to Notion as it stands.
    pub async fn sync(&self, review: TaskId, subject: &Subject) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.lock_pull(subject).await?;
        let task = tx.add_task(TaskKind::Notion, subject, None, Duration::ZERO).await?;
        tx.relate(task, review).await?;
        tx.commit().await
    }

    pub async fn amend(&self, subject: &Subject, request: &Commission) -> Result<TaskId, Error> {
        let mut tx = self.begin().await?;
        tx.lock_pull(subject).await?;
        let task = tx.commission(request, subject, None).await?;
        tx.commit().await.map(|()| task)
    }

    /// Makes a draft public, once. The check's `conclusion` is the report's own, whatever the event.
    pub async fn post(
        &self,
        review: TaskId,
        subject: &Subject,
        document: &Document,
        by: &str,
        event: ReviewEvent,
    ) -> Result<Posted, Error> {
        let mut tx = self.begin().await?;
        tx.lock_pull(subject).await?;
        let update = tx.sql(
            "UPDATE reports SET draft = 0, event = $2, posted_by = $3, conclusion = $4 WHERE review_id = $1 AND draft = 1",
        );
        let update = update.bind(review.0).bind(json!(event).as_str().map(str::to_owned)).bind(by);
        if tx.run(update.bind(document.report.conclusion().to_string())).await? == 0 {
            return Ok(Posted::Already);
        }
        if tx.latest_review(subject).await? != Some(review)
            || tx.active(TaskKind::Review, subject).await?.is_some()
        {
            return Ok(Posted::Outdated);
        }
        let newer = tx.sql("SELECT 1 FROM revisions WHERE review_id = $1 AND number > $2");
        if tx.row(newer.bind(review.0).bind(document.revision())).await?.is_some() {
            return Ok(Posted::Revised);
        }
        tx.publish_again(review).await?;
        tx.commit().await.map(|()| Posted::Done)
    }

    /// Whether the review that the claimed task serves is still on its way to GitHub.
    pub async fn is_publishing(&self, claim: &Claim) -> Result<bool, Error> {
        let select = self.sql("SELECT 1 FROM tasks WHERE review_id = $1 AND kind = 'publish' AND state IN ('queued', 'running')");
        Ok(select.bind(claim.task.review.0).fetch_optional(&self.0.readers).await?.is_some())
    }

    /// The state and reason of the last task of this kind about a review, or of the postponed one that holds it up.
    pub async fn last_errand(
        &self,
        review: TaskId,
        kind: TaskKind,
    ) -> Result<Option<(String, Option<String>)>, Error> {
        let select = self.sql(
            "SELECT state, reason FROM tasks
             WHERE kind = $2 AND id IN (SELECT id FROM tasks WHERE about_id = $1
                                        UNION ALL
                                        SELECT other.id FROM tasks AS review JOIN tasks AS other USING (repo_id, head)
                                        WHERE review.id = $1 AND other.review_id = $1)
             ORDER BY (state = 'queued' AND reason IS NOT NULL) DESC, id DESC LIMIT 1",
        );
        let row = select.bind(review.0).bind(kind.as_str()).fetch_optional(&self.0.readers).await?;
        row.map(|row| Ok((row.try_get("state")?, row.try_get("reason")?))).transpose()
    }

    /// The pull request's page in Notion, and the digest of what it holds.
    pub async fn notion_page(&self, of: &Subject) -> Result<(Option<String>, Option<String>), Error> {
        let select =
            self.sql("SELECT notion_page, notion_digest FROM pulls WHERE repo_id = $1 AND number = $2");
        let row = select.bind(of.repository.id.0).bind(of.pull.0).fetch_one(&self.0.readers).await?;
        Ok((row.try_get("notion_page")?, row.try_get("notion_digest")?))
    }

    pub async fn note_notion_page(&self, claim: &Claim, page: &str, digest: &str) -> Result<(), Error> {
        let (of, mut tx) = (&claim.task.subject, self.begin_for(claim).await?);
        let update = tx
            .sql("UPDATE pulls SET notion_page = $3, notion_digest = $4 WHERE repo_id = $1 AND number = $2");
        tx.run(update.bind(of.repository.id.0).bind(of.pull.0).bind(text(page)).bind(digest)).await?;
        tx.commit().await
    }
}

impl Tx {
    pub async fn latest_review(&mut self, of: &Subject) -> Result<Option<TaskId>, Error> {
        let select = self.sql(
            "SELECT MAX(id) AS id FROM tasks JOIN reports ON reports.review_id = id
             WHERE repo_id = $1 AND pull_number = $2 AND kind = 'review'",
        );
        let row = self.one(select.bind(of.repository.id.0).bind(of.pull.0)).await?;
        Ok(row.try_get::<Option<i64>, _>("id")?.map(TaskId))
    }

    pub async fn relate(&mut self, task: TaskId, review: TaskId) -> Result<(), Error> {
        self.run(self.sql("UPDATE tasks SET about_id = $2 WHERE id = $1").bind(task.0).bind(review.0))
            .await
            .map(drop)
    }

    /// Edits outlive the report that they were made to. On another head only those to findings do, since the rest
    /// speaks of the change as it was.
    pub async fn carry_edits(&mut self, review: TaskId, of: &Subject) -> Result<(), Error> {
        let Some(earlier) = self.latest_review(of).await? else { return Ok(()) };
        let last = self.sql("SELECT revisions.*, head FROM revisions JOIN tasks ON id = $1 WHERE revisions.review_id = $1 ORDER BY number DESC LIMIT 1");
        let Some(row) = self.row(last.bind(earlier.0)).await? else { return Ok(()) };
        let findings = revision(&row)?.edits.findings;
        let copy = if row.try_get::<String, _>("head")? == of.head.as_str() {
            self.sql(
                "INSERT INTO revisions (review_id, number, author, amendment, edits, made_at)
                 SELECT $1, number, author, amendment, edits, made_at FROM revisions WHERE review_id = $2",
            )
            .bind(review.0)
            .bind(earlier.0)
        } else if findings.is_empty() {
            return Ok(());
        } else {
            self.sql(
                "INSERT INTO revisions (review_id, number, author, amendment, edits, made_at)
                 SELECT $1, 1, author, amendment, $3, made_at FROM revisions WHERE review_id = $2 ORDER BY number DESC LIMIT 1",
            ).bind(review.0).bind(earlier.0).bind(json!(Edits { findings, ..Edits::default() }).to_string())
        };
        self.run(copy).await.map(drop)
    }

    /// Ends `review` with the pull request's last report. A draft stays a draft. One that a person has posted keeps its
    /// marker, so that no verdict is posted over theirs, and their choice holds until the outcome changes.
    pub async fn repeat(
        &mut self,
        review: TaskId,
        of: &Subject,
        report: Report,
        reason: &str,
    ) -> Result<(), Error> {
        let earlier = self.latest_review(of).await?.map(|earlier| earlier.0);
        let hold = self.sql("UPDATE tasks SET held = COALESCE((SELECT draft FROM reports WHERE review_id = $2), held) WHERE id = $1");
        self.run(hold.bind(review.0).bind(earlier)).await?;
        self.conclude(review, of, report, End::Succeeded, Some(reason)).await?;
        let choice = self.sql(
            "UPDATE reports SET marker = posted.marker, posted_by = posted.posted_by,
                    event = CASE WHEN posted.outcome = reports.outcome THEN posted.event ELSE 'COMMENT' END
             FROM reports AS posted
             WHERE reports.review_id = $1 AND posted.review_id = $2 AND posted.posted_by IS NOT NULL",
        );
        self.run(choice.bind(review.0).bind(earlier)).await.map(drop)
    }

    /// A publish task that is under way sees that the draft is gone, and calls this again as it ends.
    pub async fn publish_again(&mut self, review: TaskId) -> Result<(), Error> {
        let reopen = self.sql("UPDATE checks SET shown = 'running' WHERE review_id = $1 AND shown = 'ended'");
        self.run(reopen.bind(review.0)).await?;
        self.hand_check_over(review).await
    }
}

fn revision(row: &AnyRow) -> Result<Revision, Error> {
    Ok(Revision {
        number: row.try_get("number")?,
        author: row.try_get("author")?,
        amendment: row.try_get("amendment")?,
        edits: serde_json::from_str(row.try_get("edits")?).map_err(Error::unreadable)?,
        made_at: row.try_get("made_at")?,
    })
}
