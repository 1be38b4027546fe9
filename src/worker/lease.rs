//! Keeps a claim alive while its job runs, and tells when it is lost.

use std::time::Duration;

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, timeout, timeout_at};

use super::Setback;
use crate::domain::{TaskId, TaskKind};
use crate::store::{self, Claim, Store};

/// However long the lease, a task that another process ends stops within this time.
const MAX_HEARTBEAT: Duration = Duration::from_secs(5);

pub struct Lease {
    pub claim: Claim,
    store: Store,
    length: Duration,
    /// Counted from before the database was asked, so it passes no later than the lease in the database.
    expires: Instant,
    revocations: Receiver<TaskId>,
}

impl Lease {
    pub async fn take(store: &Store, kind: TaskKind, length: Duration) -> Result<Option<Self>, store::Error> {
        let (revocations, expires) = (store.revocations(), Instant::now() + length);
        let claim = store.claim(kind, length).await?;
        Ok(claim.map(|claim| Self { claim, store: store.clone(), length, expires, revocations }))
    }

    /// Renews the lease for as long as it can, and then says why it cannot.
    pub async fn keep(&mut self) -> Setback {
        let heartbeat = (self.length / 3).min(MAX_HEARTBEAT);
        loop {
            // A revocation only brings the heartbeat forward: the database has the last word.
            timeout(heartbeat, revoked(&mut self.revocations, self.claim.task.id)).await.ok();
            let asked = Instant::now();
            match timeout_at(self.expires, self.store.renew(&self.claim, self.length)).await {
                Ok(Ok(())) => self.expires = asked + self.length,
                Ok(Err(store::Error::Fenced)) => return Setback::Fenced,
                Ok(Err(error)) if Instant::now() + heartbeat < self.expires => {
                    tracing::warn!("cannot renew the lease: {error}");
                }
                Ok(Err(_)) | Err(_) => {
                    return Setback::Outage(
                        Duration::ZERO,
                        "the lease could not be renewed in time".to_owned(),
                    );
                }
            }
        }
    }
}

/// Returns when the task is revoked, or may have been among revocations that were missed.
async fn revoked(revocations: &mut Receiver<TaskId>, task: TaskId) {
    loop {
        match revocations.recv().await {
            Ok(other) if other != task => {}
            Ok(_) | Err(RecvError::Lagged(_) | RecvError::Closed) => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::tests::{Fixture, HOUR, ready};

    #[tokio::test]
    async fn a_new_head_takes_the_lease_away() {
        let db = Fixture::new().await;
        db.admit(ready('a')).await;
        let mut lease = Lease::take(&db.store, TaskKind::Review, HOUR).await.unwrap().unwrap();

        db.admit(ready('b')).await;

        assert_eq!(lease.keep().await, Setback::Fenced);
    }

    #[tokio::test]
    async fn a_worker_that_cannot_renew_stops() {
        let db = Fixture::new().await;
        db.admit(ready('a')).await;
        let length = Duration::from_millis(60);
        let mut lease = Lease::take(&db.store, TaskKind::Review, length).await.unwrap().unwrap();

        db.store.close().await;

        assert!(matches!(lease.keep().await, Setback::Outage(..)));
    }
}
