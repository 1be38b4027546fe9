//! The storage that agents need: checkpoints and budget reservations.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::BoxFuture;
use tokio::sync::watch;

use crate::domain::transcript::{ConversationKey, Step};
use crate::domain::{Ceilings, Checkpoints, Exhausted, Interrupted, PlannedCall, Spend, Usage};

type StoreFuture<'a, T> = BoxFuture<'a, Result<T, Interrupted>>;

/// Where the agents of one review save their checkpoints and count their spend.
pub trait AgentStore: Checkpoints {
    /// Reserves the call's worst-case cost if it fits under every ceiling. Budgets count it as spent until it is
    /// settled.
    fn reserve(
        &self,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> StoreFuture<'_, Result<Reservation, Exhausted>>;

    /// Replaces what a reservation holds by `spent`, and its estimate by `used`.
    fn settle(&self, reservation: Reservation, spent: Spend, used: Usage) -> StoreFuture<'_, ()>;

    /// Replaces the estimate of a call that is under way or was cut off. Its worst case stays reserved. This is also
    /// called while a job is being dropped, so it cannot wait or fail.
    fn update_estimate(&self, reservation: Reservation, estimate: Usage);

    /// The calls of all jobs under an evaluation's budget. Other stores have no such budget, and so share none.
    fn evaluation_calls(&self) -> Arc<CallsInFlight> {
        Arc::default()
    }

    /// Adds to a conversation's transcript. Only the service keeps those.
    fn record(&self, _conversation: &ConversationKey, _step: Step) {}
}

/// The reservations that may still be settled for less.
#[derive(Default)]
pub struct CallsInFlight {
    pub(super) count: watch::Sender<usize>,
    /// Makes reserving and counting one step, so that no refusal overlooks an open reservation.
    pub(super) reserving: tokio::sync::Mutex<()>,
}

/// The store's id of a reserved amount.
#[derive(Debug, PartialEq, Eq)]
pub struct Reservation(pub i64);

/// The store of a local review. It knows of no other review, so only the review's own ceiling applies.
#[derive(Default)]
pub struct MemoryStore(Mutex<MemoryState>);

#[derive(Default)]
struct MemoryState {
    checkpoints: HashMap<String, String>,
    amounts: HashMap<i64, Spend>,
}

impl MemoryStore {
    fn state(&self) -> MutexGuard<'_, MemoryState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Checkpoints for MemoryStore {
    fn load<'a>(&'a self, key: &'a str) -> StoreFuture<'a, Option<String>> {
        Box::pin(async move { Ok(self.state().checkpoints.get(key).cloned()) })
    }

    fn save<'a>(&'a self, key: &'a str, value: String) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            self.state().checkpoints.insert(key.to_owned(), value);
            Ok(())
        })
    }
}

impl AgentStore for MemoryStore {
    fn reserve(
        &self,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> StoreFuture<'_, Result<Reservation, Exhausted>> {
        let amount = call.worst_case;
        Box::pin(async move {
            let amounts = &mut self.state().amounts;
            if !amounts.values().fold(amount, |sum, held| sum + *held).fits(ceilings.review) {
                return Ok(Err(Exhausted::Review));
            }
            let id = amounts.len() as i64;
            amounts.insert(id, amount);
            Ok(Ok(Reservation(id)))
        })
    }

    /// A local review shows its runners' own counts.
    fn update_estimate(&self, _: Reservation, _: Usage) {}

    fn settle(&self, reservation: Reservation, spent: Spend, _: Usage) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            self.state().amounts.insert(reservation.0, spent);
            Ok(())
        })
    }
}
