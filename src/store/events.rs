//! A task's progress events.

use super::columns::Json;
use super::query::sql;
use super::{Error, Lease, Store, Tx};
use crate::domain::{LoggedEvent, TaskId};

impl Store {
    /// Stores the events that no other write has stored yet.
    pub async fn flush_events(&self, lease: &Lease) -> Result<(), Error> {
        if lease.events.lock().events.is_empty() {
            return Ok(());
        }
        self.begin_leased(lease).await?.commit().await
    }

    /// The events that follow number `after`, each with its own number.
    pub async fn events(
        &self,
        task: TaskId,
        after: i64,
        limit: u32,
    ) -> Result<Vec<(i64, LoggedEvent)>, Error> {
        let select = sql(
            "SELECT number, json FROM events WHERE task_id = $1 AND number > $2 ORDER BY number LIMIT $3",
        );
        let rows = select.bind(task).bind(after).bind(i64::from(limit)).all(&mut self.read()).await?;
        Ok(rows.into_iter().map(|(number, Json(event))| (number, event)).collect())
    }

    pub async fn last_event(&self, task: TaskId) -> Result<i64, Error> {
        sql("SELECT COALESCE(MAX(number), 0) FROM events WHERE task_id = $1")
            .bind(task)
            .value(&mut self.read())
            .await
    }
}

impl Tx {
    pub(super) async fn save_buffered_events(&mut self) -> Result<(), Error> {
        let Some(lease) = self.on_commit.lease.take() else { return Ok(()) };
        let events = std::mem::take(&mut lease.events.lock().events);
        for event in events {
            let insert = sql("INSERT INTO events (task_id, number, json)
                 SELECT $1, COALESCE(MAX(number), 0) + 1, $2 FROM events WHERE task_id = $1");
            insert.bind(lease.task.id).bind(Json(event)).execute(self).await?;
        }
        self.save_buffered_steps(&lease).await
    }
}
