//! The database, on SQLite or PostgreSQL: SQL by table, with no rules. Those are in `service/`, which strings the
//! methods of a [`Tx`] together.
//!
//! A worker holds a task through a [`Lease`], and every write that it makes checks the lease's epoch. So a cancelled
//! task, a superseded one and an expired lease all end the same way, in [`Error::LeaseLost`]. Only the usage of model
//! calls that were under way is still recorded after that.
//!
//! Rows are locked in one order: repository, pull request, task, spend, commit, and that commit's check task. Pull
//! requests that share a head can still deadlock, and so can cancelling all of a repository's tasks. PostgreSQL
//! then fails one of the two transactions, and its work is retried.

mod backup;
mod checkpoints;
mod columns;
mod commands;
mod commits;
mod decisions;
mod deliveries;
mod dialect;
mod error;
mod events;
mod lease;
mod ledgers;
mod memories;
mod open;
mod polling;
mod proposals;
mod pruning;
mod pull_views;
mod pulls;
mod query;
mod queue;
mod reports;
mod repositories;
mod reviews;
mod revisions;
mod sessions;
mod spend;
mod statistics;
mod task_results;
mod task_views;
mod tasks;
#[cfg(test)]
pub mod tests;
mod transaction;
mod transcripts;
mod usage;
mod write_counts;

pub use decisions::{NewDecision, WaiverFilter};
pub use error::Error;
pub use lease::Lease;
pub use open::Inspection;
pub use polling::{PollTarget, PollerId};
pub use pull_views::{CachedCheck, PullFilter};
pub use pulls::{PullVersion, StoredPull};
pub use reports::NewReport;
pub use reviews::StoredReview;
pub use statistics::{DAY_MILLIS, DayTotal, FindingStats};
pub use task_views::Filter;
pub use tasks::{ActiveTask, NewTask, TaskStatus};
pub use transaction::{Store, Tx};
pub use usage::NANO_PER_USD;
