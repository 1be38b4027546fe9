//! How often a write that may have failed is checked and retried before the task is postponed.

use std::time::Duration;

use crate::github::Error;

const DELAYS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

#[derive(Default)]
pub struct Backoff {
    failures: usize,
}

impl Backoff {
    /// Gives the write time to show up on GitHub, or returns the error after too many failures.
    pub async fn wait(&mut self, error: Error) -> Result<(), Error> {
        let Some(delay) = DELAYS.get(self.failures) else { return Err(error) };
        self.failures += 1;
        tracing::warn!("GitHub write may have failed; checking before retrying: {error}");
        tokio::time::sleep(*delay).await;
        Ok(())
    }
}
