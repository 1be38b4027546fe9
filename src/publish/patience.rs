//! How often a write that went wrong is looked into and tried again before the task is put off.

use std::time::Duration;

use crate::github::Error;

const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

#[derive(Default)]
pub struct Patience {
    failures: usize,
}

impl Patience {
    /// Gives a write that may be under way the time to show up, or gives the error back after too many.
    pub async fn bear(&mut self, error: Error) -> Result<(), Error> {
        let Some(pause) = PAUSES.get(self.failures) else { return Err(error) };
        self.failures += 1;
        tracing::warn!("looking at what became of a write: {error}");
        tokio::time::sleep(*pause).await;
        Ok(())
    }
}
