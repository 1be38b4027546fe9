//! Finished steps of a task, kept so that no later attempt pays for them or does them again.

use sqlx::Row;

use super::dialect::text;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::text::digest;
use crate::domain::{Subject, Task, TaskKind};

/// Names the work that a task does. Reviews of the same change share their steps, so that a review which a late
/// event displaced loses nothing.
pub fn work(task: &Task) -> String {
    let Subject { repository, pull, head, base_branch } = &task.subject;
    let what = match task.kind {
        TaskKind::Review => {
            digest([&repository.id.to_string(), &pull.to_string(), head.as_str(), base_branch])
        }
        _ => task.id.to_string(),
    };
    format!("{}:{what}", task.kind)
}

impl Store {
    /// What this task, or an earlier one on the same work, saved under `key`.
    pub async fn step(&self, claim: &Claim, key: &str) -> Result<Option<String>, Error> {
        let select = self.sql(
            "SELECT (SELECT value FROM steps WHERE work = $3 AND key = $4) AS value
             FROM tasks WHERE id = $1 AND epoch = $2 AND state = 'running'",
        );
        let select = select.bind(claim.task.id.0).bind(claim.epoch).bind(&claim.work).bind(text(key));
        Ok(select.fetch_optional(&self.0.readers).await?.ok_or(Error::Fenced)?.try_get("value")?)
    }

    /// Replaces what was saved under `key`.
    pub async fn save_step(&self, claim: &Claim, key: &str, value: &str) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        tx.save_step(claim, key, value).await?;
        tx.commit().await
    }
}

impl Tx {
    pub async fn save_step(&mut self, claim: &Claim, key: &str, value: &str) -> Result<(), Error> {
        let upsert = self.sql(
            "INSERT INTO steps (work, key, value, saved_at) VALUES ($1, $2, $3, {now})
             ON CONFLICT (work, key) DO UPDATE SET value = $3, saved_at = {now}",
        );
        self.run(upsert.bind(&claim.work).bind(text(key)).bind(text(value))).await.map(drop)
    }

    pub async fn forget_steps(&mut self, claim: &Claim) -> Result<(), Error> {
        self.run(self.sql("DELETE FROM steps WHERE work = $1").bind(&claim.work)).await.map(drop)
    }
}
