//! The ledger that `--incremental` keeps between runs. It is outside the checkout, where a change cannot write it.

use std::fs::{DirBuilder, File};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::args::Range;
use super::say;
use crate::config;
use crate::domain::text::{digest, prefix};
use crate::domain::{Ledger, Pull};

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

pub struct LedgerFile {
    path: PathBuf,
    /// `None` before the first review.
    pub stored: Option<Stored>,
}

#[derive(Serialize, Deserialize)]
pub struct Stored {
    version: u32,
    /// A digest of the flags that chose the agents and the settings. Empty if there were none.
    pub options: String,
    pub ledger: Ledger,
}

impl Stored {
    pub fn new(options: String, ledger: Ledger) -> Self {
        Self { version: VERSION, options, ledger }
    }
}

impl LedgerFile {
    pub fn of_branch(range: &Range) -> anyhow::Result<Self> {
        let (git_dir, branch) = range.local().branch()?;
        Self::open(&digest([git_dir.as_os_str().as_encoded_bytes(), branch.as_bytes()]))
    }

    /// `host` tells repositories with the same id on two servers apart.
    pub fn of_pull(host: &str, pull: &Pull) -> anyhow::Result<Self> {
        Self::open(&digest([host, &pull.repository.id.to_string(), &pull.number.to_string()]))
    }

    fn open(key: &str) -> anyhow::Result<Self> {
        let folder = config::user_folder("XDG_STATE_HOME", ".local/state")
            .context("there is no folder to keep the ledger in; set HOME or XDG_STATE_HOME")?;
        let path = folder.join("ledgers").join(format!("{}.json", prefix(key, 32)));
        let stored = read(&path).with_context(|| {
            format!("cannot read the ledger {}; delete it to review the whole change again", path.display())
        })?;
        Ok(Self { path, stored })
    }

    /// The review is paid for, so a failure to save it is only reported.
    pub fn save(&self, stored: &Stored) {
        let path = self.path.display();
        match write(&self.path, stored) {
            Ok(()) if self.stored.is_none() => say(&format!("The ledger is kept in {path}.")),
            Ok(()) => {}
            Err(error) => say(&format!("warning: cannot save the ledger {path}: {error:#}.")),
        }
    }
}

fn read(path: &Path) -> anyhow::Result<Option<Stored>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let stored: Stored = serde_json::from_slice(&bytes)?;
    ensure!(stored.version <= VERSION, "a newer Tribunal wrote it");
    Ok(Some(stored))
}

/// Replaces the file in one step. Only its owner can read it, since it quotes code.
fn write(path: &Path, stored: &Stored) -> anyhow::Result<()> {
    let folder = path.parent().context("it is in no folder")?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(stored)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
