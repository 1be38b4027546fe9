//! What a task has finished so far, so that no later attempt pays for it or does it again.

use super::columns::text;
use super::query::sql;
use super::{Error, Lease, Store, Tx};
use crate::domain::job::JobKind;
use crate::domain::text::digest;
use crate::domain::{Subject, Task};

/// Reviews of the same change share their checkpoints, so a review that a late webhook superseded loses nothing.
fn work(task: &Task) -> String {
    let Subject { repository, pull, head, base_branch } = &task.subject;
    let id = match task.kind {
        JobKind::Review => {
            digest([&repository.id.to_string(), &pull.to_string(), head.as_str(), base_branch])
        }
        _ => task.id.to_string(),
    };
    format!("{}:{id}", task.kind)
}

impl Store {
    pub async fn checkpoint(&self, lease: &Lease, key: &str) -> Result<Option<String>, Error> {
        let select = sql("SELECT (SELECT value FROM checkpoints WHERE work = $3 AND key = $4)
             FROM tasks WHERE id = $1 AND epoch = $2 AND state = 'running'");
        let select = select.bind(lease.task.id).bind(lease.epoch).bind(work(&lease.task)).bind(text(key));
        select.optional_value(&mut self.read()).await?.ok_or(Error::LeaseLost)
    }

    pub async fn save_checkpoint(&self, lease: &Lease, key: &str, value: &str) -> Result<(), Error> {
        let mut tx = self.begin_leased(lease).await?;
        tx.save_checkpoint(lease, key, value).await?;
        tx.commit().await
    }
}

impl Tx {
    pub async fn save_checkpoint(&mut self, lease: &Lease, key: &str, value: &str) -> Result<(), Error> {
        let upsert = sql("INSERT INTO checkpoints (work, key, value, saved_at) VALUES ($1, $2, $3, {now})
             ON CONFLICT (work, key) DO UPDATE SET value = $3, saved_at = {now}");
        upsert.bind(work(&lease.task)).bind(text(key)).bind(text(value)).execute(self).await
    }

    pub async fn delete_checkpoints(&mut self, lease: &Lease) -> Result<(), Error> {
        sql("DELETE FROM checkpoints WHERE work = $1").bind(work(&lease.task)).execute(self).await
    }
}
