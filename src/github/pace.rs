//! When an installation may send its next request. Pure: the caller brings the time and does the waiting.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::response::Throttle;
use super::transport::Effect;
use crate::config::GithubSettings;

/// The longest wait that is taken in place. For a longer one the task gives its worker back.
pub const SHORT_WAIT: Duration = Duration::from_secs(10);

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Pace {
    /// The time in which the bucket regains one write.
    interval: Duration,
    burst: u32,
    per_hour: usize,
    /// When the bucket will be full again.
    full_at: Option<Instant>,
    /// When each of the last hour's content-creating requests was due.
    created: VecDeque<Instant>,
    held_until: Option<Instant>,
    throttles: Spell,
    outages: Spell,
}

impl Pace {
    pub fn new(settings: &GithubSettings) -> Self {
        Self {
            interval: MINUTE / settings.writes_per_minute.max(1),
            burst: settings.write_burst.max(1),
            per_hour: settings.writes_per_hour.max(1) as usize,
            full_at: None,
            created: VecDeque::new(),
            held_until: None,
            throttles: Spell::default(),
            outages: Spell::default(),
        }
    }

    /// What is left of the pause that GitHub asked for.
    pub fn hold(&self, now: Instant) -> Duration {
        self.held_until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now))
    }

    /// Books a request's turn and says how far off it is. One that is more than a short wait off is not booked.
    pub fn book(&mut self, effect: Effect, now: Instant) -> Result<Duration, Duration> {
        if effect == Effect::None {
            return Ok(Duration::ZERO);
        }
        while self.created.pop_front_if(|sent| *sent + HOUR <= now).is_some() {}
        let full_at = self.full_at.map_or(now, |at| at.max(now));
        let mut wait = (full_at - now).saturating_sub(self.interval * (self.burst - 1));
        if effect == Effect::Creates
            && let Some(oldest) = self.created.iter().nth_back(self.per_hour - 1)
        {
            wait = wait.max(*oldest + HOUR - now);
        }
        if wait > SHORT_WAIT {
            return Err(wait);
        }
        self.full_at = Some(full_at.max(now + wait) + self.interval);
        if effect == Effect::Creates {
            self.created.push_back(now + wait);
        }
        Ok(wait)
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
#[derive(Clone, Default)]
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
        (Pace::new(&GithubSettings::default()), Instant::now())
    }

    #[test]
    fn a_burst_goes_at_once_and_the_rest_in_turn() {
        let (mut pace, now) = pace();
        let turns: Vec<_> = (0..32).map(|_| pace.book(Effect::Changes, now)).collect();
        assert_eq!(turns[..20], [Ok(Duration::ZERO); 20]);
        assert_eq!(turns[20..22], [Ok(SECOND), Ok(2 * SECOND)]);
        assert_eq!(turns[29..], [Ok(10 * SECOND), Err(11 * SECOND), Err(11 * SECOND)]);
        assert_eq!(pace.book(Effect::None, now), Ok(Duration::ZERO));
    }

    #[test]
    fn a_greedy_writer_stays_under_githubs_published_limits() {
        let (mut pace, start) = pace();
        let (mut now, mut sent) = (start, Vec::new());
        while now < start + 3 * HOUR {
            let turn = pace.book(Effect::Creates, now);
            now += turn.unwrap_or_else(|wait| wait);
            sent.extend(turn.map(|_| now));
        }
        assert!(sent.len() >= 1500);
        assert!(sent.windows(81).all(|run| run[80] - run[0] >= MINUTE));
        assert!(sent.windows(501).all(|run| run[500] - run[0] >= HOUR));
    }

    #[test]
    fn a_check_can_still_be_finished_when_the_hours_allowance_is_gone() {
        let mut pace = Pace::new(&GithubSettings { writes_per_hour: 1, ..GithubSettings::default() });
        let now = Instant::now();
        assert_eq!(pace.book(Effect::Creates, now), Ok(Duration::ZERO));
        assert_eq!(pace.book(Effect::Creates, now), Err(HOUR));
        assert_eq!(pace.book(Effect::Changes, now), Ok(Duration::ZERO));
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
        assert_eq!(pace.throttled(Throttle::Unspecified, now + HOUR), MINUTE);
    }

    #[test]
    fn a_short_throttle_does_not_cut_a_long_one_short() {
        let (mut pace, now) = pace();
        pace.throttled(Throttle::For(MINUTE), now);
        assert_eq!(pace.throttled(Throttle::For(SECOND), now), MINUTE);
        assert_eq!(pace.hold(now + MINUTE), Duration::ZERO);
    }
}
