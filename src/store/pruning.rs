//! Deletes what is old. Tasks, ledgers and people's decisions stay, so that pruning never changes a check.

use std::time::Duration;

use super::dialect::millis;
use super::{Error, Store};
use crate::config::Retention;

const DAY: Duration = Duration::from_secs(86_400);
/// Longer than any task can be put off.
const STEP_DAYS: u32 = 30;

/// The ids of tasks that ended before `$1`, in pull requests that are closed or drafts and have nothing under way.
macro_rules! settled {
    ($table:literal, $key:literal $(, $more:literal)?) => {
        concat!(
            "(SELECT old.id FROM ",
            $table,
            " JOIN tasks old ON old.id = ",
            $table,
            ".",
            $key,
            " JOIN pulls ON pulls.repo_id = old.repo_id AND pulls.number = old.pull_number
              WHERE old.finished_at < $1 AND ready = 0 ", $($more,)?
            "   AND NOT EXISTS (SELECT 1 FROM checks WHERE checks.review_id = old.id AND shown <> 'ended')
                AND NOT EXISTS (SELECT 1 FROM tasks live WHERE live.state IN ('queued', 'running')
                                AND live.repo_id = old.repo_id AND live.pull_number = old.pull_number)
              LIMIT 500)"
        )
    };
}

impl Store {
    /// Returns the number of rows deleted. Each batch is a commit of its own, so that no webhook waits for long.
    pub async fn prune(&self, retention: &Retention) -> Result<u64, Error> {
        let Retention { deliveries_days, events_days, reports_days } = *retention;
        let rules = [
            (Some(deliveries_days), "DELETE FROM deliveries WHERE id IN (SELECT id FROM deliveries WHERE received_at < $1 LIMIT 2000)"),
            (
                Some(events_days),
                "DELETE FROM events WHERE task_id IN (
                     SELECT task_id FROM events JOIN tasks ON id = task_id WHERE finished_at < $1 LIMIT 2000)",
            ),
            (reports_days, concat!("DELETE FROM revisions WHERE review_id IN ", settled!("revisions", "review_id"))),
            (reports_days, concat!("DELETE FROM reports WHERE review_id IN ", settled!("reports", "review_id"))),
            (reports_days, concat!("UPDATE commissions SET report = NULL WHERE task_id IN ", settled!("commissions", "task_id", "AND report IS NOT NULL"))),
            (reports_days, concat!("DELETE FROM task_usage WHERE task_id IN ", settled!("task_usage", "task_id"))),
            // What superseded reviews and dead workers left behind.
            (Some(STEP_DAYS), "DELETE FROM steps WHERE (work, key) IN (SELECT work, key FROM steps WHERE saved_at < $1 LIMIT 500)"),
            (Some(STEP_DAYS), "DELETE FROM reservations WHERE day < $1 / 86400000"),
            // The daily totals of pull requests, which grow with their number.
            (
                Some(STEP_DAYS),
                "DELETE FROM daily_spend WHERE (day, account) IN (
                     SELECT day, account FROM daily_spend WHERE day < $1 / 86400000 AND account LIKE '%#%' LIMIT 2000)",
            ),
        ];
        let date = self.sql("UPDATE steps SET saved_at = {now} WHERE saved_at IS NULL");
        date.execute(&self.0.writers).await?;
        let (now, mut deleted) = (self.now().await?, 0);
        for (days, statement) in rules.into_iter().filter_map(|(days, statement)| Some((days?, statement))) {
            let before = now - millis(DAY * days);
            while let rows @ 1.. =
                self.sql(statement).bind(before).execute(&self.0.writers).await?.rows_affected()
            {
                deleted += rows;
            }
        }
        Ok(deleted)
    }
}
