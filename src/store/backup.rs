//! Copies the SQLite database while it is in use.

use std::path::Path;

use sqlx::{ConnectOptions, Connection};

use super::open::{SQLITE_FILE, sqlite_options};
use super::{Error, Store};

impl Store {
    /// Writes one moment's state into the empty file `to`. Nothing is migrated, so any release can copy any format.
    pub async fn back_up(data_dir: &Path, to: &str) -> Result<(), Error> {
        sqlx::any::install_default_drivers();
        let mut connection = sqlite_options(&data_dir.join(SQLITE_FILE))?.connect().await?;
        sqlx::query("VACUUM INTO $1").bind(to).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }
}
