//! Keeps mirrors within their quota, and leaves a minimum of free disk space.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::lease::{RepoPaths, remove};
use super::{Error, maintenance};

/// In bytes.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub mirrors: u64,
    pub min_free: u64,
}

impl Quota {
    /// Passes if the file system does not report its free space.
    pub(super) fn check(self, data_dir: &Path) -> Result<(), Error> {
        match rustix::fs::statvfs(data_dir).ok().filter(|disk| disk.f_blocks > 0) {
            Some(disk) if disk.f_bavail.saturating_mul(disk.f_frsize) < self.min_free => Err(Error::DiskFull),
            _ => Ok(()),
        }
    }

    /// Deletes idle mirrors, least recently used first, until the rest fit and the disk has room.
    pub(super) fn enforce(self, data_dir: &Arc<Path>) {
        let sites = maintenance::repositories(data_dir)
            .into_iter()
            .map(|repo| RepoPaths { data_dir: data_dir.clone(), repo });
        let mut mirrors: Vec<_> =
            sites.map(|paths| (last_used(&paths), size(&paths.mirror()), paths)).collect();
        mirrors.sort_by_key(|(used, ..)| *used);
        let mut total: u64 = mirrors.iter().map(|(_, size, _)| size).sum();
        for (_, size, paths) in mirrors.into_iter().filter(|(_, size, _)| *size > 0) {
            if total <= self.mirrors && self.check(data_dir).is_ok() {
                return;
            }
            if let Ok(Some(lock)) = paths.try_lock()
                && maintenance::prune(&lock) == 0
            {
                remove(&paths.mirror());
                total -= size;
                tracing::info!(mirror = %paths.repo, mib = size >> 20, "deleted an idle mirror to make room");
            }
        }
    }
}

/// The time is kept on the mirror's lock file, which nothing else writes to.
pub(super) fn record_use(paths: &RepoPaths) {
    let file = File::options().append(true).open(paths.lock_file(&paths.repo.to_string()));
    // If this fails, the mirror is only evicted earlier than it should be.
    file.and_then(|file| file.set_modified(SystemTime::now())).ok();
}

fn last_used(paths: &RepoPaths) -> Option<SystemTime> {
    paths.lock_file(&paths.repo.to_string()).metadata().ok()?.modified().ok()
}

fn size(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| {
        let found = entry.metadata().ok()?;
        Some(found.blocks() * 512 + if found.is_dir() { size(&entry.path()) } else { 0 })
    });
    sizes.sum()
}
