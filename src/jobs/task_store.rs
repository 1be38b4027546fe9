//! A task's checkpoints and spend, stored under its lease.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;

use crate::agent::{AgentStore, Interrupted, Reservation};
use crate::domain::fix::Fix;
use crate::domain::transcript::{ConversationKey, Step};
use crate::domain::{Ceilings, Checkpoints, Exhausted, PlannedCall, Spend, Usage};
use crate::queue::JobError;
use crate::store::{self, Lease, Store};

pub struct TaskStore {
    store: Store,
    lease: Arc<Lease>,
    first_error: OnceLock<JobError>,
}

impl TaskStore {
    pub fn new(store: Store, lease: Lease) -> Self {
        Self { store, lease: Arc::new(lease), first_error: OnceLock::new() }
    }

    pub fn lease(&self) -> &Lease {
        &self.lease
    }

    /// An engine passes on only the text of a storage error. This returns that error itself, if there was one.
    pub fn cause_of(&self, error: impl Into<JobError>) -> JobError {
        self.first_error.get().cloned().unwrap_or_else(|| error.into())
    }

    /// Stores a fix as far as it has got.
    pub async fn save_fix(&self, fix: Fix) -> Result<(), Interrupted> {
        self.call(|store, lease| async move { store.save_result(&lease, &fix).await }).await
    }

    /// The operation is spawned: an agent that is polled late must not keep a transaction, and the heartbeat
    /// behind it, waiting. It also lets a paid step reach the disk when the agent is dropped.
    fn call<T: Send + 'static, F>(
        &self,
        operation: impl FnOnce(Store, Arc<Lease>) -> F,
    ) -> BoxFuture<'_, Result<T, Interrupted>>
    where
        F: Future<Output = Result<T, store::Error>> + Send + 'static,
    {
        let operation = operation(self.store.clone(), self.lease.clone());
        Box::pin(async move {
            let result = tokio::spawn(operation).await.map_err(|error| Interrupted(error.to_string()))?;
            result.map_err(|error| {
                let interrupted = Interrupted(error.to_string());
                self.first_error.get_or_init(|| error.into());
                interrupted
            })
        })
    }
}

impl Checkpoints for TaskStore {
    fn load<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>, Interrupted>> {
        let key = key.to_owned();
        self.call(|store, lease| async move { store.checkpoint(&lease, &key).await })
    }

    fn save<'a>(&'a self, key: &'a str, value: String) -> BoxFuture<'a, Result<(), Interrupted>> {
        let key = key.to_owned();
        self.call(|store, lease| async move { store.save_checkpoint(&lease, &key, &value).await })
    }
}

impl AgentStore for TaskStore {
    fn reserve(
        &self,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> BoxFuture<'_, Result<Result<Reservation, Exhausted>, Interrupted>> {
        let reserving = self.call(|store, lease| async move {
            let reserved = store.reserve(&lease, call, ceilings).await?;
            Ok(reserved.map(|id| Undelivered { store, lease, id, is_delivered: false }))
        });
        Box::pin(async { Ok(reserving.await?.map(Undelivered::deliver)) })
    }

    fn update_estimate(&self, reservation: Reservation, estimate: Usage) {
        self.store.update_estimate(&self.lease, reservation.0, estimate);
    }

    fn record(&self, conversation: &ConversationKey, step: Step) {
        self.lease.record(conversation, step);
    }

    fn settle(
        &self,
        reservation: Reservation,
        spent: Spend,
        used: Usage,
    ) -> BoxFuture<'_, Result<(), Interrupted>> {
        self.call(|store, lease| async move { store.settle(&lease, reservation.0, spent, used).await })
    }
}

/// A reservation on its way to the agent. If the agent is dropped first, no call follows, so it is given back.
struct Undelivered {
    store: Store,
    lease: Arc<Lease>,
    id: i64,
    is_delivered: bool,
}

impl Undelivered {
    fn deliver(mut self) -> Reservation {
        self.is_delivered = true;
        Reservation(self.id)
    }
}

impl Drop for Undelivered {
    fn drop(&mut self) {
        if !self.is_delivered {
            self.store.release(&self.lease, self.id);
        }
    }
}
