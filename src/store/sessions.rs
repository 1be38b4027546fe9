//! Who is signed in. The store holds only digests and sealed text, neither of which opens a session.

use std::time::Duration;

use sqlx::Row;

use super::dialect::millis;
use super::{Error, Store};

impl Store {
    pub async fn open_session(&self, id: &str, sealed: &str, life: Duration) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.run(tx.sql("DELETE FROM sessions WHERE expires_at < {now}")).await?;
        let insert = tx.sql("INSERT INTO sessions (id, sealed, expires_at) VALUES ($1, $2, {now} + $3)");
        tx.run(insert.bind(id).bind(sealed).bind(millis(life))).await?;
        tx.commit().await
    }

    pub async fn session(&self, id: &str) -> Result<Option<String>, Error> {
        let select = self.sql("SELECT sealed FROM sessions WHERE id = $1 AND expires_at > {now}").bind(id);
        Ok(select.fetch_optional(&self.0.readers).await?.map(|row| row.try_get("sealed")).transpose()?)
    }

    pub async fn close_session(&self, id: &str) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.run(tx.sql("DELETE FROM sessions WHERE id = $1").bind(id)).await?;
        tx.commit().await
    }
}
