//! Why publishing stopped.

use crate::domain::Interrupted;
use crate::github;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    GitHub(#[from] github::Error),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}
