//! Keeps mirrors within their quota, and leaves a minimum of free disk space.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use walkdir::WalkDir;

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
    let entries = WalkDir::new(folder).min_depth(1).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.blocks() * 512).sum()
}
