//! What can go wrong in the store. No message holds the database's URL, which may contain a password.

use std::io;
use std::path::PathBuf;

use sqlx::migrate::MigrateError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the task was cancelled, superseded or taken over by another worker")]
    LeaseLost,
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("the database holds a value that cannot be read: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("cannot use {path}: {cause}; set data_dir to a folder that this user can write to")]
    DataFolder { path: PathBuf, cause: io::Error },
    #[error(
        "database_url is not a PostgreSQL URL; write postgres://USER:PASSWORD@HOST/DATABASE with special \
         characters percent-encoded, or leave it out to use SQLite"
    )]
    BadUrl,
    #[error("cannot connect to the database: {0}; check database_url, and that the server is running")]
    Connect(String),
    #[error(
        "the database was written by a newer Tribunal (it has schema version {0}); \
         run that release, or restore a backup from before the upgrade"
    )]
    Newer(i64),
    #[error("cannot bring the database's schema up to date: {0}")]
    Migration(MigrateError),
}

impl Error {
    pub(super) const NOT_FOUND: Self = Self::Database(sqlx::Error::RowNotFound);
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Tls};
        let code = error.as_database_error().and_then(|error| error.code());
        if matches!(error, Io(_) | Tls(_) | PoolTimedOut | PoolClosed)
            || code.is_some_and(|code| is_outage(&code))
        {
            Self::Unavailable(error.to_string())
        } else {
            Self::Database(error)
        }
    }
}

/// Whether an error's code blames the state of the database rather than the statement.
fn is_outage(code: &str) -> bool {
    // A lost connection, a lack of resources, a shutdown, a standby after a failover, a closed database,
    // and the end of a transaction that a frozen process left idle.
    const POSTGRES: [&str; 6] = ["08", "53", "57", "25006", "25P03", "55000"];
    // Busy, and full.
    const SQLITE: [&str; 2] = ["5", "13"];
    SQLITE.contains(&code) || (code.len() == 5 && POSTGRES.iter().any(|class| code.starts_with(class)))
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(version) => Self::Newer(version),
            _ => Self::Migration(error),
        }
    }
}
