//! A token bucket.

use std::time::Duration;

use tokio::time::Instant;

pub struct Bucket {
    capacity: f64,
    per_second: f64,
    /// Below zero when calls used more than they were expected to.
    level: f64,
    updated: Instant,
}

impl Bucket {
    pub fn new(capacity: f64, per_second: f64, level: f64) -> Self {
        Self { capacity, per_second, level, updated: Instant::now() }
    }

    /// How long until it holds `tokens`. A call that is larger than the bucket needs a full one.
    pub fn wait_for(&mut self, tokens: u64) -> Duration {
        self.refill();
        let missing = (tokens as f64).min(self.capacity) - self.level;
        Duration::try_from_secs_f64(missing / self.per_second).unwrap_or_default()
    }

    /// The debt is bounded, so that one absurd count cannot stop all calls for long.
    pub fn add(&mut self, tokens: f64) {
        self.refill();
        self.level = (self.level + tokens).clamp(-self.capacity, self.capacity);
    }

    pub fn drain(&mut self) {
        self.refill();
        self.level = self.level.min(0.0);
    }

    fn refill(&mut self) {
        let now = Instant::now();
        let elapsed = (now - self.updated).as_secs_f64();
        self.level = (self.level + elapsed * self.per_second).clamp(-self.capacity, self.capacity);
        self.updated = now;
    }
}
