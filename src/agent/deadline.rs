//! A job's time limit. Time spent waiting for a provider does not count against it.
//!
//! Conversations run in parallel, so their waits cannot be added up. Each one's deadline moves by its own waits, and
//! starts from the longest total of the conversations that ended before it began.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::Failure;

/// The most by which waiting can move a deadline.
const MAX_WAIT: Duration = Duration::from_secs(3600);
/// The retry delay for a job that has waited that long.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// Clones share the time that was waited.
#[derive(Clone)]
pub struct Deadline {
    started: Instant,
    duration: Duration,
    waited: Arc<Mutex<Duration>>,
}

/// Times one conversation.
pub struct Timer {
    deadline: Deadline,
    state: watch::Sender<TimerState>,
}

#[derive(Clone, Copy, Default)]
struct TimerState {
    waited: Duration,
    paused_since: Option<Instant>,
}

/// Restarts the timer on drop.
pub struct Pause<'a>(&'a Timer);

impl Deadline {
    pub fn after(duration: Duration) -> Self {
        Self { started: Instant::now(), duration, waited: Arc::default() }
    }

    /// A deadline with the same start and the same waits, but another length.
    pub fn with_duration(&self, duration: Duration) -> Self {
        Self { duration, ..self.clone() }
    }

    fn waited(&self) -> MutexGuard<'_, Duration> {
        self.waited.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Timer {
    pub fn new(deadline: &Deadline) -> Self {
        Self { deadline: deadline.clone(), state: watch::Sender::default() }
    }

    /// Syncs the time waited with the job's: both become the longer of the two.
    pub fn sync_wait_time(&self) {
        let mut shared = self.deadline.waited();
        *shared = shared.max(self.state.borrow().waited);
        self.state.send_modify(|state| state.waited = *shared);
    }

    pub fn pause(&self) -> Pause<'_> {
        self.state.send_modify(|state| state.paused_since = Some(Instant::now()));
        Pause(self)
    }

    pub fn has_expired(&self) -> bool {
        Instant::now() >= self.expiry(*self.state.borrow())
    }

    /// Returns when the deadline has passed, or when the conversation has waited too long.
    pub async fn expired(&self) -> Failure {
        let mut changes = self.state.subscribe();
        loop {
            let state = *changes.borrow_and_update();
            if timeout_at(self.expiry(state), changes.changed()).await.is_ok() {
                continue;
            }
            if state.paused_since.is_none() {
                return Failure::Deadline;
            }
            let reason = format!(
                "calls waited {} minutes for the model's provider; raise its rate limit or limits.concurrent_calls, \
                 or lower worker.concurrency",
                MAX_WAIT.as_secs() / 60
            );
            return Failure::Unavailable { reason, retry_after: Some(RETRY_AFTER) };
        }
    }

    fn expiry(&self, state: TimerState) -> Instant {
        match state.paused_since {
            Some(since) => since + MAX_WAIT.saturating_sub(state.waited),
            None => self.deadline.started + self.deadline.duration + state.waited,
        }
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| {
            let paused_for = state.paused_since.take().map(|since| since.elapsed()).unwrap_or_default();
            state.waited = MAX_WAIT.min(state.waited + paused_for);
        });
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    async fn wait(timer: &Timer, duration: Duration) {
        let _pause = timer.pause();
        sleep(duration).await;
    }

    #[tokio::test(start_paused = true)]
    async fn parallel_waits_move_a_later_conversations_deadline_by_the_longest() {
        let (started, deadline) = (Instant::now(), Deadline::after(10 * MINUTE));
        let [first, second, later] = [(); 3].map(|()| Timer::new(&deadline));
        tokio::join!(wait(&first, 20 * MINUTE), wait(&second, 15 * MINUTE));
        assert!(!first.has_expired());
        [&first, &second, &later].into_iter().for_each(Timer::sync_wait_time);

        assert!(matches!(later.expired().await, Failure::Deadline));

        assert_eq!(started.elapsed().as_secs(), 30 * 60);
    }

    #[tokio::test(start_paused = true)]
    async fn waiting_has_a_limit() {
        let (started, timer) = (Instant::now(), Timer::new(&Deadline::after(MINUTE)));
        wait(&timer, 50 * MINUTE).await;
        let _pause = timer.pause();

        assert!(matches!(timer.expired().await, Failure::Unavailable { retry_after: Some(_), .. }));

        assert_eq!(started.elapsed().as_secs(), 3600);
    }
}
