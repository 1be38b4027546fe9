//! Why a library's source cannot be read. Models see these messages.

use crate::lockfile::Ecosystem;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("the operator has named no {0} registry")]
    NotConfigured(Ecosystem),
    #[error("the lock file has no hash that its archive could be checked against")]
    NoHash,
    #[error("its name or version is not one that a registry has")]
    BadName,
    #[error("the registry does not have it")]
    NotFound,
    #[error("the registry refuses to serve it (HTTP {0})")]
    Denied(u16),
    #[error("the registry is unavailable ({0})")]
    Unavailable(String),
    #[error("the registry's archive does not match the lock file's hash")]
    WrongHash,
    #[error("its archive was refused, since {0}")]
    Refused(&'static str),
}
