//! Sends requests on behalf of one installation, which is the unit that GitHub's rate limits apply to.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use secrecy::SecretString;

use super::Error;
use super::pace::Pace;
use super::response::Response;
use super::transport::{Effect, Failure, Request, Transport};
use crate::domain::InstallationId;
use crate::domain::write_limit::{MAX_SLEEP, Write};
use crate::telemetry::METRICS;

const TRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Books an installation's turn for a write, which may create content, and says how far off the turn is.
pub type WriteLimiter =
    Arc<dyn Fn(InstallationId, Write) -> BoxFuture<'static, Result<Duration, Error>> + Send + Sync>;

pub struct Installation {
    pub id: InstallationId,
    pub transport: Arc<Transport>,
    pace: Mutex<Pace>,
    bookings: Option<WriteLimiter>,
}

impl Installation {
    pub fn new(id: InstallationId, transport: Arc<Transport>, bookings: Option<WriteLimiter>) -> Self {
        Self { id, transport, pace: Mutex::default(), bookings }
    }

    /// Gives any answer that is neither a throttle nor an outage. A write is sent again only after a throttle,
    /// since only then is it certain to have had no effect.
    pub async fn send(&self, request: &Request, token: &SecretString) -> Result<Response, Error> {
        let mut tries = 0;
        loop {
            tries += 1;
            self.await_turn(request).await?;
            let (reason, retry_after) = match self.transport.exchange(request, token).await {
                Err(Failure::Fatal(error)) => return Err(error),
                Err(Failure::Broken(reason)) => (reason, None),
                Ok(response) if response.is_outage() => {
                    (format!("{} {}", response.status.as_u16(), response.message()), response.retry_after())
                }
                Ok(response) => {
                    // Without bookings the requests are a person's, and so is the limit.
                    if let Some((resource, left)) = response.remaining().filter(|_| self.bookings.is_some()) {
                        METRICS.github_has_left(self.id, resource, left);
                    }
                    let Some(throttle) = response.throttle() else { return Ok(response) };
                    METRICS.held_back("github");
                    let wait = self.pace().throttled(throttle, Instant::now());
                    tracing::warn!(installation = %self.id, ?wait, "GitHub throttles {}", response.request);
                    if tries == TRIES {
                        return Err(Error::Throttled { request: response.request, wait });
                    }
                    continue;
                }
            };
            let pause = retry_after.unwrap_or(FIRST_PAUSE * tries * tries);
            if request.effect != Effect::None || tries == TRIES || pause > MAX_SLEEP {
                let wait = self.pace().outage(Instant::now()).max(retry_after.unwrap_or_default());
                return Err(Error::Unavailable { request: request.label(), reason, wait });
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn await_turn(&self, request: &Request) -> Result<(), Error> {
        self.sit_out_throttle(request).await?;
        let Some(book) = self.bookings.as_ref().filter(|_| request.effect != Effect::None) else {
            return Ok(());
        };
        let turn = book(
            self.id,
            Write { creates_content: request.effect == Effect::Creates, priority: request.priority },
        )
        .await;
        if let Err(Error::WriteLimit { .. }) = turn {
            METRICS.held_back("writes");
        }
        let wait = turn?;
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
            self.sit_out_throttle(request).await?;
        }
        Ok(())
    }

    async fn sit_out_throttle(&self, request: &Request) -> Result<(), Error> {
        let wait = self.pace().hold(Instant::now());
        if wait > MAX_SLEEP {
            return Err(Error::Throttled { request: request.label(), wait });
        }
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        Ok(())
    }

    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
