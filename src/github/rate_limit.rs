//! The layer that obeys GitHub's rate limits and our own write limit, and retries what is safe to retry.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tower::ServiceExt;

use super::Error;
use super::backoff::Backoff;
use super::request::{Next, Request, RequestKind};
use super::response::Response;
use crate::domain::InstallationId;
use crate::domain::write_limit::{MAX_SLEEP, Write};
use crate::telemetry::METRICS;

const MAX_ATTEMPTS: u32 = 3;
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(250);

/// Counts a write against an installation's write limit, and returns how long to sleep before sending it.
pub type WriteLimiter =
    Arc<dyn Fn(InstallationId, Write) -> BoxFuture<'static, Result<Duration, Error>> + Send + Sync>;

/// Shared by all requests that one of GitHub's rate limits applies to: an installation's, the App's or a user's.
#[derive(Default)]
pub struct RateLimiter {
    backoff: Mutex<Backoff>,
    /// `None` for a user's requests, and in commands that only read.
    writes: Option<(InstallationId, WriteLimiter)>,
}

impl RateLimiter {
    pub fn new(installation: InstallationId, writes: Option<WriteLimiter>) -> Self {
        Self { backoff: Mutex::default(), writes: writes.map(|limiter| (installation, limiter)) }
    }

    /// A write is resent only after a rate limit, because only then is it certain to have had no effect.
    ///
    /// octocrab's `retry` feature is off. It would resend any request on a 5xx, and so could post a review twice.
    pub async fn send(self: Arc<Self>, request: Request, next: Next) -> Result<Response, Error> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            match self.send_once(&request, next.clone()).await {
                Err(Error::Throttled { wait, .. }) if attempt < MAX_ATTEMPTS && wait <= MAX_SLEEP => {}
                Err(Error::Unavailable { request: label, reason, wait }) => {
                    if request.kind != RequestKind::Safe || attempt == MAX_ATTEMPTS || wait > MAX_SLEEP {
                        let wait = wait.max(self.backoff().record_outage(Instant::now()));
                        return Err(Error::Unavailable { request: label, reason, wait });
                    }
                    tokio::time::sleep(wait.max(FIRST_RETRY_DELAY * attempt * attempt)).await;
                }
                result => return result,
            }
        }
    }

    async fn send_once(&self, request: &Request, next: Next) -> Result<Response, Error> {
        self.wait_for_rate_limit(request).await?;
        self.wait_for_write_limit(request).await?;
        let response = next.oneshot(request.clone()).await?.error_for_outage()?;
        let installation = self.writes.as_ref().map(|(id, _)| *id);
        if let Some((id, (resource, remaining))) = installation.zip(response.rate_limit_remaining()) {
            METRICS.github_requests_remaining(id, resource, remaining);
        }
        let Some(throttle) = response.throttle() else { return Ok(response) };
        METRICS.rate_limited("github");
        let wait = self.backoff().record_throttle(throttle, Instant::now());
        let error = Error::Throttled { request: response.request, wait };
        tracing::warn!(installation = installation.map(|id| id.0), "{error}");
        Err(error)
    }

    async fn wait_for_write_limit(&self, request: &Request) -> Result<(), Error> {
        let Some((installation, count_write)) = &self.writes else { return Ok(()) };
        if request.kind == RequestKind::Safe {
            return Ok(());
        }
        let write =
            Write { creates_content: request.kind == RequestKind::Create, priority: request.priority };
        let delay = count_write(*installation, write).await;
        if let Err(Error::WriteLimit { .. }) = delay {
            METRICS.rate_limited("writes");
        }
        sleep(delay?).await;
        // Another request may have been throttled meanwhile.
        self.wait_for_rate_limit(request).await
    }

    async fn wait_for_rate_limit(&self, request: &Request) -> Result<(), Error> {
        let wait = self.backoff().remaining_pause(Instant::now());
        if wait > MAX_SLEEP {
            return Err(Error::Throttled { request: request.label(), wait });
        }
        sleep(wait).await;
        Ok(())
    }

    fn backoff(&self) -> MutexGuard<'_, Backoff> {
        self.backoff.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// tokio would round a sleep of zero up to a millisecond.
async fn sleep(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}
