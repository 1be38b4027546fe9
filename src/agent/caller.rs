//! What every call of one conversation goes through before it is sent: the rate limiter, the budget and the deadline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use super::budget::{Budget, Estimate, ReservationGuard, Reserved};
use super::deadline::Timer;
use super::transcript::Recorder;
use super::usage::UsageMeter;
use super::{Failure, Interrupted};
use crate::domain::progress::WAITING_FOR_OUTAGE;
use crate::domain::text::{one_line, shorten};
use crate::domain::{Event, PlannedCall, Progress, Spend};
use crate::llm::{Model, Permit};

const ACTIVITY_BYTES: usize = 100;

pub struct Caller<'a> {
    pub model: &'a Model,
    pub budget: &'a Budget,
    pub timer: Arc<Timer>,
    /// Another conversation of the job ran past the deadline, so no more calls start.
    pub is_out_of_time: &'a AtomicBool,
    /// When the job was queued. Older jobs are served first.
    pub queued_at: SystemTime,
    pub progress: &'a Progress,
    pub label: String,
    pub meter: UsageMeter<'a>,
    pub transcript: Recorder<'a>,
}

/// A call that may be sent now.
pub struct Admitted<'a> {
    /// The index of the worst case that the budget could hold.
    pub choice: usize,
    pub guard: ReservationGuard<'a>,
    pub permit: Permit<'a>,
}

impl Caller<'_> {
    /// Reports progress. It may be shown on a terminal, so control characters are removed.
    pub fn report(&self, activity: &str) {
        let activity = one_line(&shorten(activity, ACTIVITY_BYTES).replace(char::is_control, " "));
        (self.progress)(Event::Working { label: self.label.clone(), activity });
    }

    /// Waits for the rate limiter and then reserves the first of `worst_cases` that fits, so that a call in the queue
    /// holds no money.
    pub async fn admit<'b>(
        &'b self,
        worst_cases: &[Spend],
        estimate: Estimate<'b>,
    ) -> Result<Admitted<'b>, Failure> {
        let expected = estimate();
        let plan =
            |&worst_case| PlannedCall { spender: self.meter.spender.clone(), worst_case, estimate: expected };
        let choices: Vec<_> = worst_cases.iter().map(plan).collect();
        loop {
            self.check_deadline()?;
            let pause = self.timer.pause();
            let waiting = |reason: &str| self.report(reason);
            let tokens = expected.tokens.total();
            let permit = self.model.limiter.acquire(self.model.name(), self.queued_at, tokens, waiting).await;
            drop(pause);
            // The slot that it got may be that of a call which the deadline has just ended.
            let reserved = match self.check_deadline() {
                Ok(()) => self.budget.reserve(&choices).await,
                Err(failure) => Err(failure),
            };
            match reserved {
                Ok(Reserved::Choice(choice, reservation)) => {
                    self.report("thinking");
                    let guard = ReservationGuard::new(self.budget, &self.meter, reservation, estimate);
                    return Ok(Admitted { choice, guard, permit });
                }
                Ok(Reserved::NotYet(mut settlements)) => {
                    permit.unused();
                    self.report("waiting for budget");
                    settlements.changed().await.map_err(|closed| Interrupted(closed.to_string()))?;
                }
                Err(failure) => {
                    permit.unused();
                    return Err(failure);
                }
            }
        }
    }

    /// Waits before a call that the provider failed is made again.
    pub async fn wait_to_retry(&self, pause: Duration) {
        // The error is not logged, since it can quote the code under review.
        tracing::info!(agent = self.meter.spender.role, ?pause, "model call failed; retrying");
        self.report(WAITING_FOR_OUTAGE);
        let _pause = self.timer.pause();
        tokio::time::sleep(pause).await;
    }

    fn check_deadline(&self) -> Result<(), Failure> {
        if self.timer.has_expired() || self.is_out_of_time.load(Ordering::Relaxed) {
            return Err(Failure::Deadline);
        }
        Ok(())
    }
}
