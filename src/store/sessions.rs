//! Who is signed in. The table holds only digests and encrypted text, neither of which opens a session.

use std::time::Duration;

use super::columns::Millis;
use super::query::sql;
use super::{Error, Store};

impl Store {
    pub async fn open_session(&self, id: &str, encrypted: &str, lifetime: Duration) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        sql("DELETE FROM sessions WHERE expires_at < {now}").execute(&mut tx).await?;
        let insert = sql("INSERT INTO sessions (id, sealed, expires_at) VALUES ($1, $2, {now} + $3)");
        insert.bind(id).bind(encrypted).bind(Millis(lifetime)).execute(&mut tx).await?;
        tx.commit().await
    }

    pub async fn session(&self, id: &str) -> Result<Option<String>, Error> {
        let select = sql("SELECT sealed FROM sessions WHERE id = $1 AND expires_at > {now}");
        select.bind(id).optional_value(&mut self.read()).await
    }

    pub async fn close_session(&self, id: &str) -> Result<(), Error> {
        sql("DELETE FROM sessions WHERE id = $1").bind(id).execute(&mut self.autocommit()).await
    }
}
