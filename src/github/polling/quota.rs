//! Keeps polling to a quarter of an installation's rate limits, so that the reviews have the rest.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;
use tower::ServiceExt;

use crate::domain::bucket::Bucket;
use crate::github::Error;
use crate::github::request::{Next, Request};
use crate::github::response::Response;

const SHARE: f64 = 0.25;
/// The part of that share which may be used at once.
const BURST: f64 = 0.1;
/// GitHub's secondary limit, which also counts requests that are answered with 304.
const REQUESTS_PER_MINUTE: i64 = 900;
/// The lowest that an installation gets. It is assumed until a response says more.
const DEFAULT_REQUESTS_PER_HOUR: i64 = 5000;
/// Polling stops while less than one part in this many of the hourly limit is left.
const RESERVE: i64 = 10;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

pub struct Quota(Mutex<State>);

struct State {
    per_minute: Bucket,
    per_hour: Bucket,
    hourly_limit: i64,
    paused_until: Option<Instant>,
}

impl Default for Quota {
    fn default() -> Self {
        Self(Mutex::new(State {
            per_minute: share_of(REQUESTS_PER_MINUTE, MINUTE),
            per_hour: share_of(DEFAULT_REQUESTS_PER_HOUR, HOUR),
            hourly_limit: DEFAULT_REQUESTS_PER_HOUR,
            paused_until: None,
        }))
    }
}

/// A full bucket whose burst and refill in one period add up to the share.
fn share_of(limit: i64, period: Duration) -> Bucket {
    let share = limit as f64 * SHARE;
    Bucket::new(share * BURST, share * (1.0 - BURST) / period.as_secs_f64(), share * BURST)
}

impl Quota {
    pub fn has_room(&self) -> bool {
        let mut state = self.state();
        state.paused_until.is_none_or(|until| Instant::now() >= until)
            && state.per_minute.wait_for(1).is_zero()
            && state.per_hour.wait_for(1).is_zero()
    }

    /// The layer that counts each request. It holds none back, so the poll that empties a bucket still finishes.
    pub async fn count(self: Arc<Self>, request: Request, next: Next) -> Result<Response, Error> {
        self.state().per_minute.add(-1.0);
        let response = next.oneshot(request).await?;
        self.record(&response);
        Ok(response)
    }

    fn record(&self, response: &Response) {
        let mut state = self.state();
        let limit = response.number_header("x-ratelimit-limit").filter(|limit| *limit > 0);
        if let (Some(limit), Some(("core", remaining))) = (limit, response.rate_limit_remaining()) {
            if limit != state.hourly_limit {
                state.hourly_limit = limit;
                state.per_hour = share_of(limit, HOUR);
            }
            if remaining < limit / RESERVE {
                let wait = response.time_until_reset().unwrap_or(MINUTE);
                tracing::warn!(
                    "polling pauses for {} s, since GitHub allows only {remaining} more requests",
                    wait.as_secs()
                );
                state.paused_until = Some(Instant::now() + wait);
            }
        }
        if response.http.status() != StatusCode::NOT_MODIFIED {
            state.per_hour.add(-1.0);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::github::response::tests::response;

    /// Sends as fast as the quota allows.
    async fn requests_in(period: Duration, status: u16, limit: &str) -> usize {
        let quota = Quota::default();
        let answer =
            response(status, &[("x-ratelimit-limit", limit), ("x-ratelimit-remaining", limit)], json!([]));
        let mut sent = 0;
        for _ in 0..period.as_secs() {
            while quota.has_room() {
                quota.state().per_minute.add(-1.0);
                quota.record(&answer);
                sent += 1;
            }
            tokio::time::advance(Duration::from_secs(1)).await;
        }
        sent
    }

    #[tokio::test(start_paused = true)]
    async fn polling_uses_at_most_a_quarter_of_each_limit() {
        assert!((1200..=1250).contains(&requests_in(HOUR, 200, "5000").await));
        assert!((3050..=3125).contains(&requests_in(HOUR, 200, "12500").await));
        assert!((215..=225).contains(&requests_in(MINUTE, 304, "5000").await));
        assert!(requests_in(HOUR, 304, "5000").await > 12_000);
    }

    #[tokio::test(start_paused = true)]
    async fn the_last_tenth_of_the_limit_is_left_to_the_reviews() {
        let quota = Quota::default();
        let headers = [
            ("date", "Sun, 09 Sep 2001 01:46:40 GMT"),
            ("x-ratelimit-limit", "5000"),
            ("x-ratelimit-remaining", "499"),
            ("x-ratelimit-reset", "1000000600"),
        ];
        quota.record(&response(304, &headers, json!(null)));

        tokio::time::advance(Duration::from_secs(599)).await;
        assert!(!quota.has_room());
        tokio::time::advance(Duration::from_secs(1)).await;
        assert!(quota.has_room());
    }
}
