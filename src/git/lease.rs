//! The layout of the data folder, and the locks on mirrors and worktrees. They are file locks, so they work across
//! processes and are released when their holder dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{Error, blocking, command};
use crate::domain::{PullNumber, RepoId};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The paths of one repository's mirror, worktrees and locks.
#[derive(Clone, Debug)]
pub struct RepoPaths {
    pub data_dir: Arc<Path>,
    pub repo: RepoId,
}

impl RepoPaths {
    const MIRRORS: &str = "mirrors";
    pub const WORKTREES: &str = "worktrees";
    pub const LOCKS: &str = "locks";
    pub const FOLDERS: [&str; 3] = [Self::MIRRORS, Self::WORKTREES, Self::LOCKS];

    pub fn mirror(&self) -> PathBuf {
        self.data_dir.join(Self::MIRRORS).join(format!("{}.git", self.repo))
    }

    pub fn worktree(&self, lease: &str) -> PathBuf {
        self.data_dir.join(Self::WORKTREES).join(lease)
    }

    /// Where other programs work for a lease.
    pub fn scratch(&self, lease: &str) -> PathBuf {
        self.data_dir.join("scratch").join(lease)
    }

    /// Git's own record of a worktree.
    pub fn registration(&self, lease: &str) -> PathBuf {
        self.mirror().join("worktrees").join(lease)
    }

    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.data_dir.join(Self::LOCKS).join(name)
    }

    /// Polls, because a thread that is blocked on a lock could not be cancelled.
    pub async fn lock(&self) -> Result<MirrorLock, Error> {
        let waiting = async {
            loop {
                match self.try_lock()? {
                    Some(lock) => return Ok(lock),
                    None => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                }
            }
        };
        tokio::time::timeout(command::TIMEOUT, waiting).await.map_err(|_| Error::MirrorLocked)?
    }

    /// The file is never removed: two processes could then each lock a file of that name.
    pub fn try_lock(&self) -> Result<Option<MirrorLock>, Error> {
        let file = try_lock(&self.lock_file(&self.repo.to_string()))?;
        Ok(file.map(|file| MirrorLock { paths: self.clone(), _file: Arc::new(file) }))
    }

    /// Whether a running review holds the lease. True if that cannot be determined.
    pub fn is_leased(&self, lease: &str) -> bool {
        match File::open(self.lock_file(lease)) {
            Ok(file) => file.try_lock_shared().is_err(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }

    /// Removes a lease's worktree, scratch folders and lock file, but not its refs, which only the mirror's lock holder
    /// may touch.
    pub fn clear(&self, lease: &str) {
        // Moved first, since git fails on a partly deleted worktree record.
        let discarded = self.worktree(&format!("{lease}.record"));
        let record = self.registration(lease);
        let _ = fs::rename(&record, &discarded);
        for path in [record, discarded, self.worktree(lease), self.scratch(lease), self.lock_file(lease)] {
            remove(&path);
        }
    }
}

/// The exclusive lock for changing a mirror. Clones share it, so that work on another thread keeps it.
#[derive(Clone)]
pub struct MirrorLock {
    pub paths: RepoPaths,
    _file: Arc<Locked>,
}

/// One review's hold on a worktree and on the refs that keep its commits. Dropping it removes the worktree.
pub struct Lease {
    pub paths: RepoPaths,
    pub name: String,
    _file: Locked,
    /// Lets a shutdown wait until the worktree is gone.
    _tracked: TaskTrackerToken,
}

impl Lease {
    /// Needs the mirror's lock, or a cleanup could delete the file before it is locked.
    pub fn take(lock: &MirrorLock, pull: PullNumber, tracked: TaskTrackerToken) -> Result<Self, Error> {
        let paths = lock.paths.clone();
        let name = format!("{}-{pull}-{:016x}", paths.repo, rand::random::<u64>());
        let file = try_lock(&paths.lock_file(&name))?.ok_or(Error::MirrorLocked)?;
        Ok(Self { paths, name, _file: file, _tracked: tracked })
    }

    pub fn worktree(&self) -> PathBuf {
        self.paths.worktree(&self.name)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.paths.clear(&self.name);
    }
}

struct Locked(File);

impl Drop for Locked {
    /// Closing is not enough while a child that is being started has a copy of the descriptor.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn try_lock(path: &Path) -> Result<Option<Locked>, Error> {
    let file = File::options().create(true).append(true).open(path).map_err(Error::io(path))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Locked(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::io(path)(error)),
    }
}

/// Removes a file or folder. A failure is logged, and the next cleanup tries again.
pub fn remove(path: &Path) {
    let attempt = || match fs::symlink_metadata(path)?.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    };
    // A program that was just killed may have written one more file, and Go leaves folders that are read-only.
    let again = |_| {
        make_writable(path);
        attempt()
    };
    if let Err(error) = attempt().or_else(again)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(path = %path.display(), %error, "could not remove a file or folder");
    }
}

fn make_writable(root: &Path) {
    let mut unvisited = vec![root.to_owned()];
    while let Some(path) = unvisited.pop() {
        if fs::symlink_metadata(&path).is_ok_and(|it| it.is_dir()) {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).ok();
            unvisited.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}

/// Runs `work` on another thread, which keeps the lock even if the caller is cancelled.
pub(super) async fn run_locked<T: Send + 'static>(
    lock: &MirrorLock,
    work: impl FnOnce(&MirrorLock) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let lock = lock.clone();
    blocking(move || work(&lock)).await
}
