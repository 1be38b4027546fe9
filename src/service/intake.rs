//! Turns a webhook's event into stored work.
//!
//! One writer takes whatever has queued up while its last commit was reaching the disk, so a lone event waits
//! for nothing and a burst shares its commits.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::config::Settings;
use crate::domain::{News, Repository};
use crate::github::webhook::{Event, PullEvent};
use crate::store::{Admission, Delivery, Incoming, Store};

const MAX_BATCH: usize = 128;
/// GitHub waits ten seconds for an answer.
const PATIENCE: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    Stored(Admission),
    Ignored(&'static str),
}

/// The event is not known to be stored. Sending it again is safe either way.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotStored(String);

type Reply = oneshot::Sender<Result<Admission, NotStored>>;

pub struct Intake {
    settings: Arc<Settings>,
    waiting: mpsc::Sender<(Incoming, Reply)>,
}

impl Intake {
    /// Starts the writer, which ends when this is dropped.
    pub fn start(settings: Arc<Settings>, store: Store) -> Self {
        let (waiting, queue) = mpsc::channel(8 * MAX_BATCH);
        tokio::spawn(write(store, queue));
        Self { settings, waiting }
    }

    /// Returns once the delivery and its task are committed.
    pub async fn receive(&self, id: &str, event: Event) -> Result<Receipt, NotStored> {
        let delivery = match self.incoming(id.to_owned(), event) {
            Ok(delivery) => delivery,
            Err(reason) => return Ok(Receipt::Ignored(reason)),
        };
        let (reply, answer) = oneshot::channel();
        let stored = async {
            self.waiting.send((delivery, reply)).await.ok()?;
            answer.await.ok()
        };
        let answer = timeout(PATIENCE, stored).await.ok().flatten();
        answer
            .ok_or_else(|| NotStored("the database did not answer in time".to_owned()))?
            .map(Receipt::Stored)
    }

    /// What to store, or why nothing.
    fn incoming(&self, id: String, event: Event) -> Result<Incoming, &'static str> {
        let Settings { github, worker, limits, .. } = &*self.settings;
        let is_served = |repository: &Repository| github.serves(repository.name.owner());
        let incoming = match event {
            Event::Ignored(reason) => return Err(reason),
            Event::Pull(PullEvent { sighting, is_push, left_head, asks, default_branch }) => {
                let debounce = Duration::from_secs(if is_push { worker.debounce_seconds } else { 0 });
                Incoming::Pull(Delivery { id, sighting, left_head, asks, default_branch, debounce })
            }
            Event::Other(mut news) => {
                if let News::Added(repositories) = &mut news {
                    repositories.retain(is_served);
                }
                Incoming::Other { id, news, command_burst: limits.command_burst }
            }
        };
        match incoming.repository() {
            Some(repository) if !is_served(repository) => {
                Err("the repository's owner is not in github.owners")
            }
            _ => Ok(incoming),
        }
    }
}

async fn write(store: Store, mut queue: mpsc::Receiver<(Incoming, Reply)>) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
        let (deliveries, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
        // A connection that hangs must not hold up the batches behind it for ever.
        let Ok(admitted) = timeout(PATIENCE, store.admit(&deliveries)).await else { continue };
        let results: Vec<_> = match admitted {
            Ok(each) => each.into_iter().map(|result| result.map_err(|e| NotStored(e.to_string()))).collect(),
            Err(error) => vec![Err(NotStored(error.to_string())); replies.len()],
        };
        for (reply, result) in replies.into_iter().zip(results) {
            // A sender that has hung up loses only the answer.
            reply.send(result).ok();
        }
    }
}
