//! When to ask GitHub again. Times are Unix milliseconds, so that a laptop's sleep counts as time that has passed.

use crate::config::Settings;
use crate::queue::JobError;

const SECOND: i64 = 1000;
/// The longest wait after a failure that a retry can fix.
const RETRY: i64 = 60 * SECOND;
/// A repository is polled this many times in as long as it has been idle.
const POLLS_PER_IDLE_TIME: i64 = 10;
/// An idle repository is polled this many times less often than an active one.
const MAX_SLOWDOWN: i64 = 10;
/// Keeps the list of a large installation's repositories to 300 requests an hour.
const TIME_PER_LISTED_PAGE: i64 = 12 * SECOND;

pub fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

#[derive(Clone, Copy)]
pub struct Intervals {
    poll: Option<i64>,
    /// Between two searches for missed webhooks, and two comparisons of a list that has not changed.
    pub catch_up: i64,
}

impl Intervals {
    pub fn of(settings: &Settings) -> Self {
        let millis = |seconds: u64| seconds.cast_signed() * SECOND;
        Self {
            poll: settings.github.poll_seconds.map(millis),
            catch_up: millis(settings.worker.catch_up_seconds),
        }
    }

    pub fn shortest(self) -> i64 {
        self.poll.unwrap_or(self.catch_up)
    }

    /// For a repository in an installation of `repositories`. Together, the idle ones are polled at most once a second.
    pub fn for_repository(self, idle_for: i64, repositories: usize) -> i64 {
        let longest = self.poll.map_or(self.catch_up, |poll| poll * MAX_SLOWDOWN);
        (idle_for / POLLS_PER_IDLE_TIME).clamp(self.shortest(), longest.max(repositories as i64 * SECOND))
    }

    pub fn for_listing(self, pages: usize) -> i64 {
        self.shortest().max(pages.saturating_sub(1) as i64 * TIME_PER_LISTED_PAGE)
    }
}

/// The last attempt at something that is done at intervals.
#[derive(Clone, Copy)]
pub enum LastRun {
    /// It has been due since this time.
    Never(i64),
    Started {
        at: i64,
        needs_retry: bool,
    },
}

impl Default for LastRun {
    fn default() -> Self {
        Self::Never(now())
    }
}

impl LastRun {
    pub fn of<T>(started: i64, result: &Result<T, JobError>) -> Self {
        Self::Started { at: started, needs_retry: !matches!(result, Ok(_) | Err(JobError::Fatal(_))) }
    }

    /// How many intervals have passed since. It is due from 1.
    pub fn intervals_passed(self, interval: i64, now: i64) -> f64 {
        match self {
            Self::Never(due_since) => 1.0 + (now - due_since).max(0) as f64 / interval as f64,
            // A clock that was set back must not stop the polling.
            Self::Started { at, .. } if at > now => 1.0,
            Self::Started { at, needs_retry: true } => (now - at) as f64 / interval.min(RETRY) as f64,
            Self::Started { at, needs_retry: false } => (now - at) as f64 / interval as f64,
        }
    }

    pub fn is_due(self, interval: i64) -> bool {
        self.intervals_passed(interval, now()) >= 1.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: i64 = 60 * SECOND;

    #[test]
    fn an_idle_repository_is_polled_less_often_and_more_so_in_a_large_installation() {
        let polling = Intervals { poll: Some(30 * SECOND), catch_up: 15 * MINUTE };
        let seconds =
            |idle_minutes, repositories| polling.for_repository(idle_minutes * MINUTE, repositories) / SECOND;
        assert_eq!([-5, 0, 5, 10, 50, 10_000].map(|idle| seconds(idle, 3)), [30, 30, 30, 60, 300, 300]);
        assert_eq!([0, 10_000].map(|idle| seconds(idle, 1000)), [30, 1000]);

        let webhooks = Intervals { poll: None, ..polling };
        assert_eq!([0, i64::MAX].map(|idle| webhooks.for_repository(idle, 3)), [15 * MINUTE; 2]);
    }

    #[test]
    fn what_has_never_run_becomes_overdue_like_the_rest() {
        let passed = |now| LastRun::Never(MINUTE).intervals_passed(MINUTE, now);
        assert_eq!([0, MINUTE, 4 * MINUTE].map(passed), [1.0, 1.0, 4.0]);
    }

    #[test]
    fn a_failure_is_retried_sooner_unless_no_retry_can_help() {
        let after =
            |result: Result<(), JobError>| LastRun::of(0, &result).intervals_passed(10 * MINUTE, MINUTE);
        assert_eq!(after(Ok(())), 0.1);
        assert_eq!(after(Err(JobError::waiting("down"))), 1.0);
        assert_eq!(after(Err(JobError::Fatal("refused".into()))), 0.1);
        assert_eq!(LastRun::of(MINUTE, &Ok(())).intervals_passed(MINUTE, 0), 1.0);
    }
}
