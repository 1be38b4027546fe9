//! The service's memory: the task queue, stored steps, reports, check runs and spend, on SQLite or PostgreSQL.
//!
//! A worker holds a task through a [`Claim`], and every write that it makes checks the claim's epoch. So a
//! cancelled task, a superseded one and a lost lease all end the same way, in [`Error::Fenced`]. Only
//! what its open model calls used is still recorded after that.
//!
//! Rows are locked in one order: repository, pull request, task, then spend. Only pull requests that share a
//! head can lock each other; PostgreSQL then fails one of the two transactions, whose work is tried again.

mod acts;
mod allowances;
mod backup;
mod catch_up;
mod checks;
mod claims;
mod commissions;
mod deliveries;
mod dialect;
mod documents;
mod error;
mod estate;
mod events;
mod figures;
mod groups;
mod ledgers;
mod newcomers;
mod open;
mod orders;
mod proposals;
mod pruning;
mod pulls;
mod reports;
mod requests;
mod runs;
mod sessions;
mod shared_heads;
mod spend;
mod standing;
mod steps;
mod tasks;
#[cfg(test)]
pub mod tests;
mod transaction;
mod usage;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use sqlx::AnyPool;
use tokio::sync::{Semaphore, broadcast, watch};

pub use acts::{Act, Deed, Effect};
pub use checks::Move;
pub use claims::Claim;
pub use deliveries::{Delivery, Incoming};
use dialect::Dialect;
pub use documents::{Posted, Saving};
pub use error::Error;
pub use figures::{DAY_MILLIS, DayTotal, Fates};
pub use orders::{BURST_WINDOW, StoredOrder};
pub use pulls::{Admission, Followed, MAX_ASKS};
pub use reports::Ending;
pub use requests::Request;
pub use runs::Filter;
pub use standing::Standing;
pub use usage::NANO_PER_USD;

use crate::domain::TaskId;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    dialect: Dialect,
    /// On SQLite a single connection, so that writers queue in order instead of polling for the file's lock.
    writers: AnyPool,
    /// For the transactions that let a webhook go first.
    places: Arc<Semaphore>,
    readers: AnyPool,
    queue_changed: watch::Sender<()>,
    estate_changed: watch::Sender<()>,
    revoked: broadcast::Sender<TaskId>,
    /// A lock that tells other processes that this one has the SQLite database open.
    _presence: Option<File>,
}

impl Store {
    /// Fires when this process may have made a task claimable. Other processes' work must be polled for.
    pub fn queue_changes(&self) -> watch::Receiver<()> {
        self.0.queue_changed.subscribe()
    }

    /// Fires when this process learns that the App has gained or lost a repository.
    pub fn estate_changes(&self) -> watch::Receiver<()> {
        self.0.estate_changed.subscribe()
    }

    /// The tasks that this process cancels or supersedes from now on.
    pub fn revocations(&self) -> broadcast::Receiver<TaskId> {
        self.0.revoked.subscribe()
    }

    /// Writes, since a full disk and a standby both still answer a read.
    pub async fn ping(&self) -> Result<(), Error> {
        self.sql("UPDATE probe SET written_at = {now}").execute(&self.0.writers).await?;
        Ok(())
    }

    /// Lets SQLite fold its log into the database's file. A connection that hangs is not waited for.
    pub async fn close(&self) {
        let closing = async {
            self.0.readers.close().await;
            self.0.writers.close().await;
        };
        tokio::time::timeout(Duration::from_secs(2), closing).await.ok();
    }

    fn sql(&self, text: &'static str) -> dialect::Statement {
        self.0.dialect.statement(text)
    }
}
