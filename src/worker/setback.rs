//! Why a job stopped short, and what that means for its task.

use std::time::Duration;

use crate::config::WorkerSettings;
use crate::domain::Task;
use crate::domain::text::count;
use crate::github::RetryPolicy;
use crate::{git, github, publish, review, store};

const MIN_WAIT: Duration = Duration::from_secs(1);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Setback {
    #[error("the task is no longer ours")]
    Fenced,
    /// Something that we depend on is down or throttling, and asks for this long a wait.
    #[error("{1}")]
    Outage(Duration, String),
    /// Our own allowance of writes is used up. It always comes back, so waiting for it has no limit.
    #[error("{1}")]
    WriteLimit(Duration, String),
    /// Another attempt may do better.
    #[error("{0}")]
    Failure(String),
    /// No attempt will do better.
    #[error("{0}")]
    Fatal(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Leave,
    Postpone(Duration, String),
    Retry(Duration, String),
    GiveUp(String),
}

impl Setback {
    pub fn next(self, task: &Task, settings: &WorkerSettings) -> Next {
        let (wait, reason) = match self {
            Self::Fenced => return Next::Leave,
            Self::Fatal(reason) => return Next::GiveUp(reason),
            Self::WriteLimit(wait, reason) => return Next::Postpone(wait, reason),
            Self::Outage(wait, reason) if task.age.as_secs() < settings.postpone_limit_seconds => {
                // The longer an outage has lasted, the less often it is probed.
                return Next::Postpone(wait.max((task.age / 8).clamp(MIN_WAIT, MAX_BACKOFF)), reason);
            }
            // Past the limit it is a failure like any other, so a task that only queued long still gets its attempts.
            Self::Outage(wait, reason) => (wait, reason),
            Self::Failure(reason) => (Duration::ZERO, reason),
        };
        if task.attempt >= settings.max_attempts {
            return Next::GiveUp(format!("{reason} (after {})", count(task.attempt as usize, "attempt")));
        }
        let backoff = MIN_WAIT.saturating_mul(2_u32.saturating_pow(task.attempt.saturating_sub(1)));
        Next::Retry(wait.max(backoff.min(MAX_BACKOFF)), reason)
    }

    /// Whether a review that a provider left incomplete is postponed rather than reported. It is if the provider said
    /// when to come back. Any other outage has had its grace period already.
    pub fn of_provider(outage: &review::Outage, age: Duration, settings: &WorkerSettings) -> Option<Self> {
        let left = Duration::from_secs(settings.postpone_limit_seconds).saturating_sub(age);
        if left.is_zero() {
            return None;
        }
        let wait = outage.retry_after?.min(left);
        Some(Self::Outage(wait, "a model's provider is down or throttling".to_owned()))
    }
}

impl From<store::Error> for Setback {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Fenced => Self::Fenced,
            store::Error::Unavailable(_) => Self::Outage(Duration::ZERO, error.to_string()),
            _ => Self::Failure(error.to_string()),
        }
    }
}

impl From<github::Error> for Setback {
    fn from(error: github::Error) -> Self {
        match error.retry_policy() {
            RetryPolicy::Postpone(wait) if matches!(error, github::Error::WriteLimit { .. }) => {
                Self::WriteLimit(wait, error.to_string())
            }
            RetryPolicy::Postpone(wait) => Self::Outage(wait, error.to_string()),
            // GitHub takes no reply from us in the moment for which a review of ours is pending.
            RetryPolicy::GiveUp if error.is_pending_review() => Self::Failure(error.to_string()),
            RetryPolicy::Retry => Self::Failure(error.to_string()),
            RetryPolicy::GiveUp => Self::Fatal(error.to_string()),
        }
    }
}

impl From<git::Error> for Setback {
    fn from(error: git::Error) -> Self {
        let reason = error.to_string();
        match error {
            _ if error.is_outage() => Self::Outage(Duration::ZERO, reason),
            _ if error.is_transient() => Self::Failure(reason),
            _ => Self::Fatal(reason),
        }
    }
}

