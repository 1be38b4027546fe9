//! Sums over many tasks, for charts and metrics.

use sqlx::FromRow;

use super::query::sql;
use super::task_views::id_list;
use super::{Error, Store};
use crate::domain::job::JobKind;
use crate::domain::ledger::DecisionKind;
use crate::domain::task_view::{TaskState, Visibility};

pub const DAY_MILLIS: i64 = 86_400_000;

/// The sums over the tasks of one UTC day that have one outcome. Only reviews that called a model, and are not held as drafts, have an outcome here.
#[derive(FromRow)]
pub struct DayTotal {
    /// Days since the epoch.
    pub day: i64,
    pub outcome: Option<String>,
    pub tasks: i64,
    /// From each task's creation to its end.
    pub millis: i64,
    pub tokens: i64,
    /// Leaves out the `unpriced_calls`.
    pub nano_usd: i64,
    pub unpriced_calls: i64,
    pub estimated_calls: i64,
}

#[derive(Clone, Copy, Default)]
pub struct FindingStats {
    pub fixed: i64,
    pub dismissed: i64,
    pub open: i64,
}

/// The active tasks of one kind in one state.
#[derive(FromRow)]
pub struct Backlog {
    pub kind: JobKind,
    pub state: TaskState,
    pub tasks: i64,
    /// How long the oldest has been due. Negative if none is due yet.
    pub overdue_millis: i64,
}

impl Store {
    /// A report that was only published again never started, and is not counted again.
    pub async fn day_totals(&self, visibility: &Visibility, since: i64) -> Result<Vec<DayTotal>, Error> {
        let select = sql(
            "SELECT created_at / 86400000 AS day, COUNT(*) AS tasks,
                    CASE WHEN kind <> $3 THEN NULL
                         WHEN held = 1 AND EXISTS (SELECT 1 FROM reports WHERE reports.review_id = tasks.id AND draft = 1) THEN NULL
                         WHEN used_tokens > 0 THEN outcome
                         WHEN EXISTS (SELECT 1 FROM task_usage WHERE task_id = tasks.id AND calls > 0) THEN outcome END AS outcome,
                    CAST(COALESCE(SUM(finished_at - created_at), 0) AS BIGINT) AS millis,
                    CAST(SUM(used_tokens) AS BIGINT) AS tokens, CAST(SUM(used_nano_usd) AS BIGINT) AS nano_usd,
                    CAST(SUM(unpriced_calls) AS BIGINT) AS unpriced_calls,
                    CAST(SUM(estimated_calls) AS BIGINT) AS estimated_calls
             FROM tasks
             WHERE calls_model = 1 AND created_at >= $2 AND started_at IS NOT NULL
               AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%')
             GROUP BY 1, 3",
        );
        select.bind(id_list(visibility)).bind(since).bind(JobKind::Review).all(&mut self.read()).await
    }

    /// The fixed and dismissed findings of pull requests that were reviewed since then, and the open ones of all open ones.
    pub async fn finding_stats(&self, visibility: &Visibility, since: i64) -> Result<FindingStats, Error> {
        let select = sql(
            "WITH recent AS (
                 SELECT repo_id, pull_number, fixed FROM ledgers
                 WHERE updated_at >= $2 AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%'))
             SELECT (SELECT CAST(COALESCE(SUM(open_findings), 0) AS BIGINT)
                     FROM pulls JOIN repositories ON repositories.id = repo_id
                     WHERE (ready = 1 OR open_draft = 1) AND access = 'active'
                       AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%')),
                    CAST(COALESCE(SUM(fixed), 0) AS BIGINT),
                    (SELECT COUNT(*) FROM (SELECT DISTINCT repo_id, pull_number, finding
                                           FROM recent JOIN decisions USING (repo_id, pull_number)
                                           WHERE finding IS NOT NULL AND kind <> $3) AS once)
             FROM recent",
        );
        let (open, fixed, dismissed): (i64, i64, i64) = select
            .bind(id_list(visibility))
            .bind(since)
            .bind(DecisionKind::RefusedWithdrawal)
            .one(&mut self.read())
            .await?;
        Ok(FindingStats { fixed, dismissed, open })
    }

    pub async fn backlog(&self) -> Result<Vec<Backlog>, Error> {
        let select = sql("SELECT kind, state, COUNT(*) AS tasks, {now} - MIN(due_at) AS overdue_millis
             FROM tasks WHERE state IN ('queued', 'running') GROUP BY kind, state");
        select.all(&mut self.read()).await
    }
}
