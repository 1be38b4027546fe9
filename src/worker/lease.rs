//! Keeps a claim alive while its job runs, and tells when it is lost.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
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
    expires: watch::Sender<Instant>,
    revocations: Receiver<TaskId>,
}

impl Lease {
    pub async fn take(store: &Store, kind: TaskKind, length: Duration) -> Result<Option<Self>, store::Error> {
        let (revocations, expires) = (store.revocations(), watch::Sender::new(Instant::now() + length));
        let claim = store.claim(kind, length).await?;
        Ok(claim.map(|claim| Self { claim, store: store.clone(), length, expires, revocations }))
    }

    /// Lets `job` take no step once the lease has run out. A process that thaws would otherwise race its own
    /// heartbeat, and could send GitHub a write that no epoch can stop.
    pub fn guard<F: Future<Output = Result<(), Setback>>>(
        &self,
        job: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let expires = self.expires.subscribe();
        async move {
            let mut job = pin!(job);
            let has_run_out = || *expires.borrow() <= Instant::now();
            poll_fn(
                |context| {
                    if has_run_out() { Poll::Ready(Err(ran_out())) } else { job.as_mut().poll(context) }
                },
            )
            .await
        }
    }

    /// Renews the lease for as long as it can, and then says why it cannot.
    pub async fn keep(&mut self) -> Setback {
        let heartbeat = (self.length / 3).min(MAX_HEARTBEAT);
        loop {
            // A revocation only brings the heartbeat forward: the database has the last word.
            timeout(heartbeat, revoked(&mut self.revocations, self.claim.task.id)).await.ok();
            let (asked, expires) = (Instant::now(), *self.expires.borrow());
            match timeout_at(expires, self.store.renew(&self.claim, self.length)).await {
                Ok(Ok(())) => _ = self.expires.send_replace(asked + self.length),
                Ok(Err(store::Error::Fenced)) => return Setback::Fenced,
                Ok(Err(error)) if Instant::now() + heartbeat < expires => {
                    tracing::warn!("cannot renew the lease: {error}");
                }
                Ok(Err(_)) | Err(_) => return ran_out(),
            }
        }
    }
}

fn ran_out() -> Setback {
    Setback::Outage(Duration::ZERO, "the lease could not be renewed in time".to_owned())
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
    async fn a_job_takes_no_step_past_its_lease() {
        let db = Fixture::new().await;
        db.admit(ready('a')).await;
        let lease = Lease::take(&db.store, TaskKind::Review, Duration::ZERO).await.unwrap().unwrap();

        assert_eq!(lease.guard(async { Ok(()) }).await, Err(ran_out()));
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