impl From<review::Error> for Setback {
    fn from(error: review::Error) -> Self {
        match error {
            review::Error::Git(error) => error.into(),
            review::Error::Interrupted(interrupted) => Self::Failure(interrupted.to_string()),
        }
    }
}

impl From<publish::Error> for Setback {
    fn from(error: publish::Error) -> Self {
        match error {
            publish::Error::GitHub(error) => error.into(),
            publish::Error::Store(error) => error.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{TaskId, TaskKind};
    use crate::store::tests::ready;

    const fn seconds(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn next(setback: Setback, attempt: u32, age: u64) -> Next {
        let (id, subject) = (TaskId(1), ready('a').sighting.subject);
        let task = Task {
            id,
            kind: TaskKind::Review,
            subject,
            review: id,
            delivery: None,
            attempt,
            retries: 0,
            age: seconds(age),
        };
        setback.next(&task, &WorkerSettings::default())
    }

    #[test]
    fn failures_back_off_and_then_give_up() {
        let failure = || Setback::Failure("no".into());
        assert_eq!(next(failure(), 1, 0), Next::Retry(seconds(1), "no".into()));
        assert_eq!(next(failure(), 4, 0), Next::Retry(seconds(8), "no".into()));
        assert_eq!(next(failure(), 5, 0), Next::GiveUp("no (after 5 attempts)".into()));
    }

    #[test]
    fn an_outage_costs_no_attempt_until_the_limit() {
        let outage = |wait| Setback::Outage(seconds(wait), "down".into());
        assert_eq!(next(outage(90), 5, 7199), Next::Postpone(seconds(90), "down".into()));
        assert_eq!(next(outage(0), 1, 80), Next::Postpone(seconds(10), "down".into()));
        assert_eq!(next(outage(90), 1, 7200), Next::Retry(seconds(90), "down".into()));
        assert_eq!(next(outage(90), 5, 7200), Next::GiveUp("down (after 5 attempts)".into()));
    }

    #[test]
    fn waiting_for_our_own_allowance_never_costs_an_attempt() {
        let paced = Setback::from(github::Error::WriteLimit { wait: seconds(11) });
        assert!(matches!(next(paced, 5, 1_000_000), Next::Postpone(wait, _) if wait == seconds(11)));
    }

    #[test]
    fn waiting_for_the_database_to_count_a_write_has_a_limit() {
        let unbooked = Setback::from(github::Error::WriteNotCounted { reason: "down".into() });
        assert!(matches!(next(unbooked, 5, 1_000_000), Next::GiveUp(reason) if reason.contains("down")));
    }

    #[test]
    fn a_git_host_that_is_down_is_waited_for_and_one_that_refuses_is_not() {
        let fetch =
            |message: &str| Setback::from(git::Error::Program { action: "fetch", message: message.into() });
        assert!(matches!(fetch("The requested URL returned error: 502"), Setback::Outage(..)));
        assert!(matches!(fetch("Failed to connect to 127.0.0.1 port 443"), Setback::Outage(..)));
        assert!(matches!(fetch("The requested URL returned error: 403"), Setback::Failure(_)));
        assert!(matches!(git::Error::Unrelated("main".into()).into(), Setback::Fatal(_)));
    }

    #[test]
    fn a_provider_that_names_a_time_is_waited_for_longer() {
        let wait = |retry_after: Option<u64>, age| {
            let outage = review::Outage { retry_after: retry_after.map(seconds) };
            match Setback::of_provider(&outage, seconds(age), &WorkerSettings::default())? {
                Setback::Outage(wait, _) => Some(wait.as_secs()),
                other => panic!("{other:?}"),
            }
        };
        assert_eq!(wait(None, 0), None);
        assert_eq!((wait(Some(30), 20), wait(Some(30), 7200)), (Some(30), None));
        assert_eq!(wait(Some(1_000_000), 200), Some(7000));
    }
}
