//! Keeps downloaded archives on disk. Each is checked again when it is read, so a damaged one is only downloaded again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::config::RegistrySettings;
use crate::domain::text::digest;

/// The place of one archive.
#[derive(Clone)]
pub struct Cache {
    file: Option<PathBuf>,
    max_bytes: u64,
}

impl Cache {
    pub fn new(settings: &RegistrySettings, key: [&str; 4]) -> Self {
        let file = settings.cache_dir.as_ref().map(|folder| folder.join(digest(key)));
        Self { file, max_bytes: settings.cache_mib << 20 }
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let file = self.file.as_ref()?;
        File::open(file).ok()?.set_modified(SystemTime::now()).ok();
        fs::read(file).ok()
    }

    /// A failure costs only another download.
    pub fn write(&self, bytes: &[u8]) {
        let Some(file) = &self.file else { return };
        if let Err(error) = self.try_write(file, bytes) {
            tracing::warn!(%error, "could not cache a library's archive");
        }
    }

    fn try_write(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let Some((folder, room)) = file.parent().zip(self.max_bytes.checked_sub(bytes.len() as u64)) else {
            return Ok(());
        };
        fs::create_dir_all(folder)?;
        evict_down_to(folder, room)?;
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        temporary.write_all(bytes)?;
        temporary.persist(file)?;
        Ok(())
    }
}

/// Keeps the most recently used.
fn evict_down_to(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (_, size, path) in files.into_iter().rev() {
        total += size;
        if total > max_bytes {
            // Another process may have removed it.
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}
