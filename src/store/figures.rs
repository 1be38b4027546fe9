//! Sums over many tasks, for charts and metrics.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::runs::in_sight;
use super::{Error, Store};
use crate::domain::run::Sight;

pub const DAY_MILLIS: i64 = 86_400_000;

/// What the tasks of one UTC day with one outcome came to. Only reviews have an outcome here.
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
pub struct Fates {
    pub fixed: i64,
    pub dismissed: i64,
    pub open: i64,
}

/// The tasks of one kind in one state.
pub struct Backlog {
    pub kind: String,
    pub state: String,
    pub tasks: i64,
    /// How long the one that has been due longest has waited.
    pub overdue_millis: i64,
}

impl Store {
    /// A report that was only published again never started, and is not counted again.
    pub async fn day_totals(&self, sight: &Sight, since: i64) -> Result<Vec<DayTotal>, Error> {
        let select = self.sql(
            "SELECT created_at / 86400000 AS day, CASE kind WHEN 'review' THEN outcome END AS outcome, COUNT(*) AS tasks,
                    CAST(COALESCE(SUM(finished_at - created_at), 0) AS BIGINT) AS millis,
                    CAST(SUM(used_tokens) AS BIGINT) AS tokens, CAST(SUM(used_nano_usd) AS BIGINT) AS nano_usd,
                    CAST(SUM(unpriced_calls) AS BIGINT) AS unpriced_calls,
                    CAST(SUM(estimated_calls) AS BIGINT) AS estimated_calls
             FROM tasks
             WHERE kind IN ('review', 'fix', 'cross-review', 'amend', 'question') AND created_at >= $2
               AND started_at IS NOT NULL
               AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%')
             GROUP BY 1, 2",
        );
        let total = |row: &AnyRow| {
            Ok(DayTotal {
                day: row.try_get("day")?,
                outcome: row.try_get("outcome")?,
                tasks: row.try_get("tasks")?,
                millis: row.try_get("millis")?,
                tokens: row.try_get("tokens")?,
                nano_usd: row.try_get("nano_usd")?,
                unpriced_calls: row.try_get("unpriced_calls")?,
                estimated_calls: row.try_get("estimated_calls")?,
            })
        };
        select.bind(in_sight(sight)).bind(since).fetch_all(&self.0.readers).await?.iter().map(total).collect()
    }

    /// What became of the findings of the pull requests that were reviewed since then.
    pub async fn fates(&self, sight: &Sight, since: i64) -> Result<Fates, Error> {
        let select = self.sql(
            "WITH recent AS (
                 SELECT repo_id, pull_number, findings, fixed FROM ledgers
                 WHERE updated_at >= $2 AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%'))
             SELECT CAST(COALESCE(SUM(findings), 0) AS BIGINT) AS findings, CAST(COALESCE(SUM(fixed), 0) AS BIGINT) AS fixed,
                    (SELECT COUNT(*) FROM (SELECT DISTINCT repo_id, pull_number, finding
                                           FROM recent JOIN decisions USING (repo_id, pull_number)
                                           WHERE finding IS NOT NULL) AS once) AS dismissed
             FROM recent",
        );
        let row = select.bind(in_sight(sight)).bind(since).fetch_one(&self.0.readers).await?;
        let (findings, fixed, dismissed): (i64, i64, i64) =
            (row.try_get("findings")?, row.try_get("fixed")?, row.try_get("dismissed")?);
        Ok(Fates { fixed, dismissed, open: (findings - fixed - dismissed).max(0) })
    }

    pub async fn backlog(&self) -> Result<Vec<Backlog>, Error> {
        let select = self.sql(
            "SELECT kind, state, COUNT(*) AS tasks, {now} - MIN(due_at) AS overdue
             FROM tasks WHERE state IN ('queued', 'running') GROUP BY kind, state",
        );
        let backlog = |row: &AnyRow| {
            let overdue_millis = row.try_get::<i64, _>("overdue")?.max(0);
            Ok(Backlog {
                kind: row.try_get("kind")?,
                state: row.try_get("state")?,
                tasks: row.try_get("tasks")?,
                overdue_millis,
            })
        };
        select.fetch_all(&self.0.readers).await?.iter().map(backlog).collect()
    }
}
