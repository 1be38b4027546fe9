//! Reserves the most that a call can spend before the call is made, and records what it used.

use std::sync::Arc;

use tokio::sync::watch;

use super::usage::UsageMeter;
use super::{AgentStore, CallsInFlight, Failure, Interrupted, Reservation};
use crate::domain::{Ceilings, Exhausted, PlannedCall, Spend, Usage};

/// Estimates what a call has used so far.
pub type Estimate<'a> = Box<dyn Fn() -> Usage + Send + Sync + 'a>;

pub struct Budget {
    store: Arc<dyn AgentStore>,
    ceilings: Ceilings,
    /// How many of this review's reservations may still be settled for less.
    open: watch::Sender<usize>,
    /// These include the review's own.
    evaluation_calls: Arc<CallsInFlight>,
}

pub enum Reserved {
    /// The choice with this index was reserved.
    Choice(usize, Reservation),
    /// None fits now. Calls nearly always spend less than they reserve, so one may fit after the next settlement.
    NotYet(watch::Receiver<usize>),
}

/// A reserved call. If it is dropped unsettled, budgets count its worst case and reports show its estimate.
pub struct ReservationGuard<'a> {
    budget: &'a Budget,
    meter: &'a UsageMeter<'a>,
    reservation: Option<Reservation>,
    estimate: Estimate<'a>,
}

impl Budget {
    pub fn new(store: Arc<dyn AgentStore>, ceilings: Ceilings) -> Self {
        Self { evaluation_calls: store.evaluation_calls(), store, ceilings, open: watch::Sender::new(0) }
    }

    /// Reserves the first of `choices` that fits. The reservation must go into a [`ReservationGuard`] at once.
    pub async fn reserve(&self, choices: &[PlannedCall]) -> Result<Reserved, Failure> {
        let _reserving = self.evaluation_calls.reserving.lock().await;
        let [own, of_evaluation] = self.counters().map(|counter| {
            let mut settlements = counter.subscribe();
            let in_flight = *settlements.borrow_and_update();
            (in_flight, settlements)
        });
        let mut refusal = None;
        for (index, call) in choices.iter().enumerate() {
            match self.store.reserve(call.clone(), self.ceilings).await? {
                Ok(reservation) => return Ok(Reserved::Choice(index, self.count_as_open(reservation))),
                Err(exhausted) => refusal = Some(exhausted),
            }
        }
        let (in_flight, settlements) =
            if refusal == Some(Exhausted::Evaluation) { of_evaluation } else { own };
        match refusal {
            Some(exhausted) if in_flight == 0 => Err(exhausted.into()),
            _ => Ok(Reserved::NotYet(settlements)),
        }
    }

    fn counters(&self) -> [&watch::Sender<usize>; 2] {
        [&self.open, &self.evaluation_calls.count]
    }

    fn count_as_open(&self, reservation: Reservation) -> Reservation {
        // Nobody is woken, as only a settlement can make room.
        for counter in self.counters() {
            counter.send_if_modified(|open| {
                *open += 1;
                false
            });
        }
        reservation
    }
}

impl<'a> ReservationGuard<'a> {
    pub fn new(
        budget: &'a Budget,
        meter: &'a UsageMeter<'a>,
        reservation: Reservation,
        estimate: Estimate<'a>,
    ) -> Self {
        Self { budget, meter, reservation: Some(reservation), estimate }
    }

    /// Stores the latest estimate of a long call, so that a crash does not lose it.
    pub fn save_estimate(&self) {
        if let Some(Reservation(id)) = self.reservation {
            self.budget.store.update_estimate(Reservation(id), (self.estimate)());
        }
    }

    pub async fn settle(mut self, spent: Spend, used: Usage) -> Result<(), Interrupted> {
        let Some(reservation) = self.reservation.take() else { return Ok(()) };
        self.meter.add(used);
        self.budget.store.settle(reservation, spent, used).await
    }
}

impl Drop for ReservationGuard<'_> {
    fn drop(&mut self) {
        if let Some(reservation) = self.reservation.take() {
            let estimate = (self.estimate)();
            self.meter.add(estimate);
            self.budget.store.update_estimate(reservation, estimate);
        }
        for counter in self.budget.counters() {
            counter.send_modify(|open| *open -= 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::MemoryStore;
    use crate::agent::usage::UsageTracker;
    use crate::domain::{Spender, Stage};

    fn spender() -> Spender {
        Spender { stage: Stage::Agents, model: "model".to_owned(), role: "bugs".to_owned() }
    }

    fn call(tokens: u64) -> PlannedCall {
        PlannedCall { spender: spender(), worst_case: Spend::new(tokens, 0.0), estimate: Usage::default() }
    }

    fn budget(tokens: u64) -> Budget {
        let ceiling = Spend::new(tokens, 0.0);
        let ceilings =
            Ceilings { review: ceiling, pull_day: ceiling, repository_day: ceiling, service_day: ceiling };
        Budget::new(Arc::new(MemoryStore::default()), ceilings)
    }

    async fn guard<'a>(budget: &'a Budget, meter: &'a UsageMeter<'a>, tokens: u64) -> ReservationGuard<'a> {
        let Ok(Reserved::Choice(_, reservation)) = budget.reserve(&[call(tokens)]).await else { panic!() };
        let estimate = || Usage { calls: 1, estimated_calls: 1, ..Usage::default() };
        ReservationGuard::new(budget, meter, reservation, Box::new(estimate))
    }

    #[tokio::test]
    async fn a_refused_call_waits_for_one_in_flight_and_then_takes_the_first_choice_that_fits() {
        let (budget, tracker) = (budget(100), UsageTracker::default());
        let meter = tracker.open(spender());
        let first = guard(&budget, &meter, 80).await;
        let choices = [call(90), call(80), call(70)];
        let Ok(Reserved::NotYet(mut settlements)) = budget.reserve(&choices).await else { panic!() };

        first.settle(Spend::new(20, 0.0), Usage::default()).await.unwrap();

        settlements.changed().await.unwrap();
        assert!(matches!(budget.reserve(&choices).await, Ok(Reserved::Choice(1, _))));
    }

    #[tokio::test]
    async fn an_abandoned_call_holds_its_worst_case_and_shows_its_estimate() {
        let (budget, tracker) = (budget(100), UsageTracker::default());
        let meter = tracker.open(spender());

        drop(guard(&budget, &meter, 80).await);

        assert!(matches!(budget.reserve(&[call(80)]).await, Err(Failure::Budget(Exhausted::Review))));
        assert_eq!(meter.usage().estimated_calls, 1);
    }
}
