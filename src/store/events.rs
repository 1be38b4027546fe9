//! A task's progress events. They wait in its claim and ride along with its next write, so they cost few commits of
//! their own, and the write that ends the task takes the last of them.

use std::sync::{Arc, Mutex, PoisonError};

use sqlx::Row;
use tokio::sync::Notify;

use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::{Event, LoggedEvent, TaskId};

/// Past this many in one attempt, an assignment tells only when it starts and ends.
const MAX_DETAILED_EVENTS: usize = 10_000;

#[derive(Debug, Default)]
pub struct Outbox {
    state: Mutex<(Vec<LoggedEvent>, usize)>,
    filled: Notify,
}

impl Outbox {
    fn take(&self) -> Vec<LoggedEvent> {
        std::mem::take(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner).0)
    }
}

impl Claim {
    pub fn log(&self, event: Event) {
        let (waiting, count) = &mut *self.outbox.state.lock().unwrap_or_else(PoisonError::into_inner);
        if *count < MAX_DETAILED_EVENTS || !matches!(event, Event::Working { .. }) {
            waiting.push(LoggedEvent { at: chrono::Utc::now().timestamp_millis(), event });
            *count += 1;
            self.outbox.filled.notify_one();
        }
    }

    /// Returns when an event has been logged since it last returned.
    pub async fn has_logged(&self) {
        self.outbox.filled.notified().await;
    }
}

impl Store {
    /// Stores the events that no other write has taken along.
    pub async fn flush_events(&self, claim: &Claim) -> Result<(), Error> {
        if claim.outbox.state.lock().unwrap_or_else(PoisonError::into_inner).0.is_empty() {
            return Ok(());
        }
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        tx.commit().await
    }

    /// The events that follow number `after`, each with its own number.
    pub async fn events(
        &self,
        task: TaskId,
        after: i64,
        limit: u32,
    ) -> Result<Vec<(i64, LoggedEvent)>, Error> {
        let select = self.sql(
            "SELECT number, json FROM events WHERE task_id = $1 AND number > $2 ORDER BY number LIMIT $3",
        );
        let rows = select.bind(task.0).bind(after).bind(i64::from(limit)).fetch_all(&self.0.readers).await?;
        let event = |row: &sqlx::any::AnyRow| {
            Ok((
                row.try_get("number")?,
                serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)?,
            ))
        };
        rows.iter().map(event).collect()
    }

    pub async fn last_event(&self, task: TaskId) -> Result<i64, Error> {
        let select = self.sql("SELECT COALESCE(MAX(number), 0) FROM events WHERE task_id = $1");
        Ok(select.bind(task.0).fetch_one(&self.0.readers).await?.try_get(0)?)
    }
}

impl Tx {
    /// The caller holds the task's lock.
    pub(super) async fn add_events(&mut self, task: TaskId, outbox: Arc<Outbox>) -> Result<(), Error> {
        for event in outbox.take() {
            let insert = self.sql(
                "INSERT INTO events (task_id, number, json)
                 SELECT $1, COALESCE(MAX(number), 0) + 1, $2 FROM events WHERE task_id = $1",
            );
            self.run(insert.bind(task.0).bind(serde_json::to_string(&event).map_err(Error::unreadable)?))
                .await?;
        }
        Ok(())
    }
}
