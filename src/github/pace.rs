//! How long an installation stays away after GitHub has throttled or failed it. The caller brings the time and does the waiting.

use std::time::{Duration, Instant};

use super::response::Throttle;

const MINUTE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Pace {
    held_until: Option<Instant>,
    throttles: Spell,
    outages: Spell,
}

impl Pace {
    /// What is left of the pause that GitHub asked for.
    pub fn hold(&self, now: Instant) -> Duration {
        self.held_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))
    }

    /// Holds back all the installation's requests, and says for how long.
    pub fn throttled(&mut self, throttle: Throttle, now: Instant) -> Duration {
        let wait = match throttle {
            Throttle::For(wait) => wait,
            Throttle::Unspecified => self.throttles.extend(now, MINUTE, 15 * MINUTE),
            Throttle::TooQuick => self.throttles.extend(now, Duration::from_secs(3), 15 * MINUTE),
        };
        self.held_until = self.held_until.max(Some(now + wait));
        self.hold(now)
    }

    /// How long to stay away after a request that GitHub failed to answer.
    pub fn outage(&mut self, now: Instant) -> Duration {
        self.outages.extend(now, Duration::from_secs(2), 2 * MINUTE)
    }
}

/// A run of trouble. Waiting as long as it has lasted doubles the wait each time, without punishing requests
/// for failing side by side.
#[derive(Default)]
struct Spell(Option<std::ops::Range<Instant>>);

impl Spell {
    fn extend(&mut self, now: Instant, shortest: Duration, longest: Duration) -> Duration {
        let start =
            self.0.take().filter(|spell| now < spell.end + 2 * MINUTE).map_or(now, |spell| spell.start);
        let wait = (now - start).clamp(shortest, longest);
        self.0 = Some(start..now + wait);
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn pace() -> (Pace, Instant) {
        (Pace::default(), Instant::now())
    }

    #[test]
    fn an_unnamed_wait_starts_at_a_minute_doubles_and_is_forgotten() {
        let (mut pace, mut now) = pace();
        let mut minutes = Vec::new();
        for _ in 0..6 {
            let wait = pace.throttled(Throttle::Unspecified, now);
            minutes.push(wait.as_secs() / 60);
            now += wait;
        }
        assert_eq!(minutes, [1, 1, 2, 4, 8, 15]);
        assert_eq!(pace.throttled(Throttle::Unspecified, now + 60 * MINUTE), MINUTE);
    }

    #[test]
    fn a_short_throttle_does_not_cut_a_long_one_short() {
        let (mut pace, now) = pace();
        pace.throttled(Throttle::For(MINUTE), now);
        assert_eq!(pace.throttled(Throttle::For(SECOND), now), MINUTE);
        assert_eq!(pace.hold(now + MINUTE), Duration::ZERO);
    }
}
