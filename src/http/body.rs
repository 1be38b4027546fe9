//! Reads a request's body within bounds on its size, on its time, and on the memory of all bodies together.
//!
//! A signature can be checked only once the whole body is here, so these bounds hold for anyone who connects.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::http::StatusCode;
use futures::StreamExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::HttpError;

/// GitHub sends nothing larger.
const MAX_BYTES: usize = 25 * 1024 * 1024;
/// Ordinary events are a tenth of this, and never wait behind large ones.
const SMALL_BYTES: usize = 256 * 1024;
const MAX_CONCURRENT_LARGE: usize = 4;
/// GitHub's longest webhook timeout, that of Enterprise Server.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const DRAIN_IDLE_TIMEOUT: Duration = Duration::from_millis(500);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);

pub struct BodyReader {
    large: Semaphore,
    read_timeout: Duration,
}

impl Default for BodyReader {
    fn default() -> Self {
        Self { large: Semaphore::new(MAX_CONCURRENT_LARGE), read_timeout: READ_TIMEOUT }
    }
}

/// A whole body, which counts against the memory limit until it is dropped.
#[derive(Debug)]
pub struct Received<'a> {
    pub bytes: Bytes,
    permit: Option<SemaphorePermit<'a>>,
}

impl Received<'_> {
    pub fn is_large(&self) -> bool {
        self.permit.is_some()
    }
}

impl BodyReader {
    pub async fn read(&self, body: Body) -> Result<Received<'_>, HttpError> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut chunks = body.into_data_stream();
        let too_slow = |_| {
            let reason = format!("the body did not arrive within {} s", self.read_timeout.as_secs());
            HttpError::new(StatusCode::REQUEST_TIMEOUT, reason)
        };
        if declared <= MAX_BYTES
            && let Some(received) =
                timeout(self.read_timeout, self.collect(&mut chunks, declared)).await.map_err(too_slow)??
        {
            return Ok(received);
        }
        drain(chunks).await;
        Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, "the body is over the limit of 25 MiB"))
    }

    /// Gives nothing if the body turns out to be too large.
    async fn collect(
        &self,
        chunks: &mut BodyDataStream,
        declared: usize,
    ) -> Result<Option<Received<'_>>, HttpError> {
        let mut bytes = Vec::with_capacity(declared.min(SMALL_BYTES));
        let mut permit = None;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk
                .map_err(|_| HttpError::bad_request("the connection closed before the whole body arrived"))?;
            let size = bytes.len() + chunk.len();
            if size > MAX_BYTES {
                return Ok(None);
            }
            if size > SMALL_BYTES && permit.is_none() {
                permit = Some(self.large.acquire().await.map_err(HttpError::unavailable)?);
                bytes.reserve_exact(declared.saturating_sub(bytes.len()));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Some(Received { bytes: bytes.into(), permit }))
    }
}

/// Discards what is still coming. A sender that is cut off while it writes sees a reset instead of the reason.
async fn drain(mut chunks: BodyDataStream) {
    let flowing = async { while let Ok(Some(Ok(_))) = timeout(DRAIN_IDLE_TIMEOUT, chunks.next()).await {} };
    timeout(DRAIN_TIMEOUT, flowing).await.ok();
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures::{FutureExt, stream};

    use super::*;

    fn undeclared(sizes: &[usize]) -> Body {
        let chunks: Vec<_> = sizes.iter().map(|size| Ok::<_, Infallible>(vec![0; *size])).collect();
        Body::from_stream(stream::iter(chunks))
    }

    #[tokio::test]
    async fn the_limit_holds_whether_or_not_the_length_is_declared() {
        let reader = BodyReader::default();
        for body in [Body::from(vec![0; MAX_BYTES]), undeclared(&[MAX_BYTES - 1, 1])] {
            assert_eq!(reader.read(body).await.unwrap().bytes.len(), MAX_BYTES);
        }
        for body in [Body::from(vec![0; MAX_BYTES + 1]), undeclared(&[MAX_BYTES, 1])] {
            assert_eq!(reader.read(body).await.unwrap_err().status, StatusCode::PAYLOAD_TOO_LARGE);
        }
    }

    #[tokio::test]
    async fn large_bodies_queue_and_small_ones_do_not() {
        let reader = BodyReader::default();
        let mut held = Vec::new();
        for _ in 0..MAX_CONCURRENT_LARGE {
            held.push(reader.read(undeclared(&[SMALL_BYTES + 1])).await.unwrap());
        }
        let mut waiting = Box::pin(reader.read(undeclared(&[SMALL_BYTES + 1])));

        assert!((&mut waiting).now_or_never().is_none());
        assert!(!reader.read(undeclared(&[SMALL_BYTES])).await.unwrap().is_large());
        held.pop();
        assert!(waiting.await.unwrap().is_large());
    }

    #[tokio::test]
    async fn a_sender_that_stalls_times_out() {
        let reader = BodyReader { read_timeout: Duration::ZERO, ..BodyReader::default() };
        let stalled = Body::from_stream(stream::pending::<Result<Bytes, Infallible>>());
        assert_eq!(reader.read(stalled).await.unwrap_err().status, StatusCode::REQUEST_TIMEOUT);
    }
}
