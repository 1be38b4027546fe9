//! The connection pools, and a transaction that notifies this process's workers once it has committed.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use sqlx::{Any, AnyPool, Transaction};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, broadcast, watch};

use super::dialect::Dialect;
use super::error::Error;
use super::lease::Lease;
use crate::domain::{Subject, TaskId};

const WRITER_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Store(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub dialect: Dialect,
    /// On SQLite a single connection, so that writers queue in order instead of polling for the file's lock.
    pub writers: AnyPool,
    readers: AnyPool,
    /// Jobs queue here rather than in the pool, so that a webhook waits for one of them and not for all.
    writer_permits: Arc<Semaphore>,
    queue_changed: watch::Sender<()>,
    repositories_changed: watch::Sender<()>,
    stopped_tasks: broadcast::Sender<TaskId>,
    /// Tells other processes that this one has the SQLite database open.
    _lock_file: Option<File>,
}

/// Rolls back when dropped.
pub struct Tx {
    pub(super) store: Store,
    pub(super) connection: Connection,
    pub(super) on_commit: OnCommit,
    _permit: Option<OwnedSemaphorePermit>,
}

pub(super) enum Connection {
    Transaction(Transaction<'static, Any>),
    /// Each statement is a transaction of its own.
    Pool(AnyPool),
}

#[derive(Default)]
pub(super) struct OnCommit {
    pub dirty_commits: Vec<Subject>,
    /// The lease that was checked. Its buffered events are stored too.
    pub lease: Option<Lease>,
    pub stopped_tasks: Vec<TaskId>,
    pub queue_changed: bool,
    pub repositories_changed: bool,
}

impl Store {
    pub(super) fn new(dialect: Dialect, writers: AnyPool, readers: AnyPool, lock_file: Option<File>) -> Self {
        Self(Arc::new(Shared {
            dialect,
            writer_permits: Semaphore::new(writers.options().get_max_connections() as usize).into(),
            writers,
            readers,
            queue_changed: watch::Sender::new(()),
            repositories_changed: watch::Sender::new(()),
            stopped_tasks: broadcast::Sender::new(256),
            _lock_file: lock_file,
        }))
    }

    pub async fn begin(&self) -> Result<Tx, Error> {
        let permit = self.0.writer_permits.clone().acquire_owned();
        let Ok(Ok(permit)) = tokio::time::timeout(WRITER_TIMEOUT, permit).await else {
            return Err(Error::Unavailable("too many writes are waiting".to_owned()));
        };
        Ok(Tx { _permit: Some(permit), ..self.begin_urgent().await? })
    }

    /// Goes ahead of the jobs' transactions. For webhooks, whose sender is waiting.
    pub async fn begin_urgent(&self) -> Result<Tx, Error> {
        let pool = self.0.writers.clone();
        let begin = self.0.dialect.begin();
        // Dropped half-way, `BEGIN` could return its connection to the pool with the transaction open.
        let begun = tokio::spawn(async move { pool.begin_with(begin).await }).await;
        let transaction = begun.map_err(|error| Error::Unavailable(error.to_string()))??;
        Ok(self.wrap(Connection::Transaction(transaction)))
    }

    /// For reading without a lock. It needs no commit.
    pub fn read(&self) -> Tx {
        self.wrap(Connection::Pool(self.0.readers.clone()))
    }

    /// For single writes, which need no commit either.
    pub(super) fn autocommit(&self) -> Tx {
        self.wrap(Connection::Pool(self.0.writers.clone()))
    }

    fn wrap(&self, connection: Connection) -> Tx {
        Tx { store: self.clone(), connection, on_commit: OnCommit::default(), _permit: None }
    }

    /// Fires when this process may have made a task claimable. Other processes' work must be polled for.
    pub fn queue_changes(&self) -> watch::Receiver<()> {
        self.0.queue_changed.subscribe()
    }

    /// Fires when this process learns that the App has gained or lost a repository.
    pub fn repository_changes(&self) -> watch::Receiver<()> {
        self.0.repositories_changed.subscribe()
    }

    /// The tasks that this process cancels or supersedes from now on.
    pub fn stopped_tasks(&self) -> broadcast::Receiver<TaskId> {
        self.0.stopped_tasks.subscribe()
    }

    /// Lets SQLite merge its log into the database's file. A connection that hangs is not waited for.
    pub async fn close(&self) {
        let closing = async {
            self.0.readers.close().await;
            self.0.writers.close().await;
        };
        tokio::time::timeout(Duration::from_secs(2), closing).await.ok();
    }
}

impl Tx {
    pub async fn commit(mut self) -> Result<(), Error> {
        self.save_buffered_events().await?;
        self.save_dirty_commits().await?;
        if let Connection::Transaction(transaction) = self.connection {
            transaction.commit().await?;
        }
        let shared = &self.store.0;
        for task in self.on_commit.stopped_tasks {
            // It fails only when no task is running here, and then there is none to stop.
            shared.stopped_tasks.send(task).ok();
        }
        if self.on_commit.repositories_changed {
            shared.repositories_changed.send_replace(());
        }
        if self.on_commit.queue_changed {
            shared.queue_changed.send_replace(());
        }
        Ok(())
    }
}
