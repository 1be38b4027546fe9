//! Folders for other programs to work in, which go when they are dropped.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Error;
use super::lease::{Lease, remove};

/// Gives out folders. The service's belong to a lease, so that those of a dead process are swept away with it.
#[derive(Clone, Default)]
pub struct Scratch(pub(super) Option<Arc<Lease>>);

pub struct Folder {
    path: PathBuf,
    _lease: Option<Arc<Lease>>,
}

impl Scratch {
    pub fn folder(&self) -> Result<Folder, Error> {
        let parent = self.0.as_ref().map_or_else(std::env::temp_dir, |lease| lease.site.scratch(&lease.name));
        let make = || {
            fs::create_dir_all(&parent)?;
            let mode = std::os::unix::fs::PermissionsExt::from_mode(0o700);
            tempfile::Builder::new()
                .prefix("tribunal-")
                .permissions(mode)
                .tempdir_in(&parent)?
                .keep()
                .canonicalize()
        };
        Ok(Folder { path: make().map_err(Error::io(&parent))?, _lease: self.0.clone() })
    }
}

impl Folder {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        remove(&self.path);
    }
}
