//! What each installation has written to GitHub lately, over all processes.

use std::time::Duration;

use super::columns::Json;
use super::query::sql;
use super::{Error, Store};
use crate::domain::InstallationId;
use crate::domain::write_limit::{RetryAfter, Write, WriteCounts, WriteLimits};

impl Store {
    /// [`WriteCounts::reserve`], by the database's clock.
    pub async fn reserve_write(
        &self,
        installation: InstallationId,
        limits: WriteLimits,
        write: Write,
    ) -> Result<Result<Duration, RetryAfter>, Error> {
        let mut tx = self.begin().await?;
        let lock = sql("INSERT INTO write_counts (installation_id, json) VALUES ($1, '{}')
             ON CONFLICT (installation_id) DO UPDATE SET json = write_counts.json RETURNING json");
        let Json::<WriteCounts>(mut counts) = lock.bind(installation).value(&mut tx).await?;
        // The time is read only now, since waiting for the lock would make an earlier reading stale.
        let slot = counts.reserve(limits, write, tx.now().await?);
        if slot.is_ok() {
            let update = sql("UPDATE write_counts SET json = $2 WHERE installation_id = $1");
            update.bind(installation).bind(Json(counts)).execute(&mut tx).await?;
            tx.commit().await?;
        }
        Ok(slot)
    }
}
