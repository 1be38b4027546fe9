//! Deletes old rows. Tasks, ledgers and people's decisions stay, so that pruning never changes a check.

use super::query::sql;
use super::{DAY_MILLIS, Error, Store};
use crate::config::Retention;

/// For rows that only the service itself reads. It is longer than any task can be postponed.
const INTERNAL_DAYS: u32 = 30;

/// Deletes the rows of tasks that ended before `$1`, in closed or draft pull requests that have no active task.
macro_rules! delete_closed {
    ($table:literal, $key:literal) => {
        concat!(
            "DELETE FROM ", $table, " WHERE ", $key, " IN (
                 SELECT old.id FROM ", $table, " JOIN tasks old ON old.id = ", $table, ".", $key, "
                      JOIN pulls ON pulls.repo_id = old.repo_id AND pulls.number = old.pull_number
                 WHERE old.finished_at < $1 AND ready = 0
                   AND NOT EXISTS (SELECT 1 FROM tasks active WHERE active.state IN ('queued', 'running')
                                   AND active.repo_id = old.repo_id AND active.pull_number = old.pull_number)
                 LIMIT 500)"
        )
    };
}

const DELIVERIES: &[&str] =
    &["DELETE FROM deliveries WHERE id IN (SELECT id FROM deliveries WHERE received_at < $1 LIMIT 2000)"];
const EVENTS: &[&str] = &["DELETE FROM events WHERE task_id IN (
     SELECT task_id FROM events JOIN tasks ON id = task_id WHERE finished_at < $1 LIMIT 2000)"];
const TRANSCRIPTS: &[&str] = &[
    "DELETE FROM transcript_steps WHERE task_id IN (
         SELECT task_id FROM transcript_steps JOIN tasks ON id = task_id WHERE finished_at < $1 LIMIT 2000)",
    "DELETE FROM transcript_texts WHERE task_id IN (
         SELECT task_id FROM transcript_texts JOIN tasks ON id = task_id WHERE finished_at < $1 LIMIT 200)",
];
const REPORTS: &[&str] = &[
    delete_closed!("revisions", "review_id"),
    delete_closed!("reports", "review_id"),
    delete_closed!("task_results", "task_id"),
    delete_closed!("task_usage", "task_id"),
];
const INTERNAL: &[&str] = &[
    "DELETE FROM checkpoints WHERE (work, key) IN (SELECT work, key FROM checkpoints WHERE saved_at < $1 LIMIT 500)",
    "DELETE FROM reservations WHERE day < $1 / 86400000",
    "DELETE FROM paid_commands WHERE given_at < $1",
    "DELETE FROM commits WHERE changed_at < $1
       AND (repo_id, head) IN (SELECT repo_id, head FROM commits WHERE changed_at < $1 LIMIT 2000)",
    // The daily totals of pull requests, which grow with their number.
    "DELETE FROM daily_spend WHERE (day, account) IN (
         SELECT day, account FROM daily_spend WHERE day < $1 / 86400000 AND account LIKE '%#%' LIMIT 2000)",
];

impl Store {
    /// Returns the number of rows deleted. Each batch is a commit of its own, so that no webhook waits for long.
    pub async fn prune(&self, retention: &Retention) -> Result<u64, Error> {
        let tx = &mut self.autocommit();
        sql("UPDATE checkpoints SET saved_at = {now} WHERE saved_at IS NULL").execute(tx).await?;
        let now = tx.now().await?;
        let mut deleted = 0;
        for (days, statements) in [
            (Some(retention.deliveries_days), DELIVERIES),
            (Some(retention.events_days), EVENTS),
            (Some(retention.transcripts_days), TRANSCRIPTS),
            (retention.reports_days, REPORTS),
            (Some(INTERNAL_DAYS), INTERNAL),
        ] {
            let Some(days) = days else { continue };
            let before = now - i64::from(days) * DAY_MILLIS;
            for statement in statements {
                while let rows @ 1.. = sql(statement).bind(before).count_changes(tx).await? {
                    deleted += rows;
                }
            }
        }
        Ok(deleted)
    }
}
