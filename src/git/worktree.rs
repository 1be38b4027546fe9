//! A job's files on disk, which are faster to search than the mirror's compressed objects. Nothing waits for them:
//! until all are there, searches read the mirror.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use walkdir::WalkDir;

use super::command::Git;
use super::contents::Contents;
use super::lease::Lease;
use super::limits::MAX_FILE_BYTES;
use super::tree::{Entry, Storage};
use super::{Error, blocking};
use crate::domain::{FileMode, RepoPath};

/// Holds the worktree's folder once it is filled. Clones share it.
#[derive(Clone, Default)]
pub struct Worktree(Arc<OnceLock<PathBuf>>);

impl Worktree {
    /// Checks out the lease's head, whose files are those of `contents`.
    pub async fn fill(self, lease: Arc<Lease>, contents: Arc<Contents>) {
        const FALLBACK: &str = "reading from the mirror instead of a worktree";
        match check_out(&lease, contents).await {
            Ok(true) => _ = self.0.set(lease.worktree()),
            Ok(false) => tracing::warn!("{FALLBACK}: the file system cannot tell two of its names apart"),
            // A commit may hold a name that this file system refuses.
            Err(error) => tracing::warn!(%error, "{FALLBACK}"),
        }
    }

    /// Reads a committed file into `buffer`. None if it has to be read from the repository.
    pub fn read<'a>(&self, path: &RepoPath, entry: &Entry, buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
        // A backslash may start an escape, and the name on disk is then another.
        if !matches!(entry.storage, Storage::Repository) || path.as_str().contains('\\') {
            return None;
        }
        let file = File::open(self.0.get()?.join(path.as_str())).ok()?;
        buffer.clear();
        let size = file.take(MAX_FILE_BYTES + 1).read_to_end(buffer).ok()?;
        if size as u64 > MAX_FILE_BYTES { None } else { Some(buffer) }
    }
}

/// Whether each path got a file of its own. Where a file system folds the case of names, two can share one.
async fn check_out(lease: &Lease, contents: Arc<Contents>) -> Result<bool, Error> {
    let folder = lease.worktree();
    let git = Git::new(&lease.paths.registration(&lease.name), "read-tree").work_tree(&folder);
    git.args(["--reset", "-u", "HEAD"]).run().await?;
    blocking(move || {
        let tracked = contents.files.0.values().filter(|entry| entry.mode != FileMode::Submodule).count();
        // The one more is `.git`.
        Ok(count_files(&folder).map_err(Error::io(&folder))? == tracked + 1)
    })
    .await
}

fn count_files(root: &Path) -> io::Result<usize> {
    let mut count = 0;
    for entry in WalkDir::new(root).min_depth(1) {
        if !entry?.file_type().is_dir() {
            count += 1;
        }
    }
    Ok(count)
}
