//! The rate limiter's rules.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::headers::ReportedLimit;
use crate::domain::bucket::Bucket;
use crate::domain::progress::{WAITING_FOR_RATE_LIMIT, WAITING_FOR_SLOT};

/// Limits per minute recover well within this. A provider that asks for a longer wait, or that accepts no call to a
/// model for this long, counts as unavailable.
pub const MAX_RATE_LIMIT_WAIT: Duration = Duration::from_secs(120);

/// The first pause after a 429 that names no time. Each further one in a row doubles it.
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// The same for a 429 that names a time, which may be zero.
const FIRST_MINIMUM_PAUSE: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_secs(20);
/// For this long after a pause, a call is sent only once the one before it was accepted.
const RECOVERY_PERIOD: Duration = Duration::from_secs(60);

/// When the call's job was queued, and a number that keeps a job's calls in order.
pub type QueueKey = (SystemTime, u64);

pub struct Wait {
    /// Absent if another call has to start or end first.
    pub until: Option<Instant>,
    pub reason: &'static str,
}

#[derive(Default)]
pub struct State {
    concurrent_calls: usize,
    queue: BTreeSet<QueueKey>,
    next_number: u64,
    in_flight: usize,
    /// Calls that the provider has neither accepted nor refused yet, and their tokens.
    pending_calls: usize,
    pending_tokens: u64,
    /// From `tokens_per_minute`.
    configured: Option<Bucket>,
    /// From the headers of the latest response.
    reported: Option<Bucket>,
    throttle: Option<Throttle>,
    models: HashMap<String, ModelState>,
}

struct Throttle {
    paused_until: Instant,
    /// The number of pauses since a call was last answered.
    pauses: u32,
}

/// A provider may refuse one model for good while it serves the others.
#[derive(Default)]
struct ModelState {
    /// Calls that were accepted and have not ended.
    running: usize,
    /// The first and the latest 429 since a call was last answered.
    refused: Option<(Instant, Instant)>,
}

impl State {
    pub fn new(concurrent_calls: usize, tokens_per_minute: Option<u64>) -> Self {
        let full_bucket = |limit: u64| Bucket::new(limit as f64, limit as f64 / 60.0, limit as f64);
        Self { concurrent_calls, configured: tokens_per_minute.map(full_bucket), ..Self::default() }
    }

    pub fn enqueue(&mut self, queued_at: SystemTime) -> QueueKey {
        self.next_number += 1;
        let key = (queued_at, self.next_number);
        self.queue.insert(key);
        key
    }

    pub fn dequeue(&mut self, key: QueueKey) {
        self.queue.remove(&key);
    }

    /// Starts the call, or says what it has to wait for.
    pub fn try_start(&mut self, key: QueueKey, tokens: u64) -> Option<Wait> {
        let now = Instant::now();
        self.throttle.take_if(|throttle| now > throttle.paused_until + RECOVERY_PERIOD);
        if self.in_flight >= self.concurrent_calls {
            return Some(Wait { until: None, reason: WAITING_FOR_SLOT });
        }
        let follows_a_pending_call = self.throttle.is_some() && self.pending_calls > 0;
        if self.queue.first() != Some(&key) || follows_a_pending_call {
            let is_limited =
                self.throttle.is_some() || self.buckets().any(|it| !it.wait_for(tokens).is_zero());
            let reason = if is_limited { WAITING_FOR_RATE_LIMIT } else { WAITING_FOR_SLOT };
            return Some(Wait { until: None, reason });
        }
        let refilled = now + self.buckets().map(|bucket| bucket.wait_for(tokens)).max().unwrap_or_default();
        let until = self.throttle.as_ref().map_or(refilled, |throttle| throttle.paused_until.max(refilled));
        if until > now {
            return Some(Wait { until: Some(until), reason: WAITING_FOR_RATE_LIMIT });
        }
        self.buckets().for_each(|bucket| bucket.add(-(tokens as f64)));
        self.in_flight += 1;
        self.pending_calls += 1;
        self.pending_tokens += tokens;
        None
    }

    pub fn accept(&mut self, model: &str, tokens: u64) {
        self.model(model).running += 1;
        self.pending_calls -= 1;
        self.pending_tokens -= tokens;
    }

    pub fn finish(&mut self, model: &str) {
        self.model(model).running -= 1;
        self.in_flight -= 1;
    }

    /// The provider may not have counted the other pending calls yet, so they are taken off what it says remains.
    pub fn observe(&mut self, reported: ReportedLimit, own_pending_tokens: u64) {
        let level = reported.remaining as f64 - (self.pending_tokens - own_pending_tokens) as f64;
        self.reported = Some(Bucket::new(reported.limit as f64, reported.tokens_per_second, level));
    }

    pub fn answered(&mut self, model: &str, expected: u64, used: u64) {
        self.model(model).refused = None;
        if let Some(bucket) = &mut self.configured {
            bucket.add(expected as f64 - used as f64);
        }
        if let Some(throttle) = &mut self.throttle {
            throttle.pauses = 0;
        }
    }

    pub fn refund(&mut self, tokens: u64) {
        self.buckets().for_each(|bucket| bucket.add(tokens as f64));
    }

    /// Pauses all calls, and returns whether the limit is worth waiting for. The refused call counts as running.
    pub fn throttle(&mut self, model: &str, tokens: u64, retry_after: Option<Duration>) -> bool {
        if let Some(bucket) = &mut self.configured {
            bucket.add(tokens as f64);
        }
        // Such a wait is for a daily quota, often of one model, so the provider's other models are not paused.
        if retry_after.is_some_and(|wait| wait > MAX_RATE_LIMIT_WAIT) {
            return false;
        }
        if self.model(model).record_refusal() >= MAX_RATE_LIMIT_WAIT {
            return false;
        }
        let now = Instant::now();
        let throttle = self.throttle.get_or_insert(Throttle { paused_until: now, pauses: 0 });
        // Calls that were sent together are refused together, which counts once.
        if now >= throttle.paused_until {
            throttle.pauses += 1;
        }
        let first = if retry_after.is_some() { FIRST_MINIMUM_PAUSE } else { FIRST_BACKOFF };
        let backoff = first.saturating_mul(2_u32.saturating_pow(throttle.pauses.saturating_sub(1)));
        let pause = backoff.min(MAX_BACKOFF).max(retry_after.unwrap_or_default());
        throttle.paused_until = throttle.paused_until.max(now + pause);
        if let Some(bucket) = &mut self.configured {
            bucket.drain();
        }
        true
    }

    fn model(&mut self, name: &str) -> &mut ModelState {
        self.models.entry(name.to_owned()).or_default()
    }

    fn buckets(&mut self) -> impl Iterator<Item = &mut Bucket> {
        self.configured.iter_mut().chain(&mut self.reported)
    }
}

impl ModelState {
    /// Returns for how long the model has had nothing but refusals.
    fn record_refusal(&mut self) -> Duration {
        let now = Instant::now();
        let others_are_running = self.running > 1;
        let first = match self.refused {
            Some((first, latest))
                if !others_are_running && now - latest <= MAX_RATE_LIMIT_WAIT + MAX_BACKOFF =>
            {
                first
            }
            _ => now,
        };
        self.refused = Some((first, now));
        now - first
    }
}
