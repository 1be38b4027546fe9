//! Holds the most that a call can spend before the call is made.

use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore, SemaphorePermit, watch};

use super::{Failure, Interrupted, Journal, Reservation};
use crate::domain::{Ceilings, PlannedCall, Spend, Spender, Stage, Usage};

pub struct Budget {
    journal: Arc<dyn Journal>,
    ceilings: Ceilings,
    /// How many of this review's reservations may still be settled for less.
    open: watch::Sender<usize>,
    /// Makes reserving and counting one step, so that no refusal overlooks an open reservation.
    counter: Mutex<()>,
}

/// The right to make one call. If it is dropped unsettled, all that it holds counts as spent.
pub struct Ticket<'a> {
    budget: &'a Budget,
    reservation: Reservation,
    _permit: SemaphorePermit<'a>,
}

impl Budget {
    pub fn new(journal: Arc<dyn Journal>, ceilings: Ceilings) -> Self {
        Self { journal, ceilings, open: watch::Sender::new(0), counter: Mutex::new(()) }
    }

    /// Takes a place at the provider and then reserves `amount`, so that a call in the queue holds no money.
    ///
    /// Calls nearly always spend less than they reserve, so a refusal is final only when none is in flight.
    pub async fn admit<'a>(
        &'a self,
        limiter: &'a Semaphore,
        amount: Spend,
        waiting: impl Fn(&str),
    ) -> Result<Ticket<'a>, Failure> {
        let mut open = self.open.subscribe();
        loop {
            if limiter.available_permits() == 0 {
                waiting("waiting for the provider");
            }
            let permit = limiter.acquire().await.map_err(|closed| Interrupted(closed.to_string()))?;
            let counter = self.counter.lock().await;
            let in_flight = *open.borrow_and_update();
            match self
                .journal
                .reserve(
                    PlannedCall {
                        spender: Spender { stage: Stage::Agents, model: String::new(), role: String::new() },
                        worst_case: amount,
                        estimate: Usage::default(),
                    },
                    self.ceilings,
                )
                .await?
            {
                Ok(reservation) => {
                    // Nobody is woken, as only a settlement can make room.
                    self.open.send_if_modified(|open| {
                        *open += 1;
                        false
                    });
                    return Ok(Ticket { budget: self, reservation, _permit: permit });
                }
                Err(exhausted) if in_flight == 0 => return Err(exhausted.into()),
                Err(_) => drop((counter, permit)),
            }
            waiting("waiting for budget");
            open.changed().await.map_err(|closed| Interrupted(closed.to_string()))?;
        }
    }
}

impl Ticket<'_> {
    pub async fn settle(self, spent: Spend, used: Usage) -> Result<(), Interrupted> {
        self.budget.journal.settle(Reservation(self.reservation.0), spent, used).await
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.budget.open.send_modify(|open| *open -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;
    use crate::agent::MemoryJournal;
    use crate::domain::Exhausted;

    fn tokens(tokens: u64) -> Spend {
        Spend::new(tokens, 0.0)
    }

    fn budget(ceiling: Spend) -> Budget {
        let ceilings =
            Ceilings { review: ceiling, pull_day: ceiling, repository_day: ceiling, service_day: ceiling };
        Budget::new(Arc::new(MemoryJournal::default()), ceilings)
    }

    #[tokio::test]
    async fn a_refused_call_waits_for_one_in_flight_and_holds_no_place_meanwhile() {
        let (budget, limiter) = (budget(tokens(100)), Semaphore::new(2));
        let first = budget.admit(&limiter, tokens(80), |_| {}).await.unwrap();
        let mut second = pin!(budget.admit(&limiter, tokens(80), |_| {}));
        assert!(poll!(&mut second).is_pending());
        assert_eq!(limiter.available_permits(), 1);

        first.settle(tokens(20), Usage::default()).await.unwrap();

        assert!(second.await.is_ok());
    }

    #[tokio::test]
    async fn an_abandoned_call_counts_as_spent_and_keeps_nobody_waiting() {
        let (budget, limiter) = (budget(tokens(100)), Semaphore::new(2));
        let first = budget.admit(&limiter, tokens(80), |_| {}).await.unwrap();
        let mut second = pin!(budget.admit(&limiter, tokens(80), |_| {}));
        assert!(poll!(&mut second).is_pending());

        drop(first);

        assert!(matches!(second.await, Err(Failure::Budget(Exhausted::Review))));
    }
}
