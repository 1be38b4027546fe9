//! Use cases. A comment, an API call and a dashboard button reach the same function here, with the same rules.
//!
//! A use case that needs GitHub or the settings is a method of [`Service`]. The others are plain functions over the store.

mod access;
mod cancel;
pub mod checks;
mod commands;
pub mod documents;
mod error;
mod intake;
pub mod ledgers;
mod memories;
pub mod polling;
pub mod proofs;
mod pull_views;
pub mod pulls;
pub mod reports;
pub mod repositories;
pub mod retries;
pub mod reviews;
mod sessions;
mod tasks;
#[cfg(test)]
mod tests;
mod tokens;
mod viewer;
pub mod webhooks;
pub mod withdrawals;

pub use access::{RepoRef, Service};
pub use commands::{CommandContext, SeenHead, finding_of_thread};
pub use error::{ErrorKind, ServiceError};
pub use intake::Intake;
pub use pull_views::{PullDetails, PullPage};
pub use sessions::{SESSION_LIFETIME, random_secret};
pub use tasks::{Offers, Started};
pub use tokens::{TokenHolder, TokenThrottle, is_same_secret};
pub use viewer::Viewer;
