//! Who gave commands and when, for deduplication and the per-person limits.

use std::time::Duration;

use super::columns::Millis;
use super::query::sql;
use super::{Error, Tx};
use crate::domain::{Subject, TaskId};

#[derive(sqlx::FromRow)]
pub struct RecentBatches {
    pub with_commands: i64,
    /// Those that are not known to have a command.
    pub others: i64,
}

impl Tx {
    /// The task of the comment or click that `key` names.
    pub async fn command_batch(&mut self, subject: &Subject, key: &str) -> Result<Option<TaskId>, Error> {
        let select =
            sql("SELECT task_id FROM command_batches WHERE repo_id = $1 AND pull_number = $2 AND key = $3");
        select.bind_pull(subject).bind(key).optional_value(self).await
    }

    pub async fn count_recent_batches(
        &mut self,
        subject: &Subject,
        author: &str,
        window: Duration,
    ) -> Result<RecentBatches, Error> {
        let select = sql("SELECT COUNT(CASE WHEN nth > 0 THEN 1 END) AS with_commands, COUNT(CASE WHEN nth = 0 THEN 1 END) AS others
             FROM command_batches WHERE repo_id = $1 AND pull_number = $2 AND author = $3 AND received_at > {now} - $4");
        select.bind_pull(subject).bind(author).bind(Millis(window)).one(self).await
    }

    /// `position` is its place among its author's recent batches, from 1. It is 0 for one that is not counted.
    pub async fn add_command_batch(
        &mut self,
        subject: &Subject,
        task: TaskId,
        key: &str,
        author: &str,
        position: i64,
    ) -> Result<(), Error> {
        let insert =
            sql("INSERT INTO command_batches (repo_id, pull_number, task_id, key, author, nth, received_at)
             VALUES ($1, $2, $3, $4, $5, $6, {now})");
        insert.bind_pull(subject).bind(task).bind(key).bind(author).bind(position).execute(self).await
    }

    pub async fn command_batch_position(&mut self, task: TaskId) -> Result<i64, Error> {
        sql("SELECT nth FROM command_batches WHERE task_id = $1").bind(task).value(self).await
    }

    pub async fn set_command_batch_position(&mut self, task: TaskId, position: i64) -> Result<(), Error> {
        sql("UPDATE command_batches SET nth = $2 WHERE task_id = $1")
            .bind(task)
            .bind(position)
            .execute(self)
            .await
    }

    /// Their number, and the time of the oldest.
    pub async fn count_paid_commands(
        &mut self,
        subject: &Subject,
        author: &str,
        window: Duration,
    ) -> Result<(i64, Option<i64>), Error> {
        let select =
            sql("SELECT CAST(COALESCE(SUM(commands), 0) AS BIGINT), MIN(given_at) FROM paid_commands
             WHERE repo_id = $1 AND pull_number = $2 AND author = $3 AND given_at > {now} - $4");
        select.bind_pull(subject).bind(author).bind(Millis(window)).one(self).await
    }

    pub async fn add_paid_command(&mut self, subject: &Subject, author: &str) -> Result<(), Error> {
        let insert = sql(
            "INSERT INTO paid_commands (repo_id, pull_number, author, commands, given_at) VALUES ($1, $2, $3, 1, {now})",
        );
        insert.bind_pull(subject).bind(author).execute(self).await
    }
}
