//! Progress that survives a crash, so that a retry neither pays for a step again nor repeats it.

use futures::future::BoxFuture;

pub trait Checkpoints: Send + Sync {
    /// What this attempt or an earlier one saved under `key`.
    fn load<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>, Interrupted>>;

    fn save<'a>(&'a self, key: &'a str, value: String) -> BoxFuture<'a, Result<(), Interrupted>>;
}

/// The task's lease was lost or the storage failed, so the work must stop at once.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub String);
