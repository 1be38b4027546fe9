//! Each installation's allowance of writes to GitHub, which all processes draw on.

use std::time::Duration;

use sqlx::Row;

use super::{Error, Store};
use crate::domain::InstallationId;
use crate::domain::write_limit::{RetryAfter, Write, WriteCounts, WriteLimits};

impl Store {
    /// [`Allowance::book`], by the database's clock.
    pub async fn book_write(
        &self,
        of: InstallationId,
        limits: WriteLimits,
        write: Write,
    ) -> Result<Result<Duration, RetryAfter>, Error> {
        let mut tx = self.begin().await?;
        let lock = tx.sql(
            "INSERT INTO allowances (installation_id, json) VALUES ($1, '{}')
             ON CONFLICT (installation_id) DO UPDATE SET json = allowances.json RETURNING json",
        );
        let mut allowance: WriteCounts =
            serde_json::from_str(tx.one(lock.bind(of.0)).await?.try_get("json")?)
                .map_err(Error::unreadable)?;
        // Asked only now, since the wait for the lock would make an earlier reading stale.
        let now = tx.one(tx.sql("SELECT {now} AS now")).await?.try_get("now")?;
        let turn = allowance.reserve(limits, write, now);
        if turn.is_ok() {
            let update = tx.sql("UPDATE allowances SET json = $2 WHERE installation_id = $1");
            tx.run(update.bind(of.0).bind(serde_json::json!(allowance).to_string())).await?;
            tx.commit().await?;
        }
        Ok(turn)
    }
}
