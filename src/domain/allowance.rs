//! How much an installation may still write to GitHub. The caller brings the time, in milliseconds, and does the waiting.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The longest wait that is taken in place. For a longer one the task gives its worker back.
pub const SHORT_WAIT: Duration = Duration::from_secs(10);

const MINUTE: i64 = 60_000;

#[derive(Clone, Copy, Debug)]
pub struct WriteLimits {
    pub burst: u32,
    pub per_minute: u32,
    /// For requests that create content.
    pub per_hour: u32,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Allowance {
    /// When the bucket will be full again.
    full_at: i64,
    /// How many requests created content in each minute that the last hour touches.
    created: BTreeMap<i64, u32>,
}

impl Allowance {
    /// Books a write's turn and says how far off it is. One that is more than a short wait off is not booked.
    pub fn book(&mut self, limits: WriteLimits, creates: bool, now: i64) -> Result<Duration, Duration> {
        let forgotten_at = |minute: i64| (minute + 61) * MINUTE;
        self.created.retain(|minute, _| forgotten_at(*minute) > now);
        let interval = (MINUTE + i64::from(limits.per_minute) - 1) / i64::from(limits.per_minute.max(1));
        let mut due = now.max(self.full_at - interval * (i64::from(limits.burst) - 1));
        let mut later = 0;
        let fills_the_hour = self.created.iter().rev().find(|(_, count)| {
            later += **count;
            later >= limits.per_hour
        });
        if let Some((minute, _)) = fills_the_hour.filter(|_| creates) {
            due = due.max(forgotten_at(*minute));
        }
        let wait = Duration::from_millis(due.abs_diff(now));
        if wait > SHORT_WAIT {
            return Err(wait);
        }
        self.full_at = self.full_at.max(due) + interval;
        if creates {
            *self.created.entry(due / MINUTE).or_default() += 1;
        }
        Ok(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const USUAL: WriteLimits = WriteLimits { burst: 20, per_minute: 60, per_hour: 500 };

    #[test]
    fn a_burst_goes_at_once_and_the_rest_in_turn() {
        let mut allowance = Allowance::default();
        let turns: Vec<_> = (0..32).map(|_| allowance.book(USUAL, false, MINUTE)).collect();
        assert_eq!(turns[..20], [Ok(Duration::ZERO); 20]);
        assert_eq!(turns[20..22], [Ok(SECOND), Ok(2 * SECOND)]);
        assert_eq!(turns[29..], [Ok(10 * SECOND), Err(11 * SECOND), Err(11 * SECOND)]);
    }

    #[test]
    fn a_greedy_writer_stays_under_githubs_published_limits() {
        let (mut allowance, mut now, mut sent) = (Allowance::default(), 12_345, Vec::new());
        while now < 180 * MINUTE {
            let turn = allowance.book(USUAL, true, now);
            now += turn.unwrap_or_else(|wait| wait).as_millis() as i64;
            sent.extend(turn.map(|_| now));
        }
        assert!(sent.len() >= 1500);
        assert!(sent.windows(81).all(|run| run[80] - run[0] >= MINUTE));
        assert!(sent.windows(501).all(|run| run[500] - run[0] >= 60 * MINUTE));
    }

    #[test]
    fn a_write_that_creates_nothing_goes_when_the_hours_allowance_is_gone() {
        let (mut allowance, limits) = (Allowance::default(), WriteLimits { per_hour: 1, ..USUAL });
        assert_eq!(allowance.book(limits, true, 0), Ok(Duration::ZERO));
        assert_eq!(allowance.book(limits, true, 0), Err(61 * 60 * SECOND));
        assert_eq!(allowance.book(limits, false, 0), Ok(Duration::ZERO));
    }
}
