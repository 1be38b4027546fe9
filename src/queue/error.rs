//! Why a job stopped, and what that means for its task.

use std::time::Duration;

use crate::config::WorkerSettings;
use crate::domain::Task;
use crate::domain::text::count;
use crate::github::RetryPolicy;
use crate::{git, github, store};

const MIN_WAIT: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    #[error("the task was cancelled, superseded or taken over by another worker")]
    LeaseLost,
    /// Something that we depend on is down or rate limiting, and asks for this long a wait.
    #[error("{1}")]
    Outage(Duration, String),
    /// Our own limit on writes to GitHub is used up. It always comes back, so the wait has no time limit.
    #[error("{1}")]
    WriteLimit(Duration, String),
    #[error("{0}")]
    Retryable(String),
    /// No retry can help.
    #[error("{0}")]
    Fatal(String),
}

/// What happens to the task next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Leave,
    /// This does not use an attempt.
    Postpone(Duration, String),
    Retry(Duration, String),
    GiveUp(String),
}

impl JobError {
    /// For a job that has to wait for something, within `worker.postpone_limit_seconds`.
    pub fn waiting(reason: impl Into<String>) -> Self {
        Self::Outage(Duration::ZERO, reason.into())
    }

    pub(super) fn next(self, task: &Task, settings: &WorkerSettings) -> Next {
        let (wait, reason) = match self {
            Self::LeaseLost => return Next::Leave,
            Self::Fatal(reason) => return Next::GiveUp(reason),
            Self::WriteLimit(wait, reason) => return Next::Postpone(wait, reason),
            Self::Outage(wait, reason) if task.age.as_secs() < settings.postpone_limit_seconds => {
                // The longer an outage has lasted, the less often it is retried.
                return Next::Postpone(wait.max((task.age / 8).clamp(MIN_WAIT, MAX_BACKOFF)), reason);
            }
            // Past the limit it is a failure like any other, so a task that only queued long still gets its attempts.
            Self::Outage(wait, reason) => (wait, reason),
            Self::Retryable(reason) => (Duration::ZERO, reason),
        };
        if task.attempt >= settings.max_attempts {
            return Next::GiveUp(format!("{reason} (after {})", count(task.attempt as usize, "attempt")));
        }
        let backoff = MIN_WAIT.saturating_mul(2_u32.saturating_pow(task.attempt.saturating_sub(1)));
        Next::Retry(wait.max(backoff.min(MAX_BACKOFF)), reason)
    }
}

impl From<store::Error> for JobError {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::LeaseLost => Self::LeaseLost,
            store::Error::Unavailable(_) => Self::waiting(error.to_string()),
            _ => Self::Retryable(error.to_string()),
        }
    }
}

impl From<github::Error> for JobError {
    fn from(error: github::Error) -> Self {
        let reason = error.to_string();
        match error.retry_policy() {
            RetryPolicy::Postpone(wait) if matches!(error, github::Error::WriteLimit { .. }) => {
                Self::WriteLimit(wait, reason)
            }
            RetryPolicy::Postpone(wait) => Self::Outage(wait, reason),
            // GitHub accepts no reply from us in the moment for which a review of ours is pending.
            RetryPolicy::GiveUp if error.is_pending_review() => Self::Retryable(reason),
            RetryPolicy::Retry => Self::Retryable(reason),
            RetryPolicy::GiveUp => Self::Fatal(reason),
        }
    }
}

impl From<git::Error> for JobError {
    fn from(error: git::Error) -> Self {
        if error.is_outage() {
            Self::waiting(error.to_string())
        } else if error.is_transient() {
            Self::Retryable(error.to_string())
        } else {
            Self::Fatal(error.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::TaskId;
    use crate::domain::job::JobKind;
    use crate::store::tests::subject;

    const fn seconds(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn next(error: JobError, attempt: u32, age: u64) -> Next {
        let task = Task {
            id: TaskId(1),
            kind: JobKind::Review,
            subject: subject('a'),
            delivery: None,
            attempt,
            retries: 0,
            age: seconds(age),
        };
        error.next(&task, &WorkerSettings::default())
    }

    #[test]
    fn failures_back_off_and_then_give_up() {
        let failure = || JobError::Retryable("no".into());
        assert_eq!(next(failure(), 1, 0), Next::Retry(seconds(1), "no".into()));
        assert_eq!(next(failure(), 4, 0), Next::Retry(seconds(8), "no".into()));
        assert_eq!(next(failure(), 5, 0), Next::GiveUp("no (after 5 attempts)".into()));
    }

    #[test]
    fn an_outage_costs_no_attempt_until_the_limit() {
        let outage = |wait| JobError::Outage(seconds(wait), "down".into());
        assert_eq!(next(outage(90), 5, 7199), Next::Postpone(seconds(90), "down".into()));
        assert_eq!(next(outage(0), 1, 80), Next::Postpone(seconds(10), "down".into()));
        assert_eq!(next(outage(90), 1, 7200), Next::Retry(seconds(90), "down".into()));
        assert_eq!(next(outage(90), 5, 7200), Next::GiveUp("down (after 5 attempts)".into()));
    }

    #[test]
    fn waiting_for_the_write_limit_never_costs_an_attempt() {
        let limited = JobError::from(github::Error::WriteLimit { wait: seconds(11) });
        assert!(matches!(next(limited, 5, 1_000_000), Next::Postpone(wait, _) if wait == seconds(11)));
    }

    #[test]
    fn waiting_for_the_database_to_count_a_write_has_a_limit() {
        let uncounted = JobError::from(github::Error::WriteNotCounted { reason: "down".into() });
        assert!(matches!(next(uncounted, 5, 1_000_000), Next::GiveUp(reason) if reason.contains("down")));
    }
}
