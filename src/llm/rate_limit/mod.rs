//! Rate-limits all calls to one provider: how many are in flight, how many tokens a minute they use, and when to send
//! again after a 429. The calls of the oldest job go first.

mod headers;
mod state;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

pub use self::headers::ReportedLimit;
pub use self::state::MAX_RATE_LIMIT_WAIT;
use self::state::{QueueKey, State, Wait};

pub struct RateLimiter {
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

/// The right to send one call.
pub struct Permit<'a> {
    limiter: &'a RateLimiter,
    model: &'a str,
    /// What the call is expected to use.
    tokens: u64,
    is_accepted: bool,
}

/// A place in the queue, which is given up on drop.
struct Queued<'a> {
    limiter: &'a RateLimiter,
    key: QueueKey,
}

impl RateLimiter {
    pub fn new(concurrent_calls: usize, tokens_per_minute: Option<u64>) -> Self {
        let state = State::new(concurrent_calls, tokens_per_minute);
        Self { state: Mutex::new(state), changed: watch::Sender::new(()) }
    }

    /// Waits until a call of about `tokens` may be sent. `waiting` is told what it waits for, whenever that changes.
    pub async fn acquire<'a>(
        &'a self,
        model: &'a str,
        queued_at: SystemTime,
        tokens: u64,
        waiting: impl Fn(&str),
    ) -> Permit<'a> {
        let mut changes = self.changed.subscribe();
        let queued = Queued { limiter: self, key: self.state().enqueue(queued_at) };
        let mut reported = None;
        loop {
            changes.mark_unchanged();
            let Some(Wait { until, reason }) = self.state().try_start(queued.key, tokens) else {
                return Permit { limiter: self, model, tokens, is_accepted: false };
            };
            if reported != Some(reason) {
                waiting(reason);
                reported = Some(reason);
            }
            let until = until.unwrap_or_else(|| Instant::now() + MAX_RATE_LIMIT_WAIT);
            timeout_at(until, changes.changed()).await.ok();
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Permit<'_> {
    /// The provider has not refused the call, so the next one may follow it.
    pub fn accepted(&mut self) {
        if !std::mem::replace(&mut self.is_accepted, true) {
            self.limiter.update(|state| state.accept(self.model, self.tokens));
        }
    }

    /// What a response's headers say of the limit. It must follow [`Self::accepted`] for a call that was accepted.
    pub fn observe(&self, limit: Option<ReportedLimit>) {
        if let Some(limit) = limit {
            let own = if self.is_accepted { 0 } else { self.tokens };
            self.limiter.update(|state| state.observe(limit, own));
        }
    }

    /// The call was answered, and used this many tokens.
    pub fn answered(self, tokens: u64) {
        self.limiter.update(|state| state.answered(self.model, self.tokens, tokens));
    }

    /// The call was not sent, or was rejected before it used anything.
    pub fn unused(self) {
        self.limiter.update(|state| state.refund(self.tokens));
    }

    /// The provider answered 429. Returns whether the call should queue again.
    pub fn throttled(mut self, retry_after: Option<Duration>) -> bool {
        let was_pending = !std::mem::replace(&mut self.is_accepted, true);
        // In one step, so that no other call starts before the pause does.
        self.limiter.update(|state| {
            if was_pending {
                state.accept(self.model, self.tokens);
            }
            state.throttle(self.model, self.tokens, retry_after)
        })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.accepted();
        self.limiter.update(|state| state.finish(self.model));
    }
}

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.limiter.update(|state| state.dequeue(self.key));
    }
}
