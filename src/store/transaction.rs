//! A write transaction, which tells the process's workers what it did once it has committed.

use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyRow;
use sqlx::{Any, Transaction};
use tokio::sync::OwnedSemaphorePermit;

use super::dialect::Statement;
use super::events::Outbox;
use super::{Claim, Error, Store};
use crate::domain::{Subject, TaskId};

const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);

/// Rolls back when dropped.
pub struct Tx {
    store: Store,
    inner: Transaction<'static, Any>,
    queue_changed: bool,
    estate_changed: bool,
    revoked: Vec<TaskId>,
    /// The fenced task, and its events that wait to be stored.
    events: Option<(TaskId, Arc<Outbox>)>,
    _place: Option<OwnedSemaphorePermit>,
}

impl Store {
    /// These queue outside the pool, so that a webhook waits for one of them and not for all.
    pub(super) async fn begin(&self) -> Result<Tx, Error> {
        let place = self.0.places.clone().acquire_owned();
        let place = tokio::time::timeout(QUEUE_TIMEOUT, place).await.ok().and_then(Result::ok);
        let place = place.ok_or_else(|| Error::Unavailable("too many writes are waiting".to_owned()))?;
        Ok(Tx { _place: Some(place), ..self.begin_ahead().await? })
    }

    /// For webhooks, whose sender is waiting.
    pub(super) async fn begin_ahead(&self) -> Result<Tx, Error> {
        let (pool, begin) = (self.0.writers.clone(), self.0.dialect.begin());
        // Dropped half-way, `BEGIN` could return its connection to the pool with the transaction open.
        let begun = tokio::spawn(async move { pool.begin_with(begin).await }).await;
        let inner = begun.map_err(|error| Error::Unavailable(error.to_string()))??;
        Ok(Tx {
            store: self.clone(),
            inner,
            queue_changed: false,
            estate_changed: false,
            revoked: Vec::new(),
            events: None,
            _place: None,
        })
    }

    /// Begins a transaction that holds the claim, and may add or end tasks of the claim's pull request.
    pub(super) async fn begin_for(&self, claim: &Claim) -> Result<Tx, Error> {
        let mut tx = self.begin().await?;
        tx.lock_pull(&claim.task.subject).await?;
        tx.fence(claim).await?;
        Ok(tx)
    }
}

impl Tx {
    pub fn sql(&self, text: &'static str) -> Statement {
        self.store.sql(text)
    }

    /// Returns the number of rows changed.
    pub async fn run(&mut self, statement: Statement) -> Result<u64, Error> {
        Ok(statement.execute(&mut *self.inner).await?.rows_affected())
    }

    pub async fn rows(&mut self, statement: Statement) -> Result<Vec<AnyRow>, Error> {
        Ok(statement.fetch_all(&mut *self.inner).await?)
    }

    pub async fn row(&mut self, statement: Statement) -> Result<Option<AnyRow>, Error> {
        Ok(self.rows(statement).await?.pop())
    }

    pub async fn one(&mut self, statement: Statement) -> Result<AnyRow, Error> {
        self.row(statement).await?.ok_or(Error::Database(sqlx::Error::RowNotFound))
    }

    pub async fn lock_pull(&mut self, subject: &Subject) -> Result<(), Error> {
        let lock = self.sql("UPDATE pulls SET version = version WHERE repo_id = $1 AND number = $2");
        self.run(lock.bind(subject.repository.id.0).bind(subject.pull.0)).await.map(drop)
    }

    /// Fails unless the claim still holds, and locks the task so that it holds until the commit.
    pub async fn fence(&mut self, claim: &Claim) -> Result<(), Error> {
        let lock =
            self.sql("UPDATE tasks SET epoch = epoch WHERE id = $1 AND epoch = $2 AND state = 'running'");
        if self.run(lock.bind(claim.task.id.0).bind(claim.epoch)).await? == 0 {
            return Err(Error::Fenced);
        }
        self.events = Some((claim.task.id, claim.outbox.clone()));
        Ok(())
    }

    pub fn wake_workers(&mut self) {
        self.queue_changed = true;
    }

    pub fn wake_upkeep(&mut self) {
        self.estate_changed = true;
    }

    pub fn stop_worker(&mut self, task: TaskId) {
        self.revoked.push(task);
    }

    pub async fn commit(mut self) -> Result<(), Error> {
        if let Some((task, outbox)) = self.events.take() {
            self.add_events(task, outbox).await?;
        }
        self.inner.commit().await?;
        for task in self.revoked {
            // It fails only when no task is running here, and then there is none to stop.
            self.store.0.revoked.send(task).ok();
        }
        if self.estate_changed {
            self.store.0.estate_changed.send_replace(());
        }
        if self.queue_changed {
            self.store.0.queue_changed.send_replace(());
        }
        Ok(())
    }
}
