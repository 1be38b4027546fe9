//! Tracks which prompt prefixes a model has cached.
//!
//! A provider's cache entry can be read only once the answer that wrote it has begun. So of the requests that share a
//! new prefix one goes first, and the others wait for that moment.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

/// The shortest lifetime that a provider gives its entries.
const LIFETIME: Duration = Duration::from_secs(300);

/// Holds when the prefix was last sent. The request that goes first keeps it locked.
type Entry = Arc<Mutex<Option<Instant>>>;

#[derive(Default)]
pub struct CachedPrefixes(std::sync::Mutex<HashMap<String, Entry>>);

/// Is held by the request that goes first. If it is dropped, the next request takes its place.
pub struct FirstRequest(OwnedMutexGuard<Option<Instant>>);

impl CachedPrefixes {
    /// Waits while another request writes this prefix. Returns nothing if the prefix is cached by then.
    pub async fn wait_for(&self, key: &str) -> Option<FirstRequest> {
        let mut last_sent = self.entry(key).lock_owned().await;
        if is_alive(*last_sent) {
            *last_sent = Some(Instant::now());
            return None;
        }
        Some(FirstRequest(last_sent))
    }

    fn entry(&self, key: &str) -> Entry {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|_, entry| {
            Arc::strong_count(entry) > 1 || entry.try_lock().is_ok_and(|last_sent| is_alive(*last_sent))
        });
        entries.entry(key.to_owned()).or_default().clone()
    }
}

impl FirstRequest {
    pub fn release_others(mut self) {
        *self.0 = Some(Instant::now());
    }
}

fn is_alive(last_sent: Option<Instant>) -> bool {
    last_sent.is_some_and(|time| time.elapsed() < LIFETIME)
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn one_request_goes_first_until_the_entry_is_written_and_again_when_it_has_expired() {
        let prefixes = CachedPrefixes::default();
        let failing = prefixes.wait_for("a").await.unwrap();
        let (mut second, mut third) = (pin!(prefixes.wait_for("a")), pin!(prefixes.wait_for("a")));
        assert!(poll!(&mut second).is_pending() && poll!(&mut third).is_pending());
        assert!(prefixes.wait_for("b").await.is_some());

        drop(failing);
        second.await.unwrap().release_others();

        assert!(third.await.is_none());
        tokio::time::sleep(LIFETIME).await;
        assert!(prefixes.wait_for("a").await.is_some());
    }
}
