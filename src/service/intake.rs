//! Stores webhook deliveries in batches.
//!
//! One writer takes whatever has queued up while its last commit was reaching the disk. So a single delivery waits for
//! nothing, and a burst shares its commits.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::webhooks::{self, Delivery, Receipt};
use crate::config::Settings;
use crate::domain::Repository;
use crate::domain::webhook::WebhookEvent;
use crate::store::Store;

const MAX_BATCH: usize = 128;
/// GitHub waits ten seconds for an answer.
const STORE_TIMEOUT: Duration = Duration::from_secs(8);

/// The delivery is not known to be stored. Sending it again is safe either way.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotStored(String);

type Reply = oneshot::Sender<Result<Receipt, NotStored>>;

pub struct Intake {
    settings: Arc<Settings>,
    waiting: mpsc::Sender<(Delivery, Reply)>,
}

impl Intake {
    /// Starts the writer, which ends when this is dropped.
    pub fn start(settings: Arc<Settings>, store: Store) -> Self {
        let (waiting, queue) = mpsc::channel(8 * MAX_BATCH);
        tokio::spawn(write_batches(settings.clone(), store, queue));
        Self { settings, waiting }
    }

    /// Returns once the delivery and its tasks are committed.
    pub async fn receive(&self, id: &str, mut event: WebhookEvent) -> Result<Receipt, NotStored> {
        let is_served = |repository: &Repository| self.settings.github.serves(repository.name.owner());
        if let WebhookEvent::RepositoriesAdded(repositories) = &mut event {
            repositories.retain(is_served);
        }
        if !event.repository().is_none_or(is_served) {
            return Ok(Receipt::ignored("the repository's owner is not in github.owners"));
        }
        let (reply, receipt) = oneshot::channel();
        let stored = async {
            self.waiting.send((Delivery { id: id.to_owned(), event }, reply)).await.ok()?;
            receipt.await.ok()
        };
        match timeout(STORE_TIMEOUT, stored).await {
            Ok(Some(result)) => result,
            Ok(None) | Err(_) => Err(NotStored("the database did not answer in time".to_owned())),
        }
    }
}

async fn write_batches(settings: Arc<Settings>, store: Store, mut queue: mpsc::Receiver<(Delivery, Reply)>) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
        let (deliveries, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
        // A connection that hangs must not hold up the next batches for ever.
        let Ok(results) = timeout(STORE_TIMEOUT, store_batch(&settings, &store, &deliveries)).await else {
            continue;
        };
        for (reply, result) in replies.into_iter().zip(results) {
            // A sender that has hung up loses only the answer.
            reply.send(result).ok();
        }
    }
}

/// In one commit if it can, and otherwise one by one, so that a bad delivery fails alone and a deadlock is retried.
pub(super) async fn store_batch(
    settings: &Settings,
    store: &Store,
    deliveries: &[Delivery],
) -> Vec<Result<Receipt, NotStored>> {
    match webhooks::store_all(settings, store, deliveries).await {
        Ok(receipts) => receipts.into_iter().map(Ok).collect(),
        Err(crate::store::Error::Database(_)) => {
            let mut results = Vec::new();
            for single in deliveries.chunks(1) {
                match webhooks::store_all(settings, store, single).await {
                    Ok(receipts) => results.extend(receipts.into_iter().map(Ok)),
                    Err(error) => results.push(Err(NotStored(error.to_string()))),
                }
            }
            results
        }
        Err(error) => vec![Err(NotStored(error.to_string())); deliveries.len()],
    }
}
