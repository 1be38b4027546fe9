//! Our own rate limit on an installation's writes to GitHub. The caller supplies the time, in milliseconds, and waits.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The longest time that a job sleeps. For a longer wait its task is postponed, which frees the worker.
pub const MAX_SLEEP: Duration = Duration::from_secs(10);

const MINUTE: i64 = 60_000;

#[derive(Clone, Copy, Debug)]
pub struct WriteLimits {
    pub burst: u32,
    pub per_minute: u32,
    /// For requests that create content.
    pub per_hour: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WritePriority {
    /// Reviews, comments and reactions.
    #[default]
    Normal,
    Check,
    /// An override, or the replacement of a pass that is no longer true.
    Urgent,
}

#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// It counts against the hourly limit too.
    pub creates_content: bool,
    pub priority: WritePriority,
}

/// The write was not counted, and can be tried again after this long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryAfter(pub Duration);

impl WritePriority {
    /// Lower priorities stop early, which reserves the rest of the hour for the higher ones.
    fn hourly_limit(self, per_hour: u32) -> u32 {
        match self {
            Self::Normal => per_hour - per_hour / 5,
            Self::Check => per_hour - per_hour / 25,
            Self::Urgent => per_hour,
        }
    }

    /// Higher priorities may reserve a slot further ahead, so they get it before the others can ask.
    fn max_delay(self) -> Duration {
        match self {
            Self::Normal => MAX_SLEEP * 4 / 10,
            Self::Check => MAX_SLEEP * 7 / 10,
            Self::Urgent => MAX_SLEEP,
        }
    }
}

/// A token bucket for all writes, and a count of those that created content.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WriteCounts {
    /// When the bucket will be full again.
    full_at: i64,
    /// How many requests created content in each minute of the last hour.
    created: BTreeMap<i64, u32>,
}

impl WriteCounts {
    /// Counts a write, and returns how long to sleep before sending it.
    pub fn reserve(&mut self, limits: WriteLimits, write: Write, now: i64) -> Result<Duration, RetryAfter> {
        self.created.retain(|minute, _| expires_at(*minute) > now);
        let interval = (MINUTE + i64::from(limits.per_minute) - 1) / i64::from(limits.per_minute.max(1));
        let mut due = now.max(self.full_at - interval * (i64::from(limits.burst) - 1));
        if write.creates_content {
            due = due.max(self.falls_below(write.priority.hourly_limit(limits.per_hour)));
        }
        let delay = Duration::from_millis(due.abs_diff(now));
        if delay > write.priority.max_delay() {
            return Err(RetryAfter(delay));
        }
        self.full_at = self.full_at.max(due) + interval;
        if write.creates_content {
            *self.created.entry(due / MINUTE).or_default() += 1;
        }
        Ok(delay)
    }

    /// The time from which the hour's count is below `limit`.
    fn falls_below(&self, limit: u32) -> i64 {
        let mut total = 0;
        for (minute, count) in self.created.iter().rev() {
            total += count;
            if total >= limit {
                return expires_at(*minute);
            }
        }
        0
    }
}

fn expires_at(minute: i64) -> i64 {
    (minute + 61) * MINUTE
}

#[cfg(test)]
mod tests {
    use super::WritePriority::{Check, Normal, Urgent};
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const DEFAULTS: WriteLimits = WriteLimits { burst: 20, per_minute: 60, per_hour: 500 };

    fn accepted(counts: &mut WriteCounts, limits: WriteLimits, write: Write) -> Vec<Duration> {
        std::iter::from_fn(|| counts.reserve(limits, write, MINUTE).ok()).take(1000).collect()
    }

    #[test]
    fn a_burst_goes_at_once_and_each_priority_gets_slots_that_lower_ones_cannot_take() {
        let mut counts = WriteCounts::default();

        let [normal, checks, urgent] = [Normal, Check, Urgent]
            .map(|priority| accepted(&mut counts, DEFAULTS, Write { creates_content: false, priority }));

        assert_eq!(normal[..20], [Duration::ZERO; 20]);
        assert_eq!(normal[20..], [1, 2, 3, 4].map(|n| n * SECOND));
        assert_eq!(checks, [5, 6, 7].map(|n| n * SECOND));
        assert_eq!(urgent, [8, 9, 10].map(|n| n * SECOND));
    }

    #[test]
    fn the_end_of_the_hourly_limit_is_reserved_for_checks_and_then_for_overrides() {
        let (mut counts, limits) = (WriteCounts::default(), WriteLimits { burst: 5000, ..DEFAULTS });

        let sent = [Normal, Check, Urgent]
            .map(|priority| accepted(&mut counts, limits, Write { creates_content: true, priority }).len());

        assert_eq!(sent, [400, 80, 20]);
        let edit = Write { creates_content: false, priority: Normal };
        assert_eq!(counts.reserve(limits, edit, MINUTE), Ok(Duration::ZERO));
    }

    #[test]
    fn a_greedy_writer_stays_under_githubs_published_limits() {
        let (mut counts, mut now, mut sent) = (WriteCounts::default(), 12_345, Vec::new());
        while now < 180 * MINUTE {
            let slot = counts.reserve(DEFAULTS, Write { creates_content: true, priority: Urgent }, now);
            now += slot.unwrap_or_else(|RetryAfter(wait)| wait).as_millis() as i64;
            sent.extend(slot.map(|_| now));
        }
        assert!(sent.len() >= 1500);
        assert!(sent.windows(81).all(|run| run[80] - run[0] >= MINUTE));
        assert!(sent.windows(501).all(|run| run[500] - run[0] >= 60 * MINUTE));
    }
}
