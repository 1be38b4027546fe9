//! Waiting for conditions, and holding a request in mid-flight so that a test can act meanwhile.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// Long enough for a loaded machine: only a failing test ever waits this long.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// Polls until `probe` finds something, and fails the test if it never does.
pub async fn until_some<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe().await {
            return found;
        }
        assert!(started.elapsed() < WAIT_TIMEOUT, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, async || holds().then_some(())).await;
}

/// Locks through poisoning, so that a failed test can still print what happened.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A barrier at which a fake keeps requests until the test releases them.
#[derive(Clone, Debug, Default)]
pub struct Hold {
    released: CancellationToken,
    arrivals: Arc<AtomicUsize>,
    hang_ups: Arc<AtomicUsize>,
}

impl Hold {
    pub async fn reached(&self) {
        self.reached_by(1).await;
    }

    pub async fn reached_by(&self, requests: usize) {
        until(&format!("{requests} held request(s) arrive"), || self.arrivals.load(SeqCst) >= requests).await;
    }

    /// Waits until a client has closed its connection without getting its answer.
    pub async fn hung_up(&self) {
        until("the client of a held request hangs up", || self.hang_ups.load(SeqCst) > 0).await;
    }

    /// Lets through the held requests and all later ones.
    pub fn release(&self) {
        self.released.cancel();
    }

    pub(super) async fn pass(&self) {
        self.arrivals.fetch_add(1, SeqCst);
        let _request = HeldRequest(self);
        self.released.cancelled().await;
    }
}

/// The server drops a handler whose client has gone, which is the only way out before a release.
struct HeldRequest<'a>(&'a Hold);

impl Drop for HeldRequest<'_> {
    fn drop(&mut self) {
        if !self.0.released.is_cancelled() {
            self.0.hang_ups.fetch_add(1, SeqCst);
        }
    }
}
