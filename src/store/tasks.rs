//! Adding, finding and ending rows of the queue. Callers hold the pull request's lock.

use std::time::Duration;

use sqlx::Row;
use sqlx::any::AnyRow;

use super::Error;
use super::dialect::{millis, text};
use super::transaction::Tx;
use crate::domain::{InstallationId, PullNumber, RepoId, Repository, Scope, Subject, TaskId, TaskKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Succeeded,
    Failed,
    Cancelled,
    Superseded,
}

impl End {
    fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Superseded => "superseded",
        }
    }
}

/// A task that is queued or running.
pub struct Active {
    pub id: TaskId,
    pub review: TaskId,
    pub subject: Subject,
    pub scope: Option<Scope>,
    pub held: bool,
}

impl Tx {
    pub async fn add_task(
        &mut self,
        kind: TaskKind,
        subject: &Subject,
        delivery: Option<&str>,
        delay: Duration,
    ) -> Result<TaskId, Error> {
        let insert = self
            .sql(
                "INSERT INTO tasks (kind, repo_id, pull_number, head, base_branch, delivery_id, due_at, created_at)
                 VALUES ($1, $2, $3, $4, $5, $6, {now} + $7, {now}) RETURNING id",
            )
            .bind(kind.as_str())
            .bind(subject.repository.id.0)
            .bind(subject.pull.0)
            .bind(subject.head.as_str())
            .bind(&subject.base_branch)
            .bind(delivery.map(str::to_owned))
            .bind(millis(delay));
        self.wake_workers();
        Ok(TaskId(self.one(insert).await?.try_get("id")?))
    }

    /// Adds a publish or check task for a review, unless it has an active one of that kind.
    pub async fn add_task_for(&mut self, review: TaskId, kind: TaskKind) -> Result<(), Error> {
        let insert = self.sql(
            "INSERT INTO tasks (kind, review_id, repo_id, pull_number, head, base_branch, delivery_id, due_at, created_at)
             SELECT $2, id, repo_id, pull_number, head, base_branch, delivery_id, {now}, {now}
             FROM tasks WHERE id = $1
             ON CONFLICT DO NOTHING",
        );
        self.wake_workers();
        self.run(insert.bind(review.0).bind(kind.as_str())).await.map(drop)
    }

    /// The one active task of that kind in the subject's pull request, whatever its head. Only for the kinds of
    /// which a pull request has one at most.
    pub async fn active(&mut self, kind: TaskKind, of: &Subject) -> Result<Option<Active>, Error> {
        let select = self.sql(
            "SELECT id, COALESCE(review_id, id) AS review, head, base_branch, depth, held FROM tasks
             WHERE repo_id = $1 AND pull_number = $2 AND kind = $3
               AND state IN ('queued', 'running') AND kind IN ('review', 'publish', 'reconcile')",
        );
        let Some(row) = self.row(select.bind(of.repository.id.0).bind(of.pull.0).bind(kind.as_str())).await?
        else {
            return Ok(None);
        };
        let subject =
            Subject { head: parsed(&row, "head")?, base_branch: row.try_get("base_branch")?, ..of.clone() };
        let scope = row.try_get::<Option<String>, _>("depth")?.as_deref().map(Scope::named);
        Ok(Some(Active {
            id: TaskId(row.try_get("id")?),
            review: TaskId(row.try_get("review")?),
            subject,
            scope,
            held: row.try_get::<i64, _>("held")? == 1,
        }))
    }

    pub async fn end_task(&mut self, task: TaskId, end: End, reason: Option<&str>) -> Result<(), Error> {
        let update = self.sql("UPDATE tasks SET state = $2, reason = $3, finished_at = {now} WHERE id = $1");
        // A task that waited its turn behind this one may go now.
        self.wake_workers();
        self.run(update.bind(task.0).bind(end.as_str()).bind(reason.map(text))).await.map(drop)
    }

    /// Ends a review or publish task from outside: its worker is stopped, and its check run cancelled.
    pub async fn revoke(&mut self, task: &Active, end: End, reason: &str) -> Result<(), Error> {
        self.end_task(task.id, end, Some(reason)).await?;
        self.stop_worker(task.id);
        self.cancel_check(task.review, reason).await
    }
}

/// Reads a task's columns together with its repository's `installation_id` and `name`.
pub fn subject(row: &AnyRow) -> Result<Subject, Error> {
    Ok(Subject {
        repository: repository(row)?,
        pull: PullNumber(row.try_get("pull_number")?),
        head: parsed(row, "head")?,
        base_branch: row.try_get("base_branch")?,
    })
}

pub fn repository(row: &AnyRow) -> Result<Repository, Error> {
    Ok(Repository {
        id: RepoId(row.try_get("repo_id")?),
        installation: InstallationId(row.try_get("installation_id")?),
        name: parsed(row, "name")?,
    })
}

pub fn parsed<T: std::str::FromStr<Err: ToString>>(row: &AnyRow, column: &str) -> Result<T, Error> {
    row.try_get::<String, _>(column)?.parse().map_err(Error::unreadable)
}
