//! Each repository's remembered dismissals and notes.

use sqlx::FromRow;

use super::columns::{Json, text};
use super::query::sql;
use super::{Error, Tx};
use crate::domain::ledger::Decision;
use crate::domain::memory::{Memory, RememberedFinding};
use crate::domain::{MemoryId, PullNumber, RepoId, Subject};

#[derive(FromRow)]
struct MemoryRow {
    id: MemoryId,
    pull_number: PullNumber,
    dismissed: Option<Json<RememberedFinding>>,
    author: String,
    reason: String,
    made_at: i64,
}

impl Tx {
    /// Without a finding, it is a note.
    pub async fn add_memory(
        &mut self,
        subject: &Subject,
        dismissed: Option<&RememberedFinding>,
        by: &str,
        reason: &str,
    ) -> Result<MemoryId, Error> {
        let insert = sql("INSERT INTO memories (repo_id, pull_number, dismissed, author, reason, made_at)
             VALUES ($1, $2, $3, $4, $5, {now}) RETURNING id");
        insert.bind_pull(subject).bind(dismissed.map(Json)).bind(by).bind(text(reason)).value(self).await
    }

    /// Newest first.
    pub async fn memories(&mut self, repository: RepoId) -> Result<Vec<Memory>, Error> {
        let select = sql("SELECT * FROM memories WHERE repo_id = $1 ORDER BY id DESC").bind(repository);
        let memory = |row: MemoryRow| Memory {
            id: row.id,
            pull: row.pull_number,
            decision: Decision { by: row.author, at: row.made_at, reason: row.reason, basis: None },
            dismissed: row.dismissed.map(|Json(finding)| finding),
        };
        Ok(select.all(self).await?.into_iter().map(memory).collect())
    }

    /// False if the repository has no such entry.
    pub async fn delete_memory(&mut self, repository: RepoId, id: MemoryId) -> Result<bool, Error> {
        let delete = sql("DELETE FROM memories WHERE repo_id = $1 AND id = $2");
        Ok(delete.bind(repository).bind(id).count_changes(self).await? > 0)
    }
}
