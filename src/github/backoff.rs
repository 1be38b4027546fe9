//! How long to wait after a rate limit or an outage. The caller supplies the time, and sleeps.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::response::Throttle;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Backoff {
    paused_until: Option<Instant>,
    throttles: FailureStreak,
    outages: FailureStreak,
}

impl Backoff {
    pub fn remaining_pause(&self, now: Instant) -> Duration {
        self.paused_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))
    }

    /// Pauses all requests, and returns for how long.
    pub fn record_throttle(&mut self, throttle: Throttle, now: Instant) -> Duration {
        let wait = match throttle {
            Throttle::RetryAfter(wait) => wait,
            Throttle::Unspecified => self.throttles.extend(now, MINUTE, 15 * MINUTE),
            Throttle::ContentTooFast => self.throttles.extend(now, Duration::from_secs(3), 15 * MINUTE),
        };
        self.paused_until = self.paused_until.max(Some(now + wait));
        self.remaining_pause(now)
    }

    /// Returns how long to postpone the failed request. Other requests are not paused.
    pub fn record_outage(&mut self, now: Instant) -> Duration {
        self.outages.extend(now, Duration::from_secs(2), 2 * MINUTE)
    }
}

/// The time from the first of several failures to the end of the latest wait. Each wait is as long as the streak so
/// far, so it doubles with consecutive failures but not with concurrent ones.
#[derive(Default)]
struct FailureStreak(Option<Range<Instant>>);

impl FailureStreak {
    fn extend(&mut self, now: Instant, min_wait: Duration, max_wait: Duration) -> Duration {
        let ongoing = self.0.take().filter(|streak| now < streak.end + 2 * MINUTE);
        let start = ongoing.map_or(now, |streak| streak.start);
        let wait = (now - start).clamp(min_wait, max_wait);
        self.0 = Some(start..now + wait);
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn an_unspecified_wait_starts_at_a_minute_doubles_and_resets() {
        let mut backoff = Backoff::default();
        let mut now = Instant::now();
        let mut minutes = Vec::new();
        for _ in 0..6 {
            let wait = backoff.record_throttle(Throttle::Unspecified, now);
            minutes.push(wait.as_secs() / 60);
            now += wait;
        }
        assert_eq!(minutes, [1, 1, 2, 4, 8, 15]);
        assert_eq!(backoff.record_throttle(Throttle::Unspecified, now + 60 * MINUTE), MINUTE);
    }

    #[test]
    fn a_short_throttle_does_not_shorten_a_long_one() {
        let mut backoff = Backoff::default();
        let now = Instant::now();
        backoff.record_throttle(Throttle::RetryAfter(MINUTE), now);
        assert_eq!(backoff.record_throttle(Throttle::RetryAfter(SECOND), now), MINUTE);
        assert_eq!(backoff.remaining_pause(now + MINUTE), Duration::ZERO);
    }
}
