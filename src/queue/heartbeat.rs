//! Renews a lease while its job runs, and tells when it is lost.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::error::JobError;
use crate::domain::TaskId;
use crate::domain::job::JobKind;
use crate::store::{self, Lease, Store};

/// However long the lease, a task that another process ends stops within this time.
const MAX_INTERVAL: Duration = Duration::from_secs(5);

pub struct Heartbeat {
    pub lease: Lease,
    pub store: Store,
    length: Duration,
    /// Counted from before the database was asked, so it passes no later than the lease in the database.
    expires: watch::Sender<Instant>,
    stopped_tasks: Receiver<TaskId>,
}

impl Heartbeat {
    pub async fn claim(store: &Store, kind: JobKind, length: Duration) -> Result<Option<Self>, store::Error> {
        let stopped_tasks = store.stopped_tasks();
        let expires = watch::Sender::new(Instant::now() + length);
        let lease = store.claim(kind, length).await?;
        Ok(lease.map(|lease| Self { lease, store: store.clone(), length, expires, stopped_tasks }))
    }

    /// Lets `job` take no step once the lease has expired. A process that resumes after a freeze would otherwise race its own
    /// heartbeat, and could send GitHub a write that no epoch can stop.
    pub fn guard<F: Future<Output = Result<(), JobError>>>(
        &self,
        job: F,
    ) -> impl Future<Output = F::Output> + use<F> {
        let expires = self.expires.subscribe();
        async move {
            let mut job = pin!(job);
            let has_expired = || *expires.borrow() <= Instant::now();
            poll_fn(
                |context| {
                    if has_expired() { Poll::Ready(Err(expired())) } else { job.as_mut().poll(context) }
                },
            )
            .await
        }
    }

    /// Renews the lease for as long as it can, and then says why it cannot.
    pub async fn run(&mut self) -> JobError {
        let interval = (self.length / 3).min(MAX_INTERVAL);
        loop {
            // A notification only brings the renewal forward. The database decides.
            timeout(interval, stopped(&mut self.stopped_tasks, self.lease.task.id)).await.ok();
            let asked = Instant::now();
            let expires = *self.expires.borrow();
            match timeout_at(expires, self.store.renew(&self.lease, self.length)).await {
                Ok(Ok(())) => _ = self.expires.send_replace(asked + self.length),
                Ok(Err(store::Error::LeaseLost)) => return JobError::LeaseLost,
                Ok(Err(error)) if Instant::now() + interval < expires => {
                    tracing::warn!("cannot renew the lease: {error}");
                }
                Ok(Err(_)) | Err(_) => return expired(),
            }
        }
    }
}

fn expired() -> JobError {
    JobError::Outage(Duration::ZERO, "the lease could not be renewed in time".to_owned())
}

/// Returns when the task is stopped, or when notifications were missed.
async fn stopped(stopped_tasks: &mut Receiver<TaskId>, task: TaskId) {
    loop {
        match stopped_tasks.recv().await {
            Ok(other) if other != task => {}
            Ok(_) | Err(RecvError::Lagged(_) | RecvError::Closed) => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::task_view::TaskState;
    use crate::store::tests::{Fixture, HOUR, queue_review};

    #[tokio::test]
    async fn a_superseded_task_loses_its_lease_at_once() {
        let db = Fixture::new().await;
        queue_review(&db.store).await;
        let mut heartbeat = Heartbeat::claim(&db.store, JobKind::Review, HOUR).await.unwrap().unwrap();

        let mut tx = db.store.begin().await.unwrap();
        tx.end_task(heartbeat.lease.task.id, TaskState::Superseded, None).await.unwrap();
        tx.commit().await.unwrap();

        assert_eq!(heartbeat.run().await, JobError::LeaseLost);
    }

    #[tokio::test]
    async fn a_job_takes_no_step_past_its_lease() {
        let db = Fixture::new().await;
        queue_review(&db.store).await;
        let heartbeat = Heartbeat::claim(&db.store, JobKind::Review, Duration::ZERO).await.unwrap().unwrap();

        assert_eq!(heartbeat.guard(async { Ok(()) }).await, Err(expired()));
    }

    #[tokio::test]
    async fn a_worker_that_cannot_renew_stops() {
        let db = Fixture::new().await;
        queue_review(&db.store).await;
        let length = Duration::from_millis(60);
        let mut heartbeat = Heartbeat::claim(&db.store, JobKind::Review, length).await.unwrap().unwrap();

        db.store.close().await;

        assert!(matches!(heartbeat.run().await, JobError::Outage(..)));
    }
}
