//! Fixes, cross-reviews and amendments: work that someone asked for. A pull request has one fix and one cross-review
//! at a time.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sqlx::Row;

use super::tasks::End;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::command::{Commission, Work};
use crate::domain::cross::CrossReview;
use crate::domain::{StageUsage, Subject, TaskId, TaskKind};

impl Store {
    /// A task's request, and its report as far as it has got, with what the task has used up to now.
    pub async fn commission<T: DeserializeOwned>(
        &self,
        task: TaskId,
    ) -> Result<(Commission, Option<T>), Error> {
        let select = self
            .sql("SELECT request, COALESCE(report, 'null') AS report FROM commissions WHERE task_id = $1");
        let row = select.bind(task.0).fetch_one(&self.0.readers).await?;
        let request = serde_json::from_str(row.try_get("request")?).map_err(Error::unreadable)?;
        let mut report: Value = serde_json::from_str(row.try_get("report")?).map_err(Error::unreadable)?;
        let usage = self.usage(task).await?;
        if !usage.is_empty()
            && let Some(timed) = report.get_mut("stages")
        {
            let timed: Vec<StageUsage> = serde_json::from_value(timed.take()).map_err(Error::unreadable)?;
            report["stages"] = json!(usage.stages(&timed));
            report["usage"] = json!(usage.total());
        }
        Ok((request, serde_json::from_value(report).map_err(Error::unreadable)?))
    }

    /// Stores the report as it stands, and with it the `step` that the task has reached.
    pub async fn keep(
        &self,
        claim: &Claim,
        report: &impl Serialize,
        step: Option<(&str, &str)>,
    ) -> Result<(), Error> {
        let json = serde_json::to_value(report).map_err(Error::unreadable)?;
        claim.flush_usage().await;
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        let update = tx.sql("UPDATE commissions SET report = $2 WHERE task_id = $1");
        tx.run(update.bind(claim.task.id.0).bind(json.to_string())).await?;
        tx.note_outcome(claim.task.id, json["outcome"].as_str().map(str::to_owned)).await?;
        if let Some((key, value)) = step {
            tx.save_step(claim, key, value).await?;
        }
        tx.commit().await
    }

    /// The last cross-review of this head that came to a judgement.
    pub async fn last_cross_review(&self, of: &Subject) -> Result<Option<CrossReview>, Error> {
        let select = self.sql(
            "SELECT report FROM commissions JOIN tasks ON id = task_id
             WHERE repo_id = $1 AND head = $2 AND pull_number = $3 AND kind = 'cross-review' AND report IS NOT NULL
             ORDER BY id DESC LIMIT 20",
        );
        let select = select.bind(of.repository.id.0).bind(of.head.as_str()).bind(of.pull.0);
        for row in select.fetch_all(&self.0.readers).await? {
            let review: CrossReview =
                serde_json::from_str(row.try_get("report")?).map_err(Error::unreadable)?;
            if review.reviewer.is_some() {
                return Ok(Some(review));
            }
        }
        Ok(None)
    }

    /// Whether a review or a cross-review of the claim's pull request is queued or running.
    pub async fn is_under_review(&self, claim: &Claim) -> Result<bool, Error> {
        let select = self.sql(
            "SELECT 1 FROM tasks WHERE repo_id = $1 AND head = $2 AND pull_number = $3
               AND kind IN ('review', 'cross-review') AND state IN ('queued', 'running')",
        );
        let of = &claim.task.subject;
        let select = select.bind(of.repository.id.0).bind(of.head.as_str()).bind(of.pull.0);
        Ok(select.fetch_optional(&self.0.readers).await?.is_some())
    }
}

impl Tx {
    /// The task that does this work already. A cross-review of another head gives way; a fix runs on, to keep its patch.
    pub async fn commissioned(&mut self, kind: TaskKind, on: &Subject) -> Result<Option<TaskId>, Error> {
        let select = self.sql(
            "SELECT id, head FROM tasks WHERE repo_id = $1 AND pull_number = $2 AND kind = $3
               AND state IN ('queued', 'running') AND kind IN ('fix', 'cross-review')",
        );
        let select = select.bind(on.repository.id.0).bind(on.pull.0).bind(kind.as_str());
        let Some(row) = self.row(select).await? else { return Ok(None) };
        let task = TaskId(row.try_get("id")?);
        if kind == TaskKind::Fix || row.try_get::<&str, _>("head")? == on.head.as_str() {
            return Ok(Some(task));
        }
        self.stop_worker(task);
        self.end_task(task, End::Superseded, Some("A newer commit is being cross-reviewed."))
            .await
            .map(|()| None)
    }

    pub async fn commission(
        &mut self,
        request: &Commission,
        on: &Subject,
        delivery: Option<&str>,
    ) -> Result<TaskId, Error> {
        let task = self.add_task(request.kind(), on, delivery, Duration::ZERO).await?;
        let insert = self.sql("INSERT INTO commissions (task_id, request) VALUES ($1, $2)");
        self.run(insert.bind(task.0).bind(serde_json::to_string(request).map_err(Error::unreadable)?))
            .await?;
        self.run(self.sql("UPDATE tasks SET requested_by = $2 WHERE id = $1").bind(task.0).bind(&request.by))
            .await?;
        if let Work::Amend { review, .. } = request.work {
            self.relate(task, review).await?;
        }
        Ok(task)
    }

    /// False if there was none.
    pub async fn cancel_commissions(&mut self, on: &Subject, reason: &str) -> Result<bool, Error> {
        let cancel = self.sql(
            "UPDATE tasks SET state = 'cancelled', reason = $3, finished_at = {now}
             WHERE repo_id = $1 AND pull_number = $2 AND state IN ('queued', 'running')
               AND kind IN ('fix', 'cross-review') RETURNING id",
        );
        let cancelled = self.rows(cancel.bind(on.repository.id.0).bind(on.pull.0).bind(reason)).await?;
        for row in &cancelled {
            self.stop_worker(TaskId(row.try_get("id")?));
        }
        Ok(!cancelled.is_empty())
    }
}
