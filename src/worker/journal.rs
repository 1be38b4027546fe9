//! The agents' journal, kept in the store under a task's claim.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;

use super::Setback;
use crate::agent::{AgentStore, Interrupted, Reservation};
use crate::domain::fix::Fix;
use crate::domain::{Ceilings, Checkpoints, Exhausted, PlannedCall, Spend, Usage};
use crate::store::{self, Claim, Store};

pub struct StoredJournal {
    store: Store,
    claim: Arc<Claim>,
    first_setback: OnceLock<Setback>,
}

impl StoredJournal {
    pub fn new(store: Store, claim: Claim) -> Self {
        Self { store, claim: Arc::new(claim), first_setback: OnceLock::new() }
    }

    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    /// Why it interrupted the review, if it did. The engine passes on only the words.
    pub fn setback(&self) -> Option<Setback> {
        self.first_setback.get().cloned()
    }

    /// Stores a fix as it stands.
    pub async fn keep(&self, fix: Fix) -> Result<(), Interrupted> {
        self.call(|store, claim| async move { store.keep(&claim, &fix, None).await }).await
    }

    /// Runs apart from its caller: an agent that is polled late must not keep a transaction, and the heartbeat
    /// behind it, waiting. It also lets a paid step reach the disk when the agent is dropped.
    fn call<T: Send + 'static, F>(
        &self,
        operation: impl FnOnce(Store, Arc<Claim>) -> F,
    ) -> BoxFuture<'_, Result<T, Interrupted>>
    where
        F: Future<Output = Result<T, store::Error>> + Send + 'static,
    {
        let operation = operation(self.store.clone(), self.claim.clone());
        Box::pin(async move {
            let result = tokio::spawn(operation).await.map_err(|error| Interrupted(error.to_string()))?;
            result.map_err(|error| {
                let interrupted = Interrupted(error.to_string());
                self.first_setback.get_or_init(|| error.into());
                interrupted
            })
        })
    }
}

impl Checkpoints for StoredJournal {
    fn load<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>, Interrupted>> {
        let key = key.to_owned();
        self.call(|store, claim| async move { store.step(&claim, &key).await })
    }

    fn save<'a>(&'a self, key: &'a str, value: String) -> BoxFuture<'a, Result<(), Interrupted>> {
        let key = key.to_owned();
        self.call(|store, claim| async move { store.save_step(&claim, &key, &value).await })
    }
}

impl AgentStore for StoredJournal {
    fn reserve(
        &self,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> BoxFuture<'_, Result<Result<Reservation, Exhausted>, Interrupted>> {
        let reserving = self.call(|store, claim| async move {
            let reserved = store.reserve(&claim, call, ceilings).await?;
            Ok(reserved.map(|id| Undelivered { store, claim, id, is_delivered: false }))
        });
        Box::pin(async { Ok(reserving.await?.map(Undelivered::deliver)) })
    }

    fn update_estimate(&self, reservation: Reservation, estimate: Usage) {
        self.store.update_estimate(&self.claim, reservation.0, estimate);
    }

    fn settle(
        &self,
        reservation: Reservation,
        spent: Spend,
        used: Usage,
    ) -> BoxFuture<'_, Result<(), Interrupted>> {
        self.call(|store, claim| async move { store.settle(&claim, reservation.0, spent, used).await })
    }
}

/// A reservation on its way to the agent. If the agent is dropped first, no call follows, so it is given back.
struct Undelivered {
    store: Store,
    claim: Arc<Claim>,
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
            self.store.release(&self.claim, self.id);
        }
    }
}
