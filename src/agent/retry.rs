//! When a call that the provider failed is tried again.

use std::time::Duration;

use tokio::time::Instant;

use crate::llm::MAX_RATE_LIMIT_WAIT;

/// These are made even if the grace period is zero.
const MIN_RETRIES: u32 = 2;
/// A failure that may have been billed is retried no more often than this, however long the grace period is.
const MAX_BILLED_RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(15);

/// The retries of one call. The grace period starts at its first failure.
pub struct Retries {
    grace: Duration,
    min_retries: u32,
    first_failure: Option<Instant>,
    count: u32,
    billed: u32,
}

impl Retries {
    pub fn new(grace: Duration) -> Self {
        Self { grace, min_retries: MIN_RETRIES, first_failure: None, count: 0, billed: 0 }
    }

    /// For a coding CLI, which has made its own quick retries before it fails.
    pub fn only_within(grace: Duration) -> Self {
        Self { min_retries: 0, ..Self::new(grace) }
    }

    /// The pause before the next try, or `None` to give up.
    pub fn next_pause(&mut self, retry_after: Option<Duration>, maybe_billed: bool) -> Option<Duration> {
        let outage = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let grace_left = self.grace.saturating_sub(outage);
        // Tries that each run into a timeout would use up the review's deadline.
        let had_enough_tries = self.count >= self.min_retries || outage >= MAX_RATE_LIMIT_WAIT;
        self.billed += u32::from(maybe_billed);
        if (grace_left.is_zero() && had_enough_tries) || self.billed > MAX_BILLED_RETRIES {
            return None;
        }
        let backoff = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.count)).min(MAX_BACKOFF);
        let mut pause = backoff.mul_f64(rand::random_range(0.75..=1.0));
        if self.count >= self.min_retries {
            pause = pause.min(grace_left);
        }
        self.count += 1;
        match retry_after {
            Some(wait) if wait > MAX_RATE_LIMIT_WAIT => None,
            Some(wait) if self.count <= self.min_retries => Some(wait),
            Some(wait) => Some(wait.max(pause)),
            None => Some(pause),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    /// The number of retries, and the seconds from the first failure to the last.
    async fn outage(grace: u64, retry_after: Option<u64>, maybe_billed: bool) -> (u32, u64) {
        let mut retries = Retries::new(Duration::from_secs(grace));
        sleep(Duration::from_secs(1000)).await;
        let started = Instant::now();
        let mut count = 0;
        while let Some(pause) = retries.next_pause(retry_after.map(Duration::from_secs), maybe_billed) {
            sleep(pause).await;
            count += 1;
        }
        (count, started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn the_grace_period_starts_with_the_outage() {
        assert_eq!(outage(0, None, false).await, (2, 1));
        assert_eq!(outage(20, None, false).await, (6, 20));
    }

    #[tokio::test(start_paused = true)]
    async fn the_providers_own_pause_is_kept_if_it_is_short() {
        assert_eq!(outage(0, Some(7), false).await, (2, 14));
        assert_eq!(outage(20, Some(0), false).await.1, 20);
        assert_eq!(outage(3600, Some(600), false).await, (0, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn failures_that_cost_money_are_retried_twice() {
        assert_eq!(outage(3600, None, true).await.0, 2);
    }
}
