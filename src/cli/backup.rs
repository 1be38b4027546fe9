//! `tribunal backup`: a whole copy of the SQLite database, made while the service runs.

use std::path::Path;

use anyhow::{Context, ensure};

use super::{Exit, database, say};
use crate::config::Settings;
use crate::store::Store;

pub async fn run(file: &Path, settings: &Settings) -> anyhow::Result<Exit> {
    ensure!(settings.database_url.is_none(), "the database is PostgreSQL, so back it up with pg_dump");
    let folder = &settings.data_dir;
    database::require(settings).await?;
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    ensure!(!file.to_string_lossy().ends_with('/'), "{} is a folder's name; name a file", file.display());
    let write = async {
        // The copy gets its final name only once it is complete, and only its owner can read it.
        let copy = tempfile::NamedTempFile::new_in(
            std::path::absolute(file)?.parent().context("it is not a file name")?,
        )?;
        Store::back_up(folder, copy.path().to_str().context("its folder's name is not UTF-8")?).await?;
        anyhow::Ok(copy.persist_noclobber(file)?.sync_all()?)
    };
    write.await.with_context(|| format!("cannot write {}", file.display()))?;
    say(&format!(
        "Wrote {}, a copy of the database {}. To restore it, stop the service and make it the only tribunal.db* there.",
        file.display(),
        database::place(settings)
    ));
    Ok(Exit::Passed)
}
