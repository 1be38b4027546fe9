//! Folders for other programs to work in, which are removed in the background when they are dropped.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::Error;
use super::lease::{Lease, remove};

/// Creates temporary folders. In the service they belong to a lease, so a dead process's are removed with it.
/// Dropping the last clone waits until the folders are gone.
#[derive(Clone, Default)]
pub struct Scratch {
    // Dropped before the lease, which removes the folders' parent.
    removals: Arc<Removals>,
    lease: Option<Arc<Lease>>,
}

pub struct Folder {
    path: PathBuf,
    scratch: Scratch,
}

#[derive(Default)]
struct Removals(Mutex<Vec<JoinHandle<()>>>);

impl Scratch {
    pub(super) fn of_lease(lease: Lease) -> Self {
        Self { removals: Arc::default(), lease: Some(lease.into()) }
    }

    pub(super) fn lease(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref()
    }

    pub fn folder(&self) -> Result<Folder, Error> {
        let parent = self.lease().map_or_else(std::env::temp_dir, |lease| lease.paths.scratch(&lease.name));
        let make = || {
            fs::create_dir_all(&parent)?;
            let mode = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            let folder =
                tempfile::Builder::new().prefix("tribunal-").permissions(mode).tempdir_in(&parent)?;
            folder.keep().canonicalize()
        };
        Ok(Folder { path: make().map_err(Error::io(&parent))?, scratch: self.clone() })
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let path = self.path.clone();
        match thread::Builder::new().spawn(move || remove(&path)) {
            Ok(removal) => {
                let mut removals = self.scratch.removals.0.lock().unwrap_or_else(PoisonError::into_inner);
                removals.retain(|earlier| !earlier.is_finished());
                removals.push(removal);
            }
            Err(_) => remove(&self.path),
        }
    }
}

impl Drop for Removals {
    fn drop(&mut self) {
        for removal in self.0.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..) {
            removal.join().ok();
        }
    }
}
