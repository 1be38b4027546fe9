//! What can go wrong with a repository, and whether trying again can help.

use std::io;
use std::path::{Path, PathBuf};

use super::limits::Limit;
use super::stderr::Stderr;
use crate::change::PatternError;
use crate::domain::text::{one_line, shorten};
use crate::domain::{PullNumber, RepoPath, Sha};
use crate::process;
use crate::tls::CertificateError;

const UNSHALLOW: &str = "run `git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*'`, or set \
                         `fetch-depth: 0` for actions/checkout";
const REFETCH: &str = "run `git fetch --refetch --no-filter origin '+refs/heads/*:refs/remotes/origin/*'`, or remove \
                       `filter` and `sparse-checkout` from actions/checkout";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the change is too large to review: {limit}")]
    TooLarge { limit: Limit },
    #[error("pull request {pull} does not have the commit {}; it has not arrived yet, or was force-pushed away", head.short())]
    HeadMissing { pull: PullNumber, head: Sha },
    #[error("the repository has no branch {0:?}; choose another base for the pull request")]
    BranchMissing(String),
    #[error("{0} and the change share no history, so they cannot be compared; choose another base")]
    Unrelated(String),
    #[error(
        "the change has several merge bases with {0}, so no diff shows all of it; merge {0} into it, or rebase"
    )]
    MultipleMergeBases(String),
    #[error("this shallow clone does not reach back to where the change left {0}; {UNSHALLOW}")]
    Shallow(String),
    #[error("this shallow clone does not have {0}; {UNSHALLOW}")]
    NotInShallowClone(String),
    #[error("this repository's format is not supported ({feature}); {advice}")]
    Unsupported { feature: &'static str, advice: &'static str },
    #[error("{} is not in a git repository; name one with --repo, or give a patch with --diff", .0.display())]
    NotARepository(PathBuf),
    #[error("{} belongs to another user; to trust it, add it to git's safe.directory setting", .0.display())]
    ForeignOwner(PathBuf),
    #[error("{0} is not the tip of exactly one branch, so it has no ledger; give --head a branch's name")]
    NoBranch(String),
    #[error("a bare repository has no current work; name what to review with --head")]
    Bare,
    #[error("could not read the index ({}); commit your work, and review it with --head HEAD", .0.message())]
    Index(git2::Error),
    #[error(
        "{name:?}, given for {option}, names no commit in this repository; check its spelling, or run \
         `git fetch origin '+refs/heads/*:refs/remotes/origin/*'`"
    )]
    UnknownRevision { option: &'static str, name: String },
    #[error(
        "none of origin/HEAD, origin/main, origin/master, main and master exists; run \
         `git fetch origin '+refs/heads/*:refs/remotes/origin/*'`, or name the base with --base"
    )]
    NoBase,
    #[error("the contents of {0} are not in this clone, which may be partial; {REFETCH}")]
    ObjectMissing(RepoPath),
    #[error("a commit, folder or file is missing from the repository. If it is a partial clone, {REFETCH}")]
    UnnamedObjectMissing(git2::Error),
    #[error("{0} on the base branch is larger than the limit of 1 MiB; shorten it")]
    TrustedFileTooLarge(RepoPath),
    #[error("the patch calls {0} binary and leaves out its lines; make the patch with `git diff --text`")]
    BinaryInPatch(RepoPath),
    #[error(
        "{0} cannot be a file's path: it must start at the repository's root, and not collide with a folder or a file"
    )]
    BadPath(RepoPath),
    #[error("{0:?} cannot be the name of a branch")]
    BadBranch(String),
    #[error("the branch {0} exists already; choose another with --branch")]
    BranchTaken(String),
    #[error("a branch needs a commit to start from; commit your work first, or take the fix with --patch")]
    Uncommitted,
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// `message` is git's error output, with secrets removed.
    #[error("`git {action}` failed: {}", summary(message))]
    Command { action: &'static str, message: String },
    #[error("git cannot connect to the server: {0}")]
    Certificate(CertificateError),
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("another review has kept the repository's mirror locked for too long")]
    MirrorLocked,
    #[error("the disk is full: data_dir has less free space than worker.min_free_mib")]
    DiskFull,
    #[error("could not use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("could not read the repository: {}", .0.message())]
    Libgit2(git2::Error),
    #[error("reading the repository was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        // The error's code depends on the call that needed the object.
        if error.class() == git2::ErrorClass::Odb && error.message().starts_with("object not found") {
            return Self::UnnamedObjectMissing(error);
        }
        Self::Libgit2(error)
    }
}

impl From<Limit> for Error {
    fn from(limit: Limit) -> Self {
        Self::TooLarge { limit }
    }
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::HeadMissing { .. }
                | Self::Command { .. }
                | Self::Certificate(_)
                | Self::Process(_)
                | Self::MirrorLocked
                | Self::Io { .. }
                | Self::Libgit2(_)
                | Self::UnnamedObjectMissing(_)
                | Self::Interrupted(_)
        )
    }

    /// Whether to wait without using up an attempt: the host is down, the mirror is locked or the disk is full.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::MirrorLocked => true,
            Self::Command { action: "fetch" | "push", message } if Stderr(message).is_outage() => true,
            _ => self.is_disk_full(),
        }
    }

    /// Whether a push failed because the branch had moved.
    pub fn is_stale_push(&self) -> bool {
        self.stderr().is_some_and(Stderr::is_stale_push)
    }

    /// The host's message, if it refused a push.
    pub fn push_refusal(&self) -> Option<String> {
        self.stderr().filter(|stderr| stderr.is_refused_push()).map(|stderr| summary(stderr.0))
    }

    pub fn is_disk_full(&self) -> bool {
        match self {
            Self::DiskFull => true,
            Self::Io { cause, .. } => {
                matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            _ => self.stderr().is_some_and(Stderr::is_disk_full),
        }
    }

    /// Whether cleaning up the mirror may help. A server's failure is left to the task's own retries.
    pub(super) fn may_be_mirror_fault(&self) -> bool {
        self.stderr().is_some_and(|stderr| !stderr.is_remote_failure() && !stderr.is_disk_full())
    }

    pub(super) fn is_corruption(&self) -> bool {
        self.stderr().is_some_and(Stderr::is_corruption)
    }

    /// The message of git, or of libgit2, which words local failures alike.
    pub(super) fn stderr(&self) -> Option<Stderr<'_>> {
        match self {
            Self::Command { message, .. } => Some(Stderr(message)),
            Self::Libgit2(error) | Self::UnnamedObjectMissing(error) => Some(Stderr(error.message())),
            _ => None,
        }
    }

    pub(super) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

fn summary(stderr: &str) -> String {
    shorten(&one_line(stderr), 1000)
}

/// Why an agent's read failed. Models see these messages.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0} is outside the repository; give a path from its root, without `..`")]
    Outside(RepoPath),
    #[error("there is no file {0} in the repository after this change")]
    NotFound(RepoPath),
    #[error("there was no file {0} before this change")]
    NotFoundBefore(RepoPath),
    #[error("{0} is a folder; list its files instead")]
    Folder(RepoPath),
    #[error("of {0}, only the lines in the patch are known; read its diff instead")]
    OnlyPatch(RepoPath),
    #[error("{0} is a binary file")]
    Binary(RepoPath),
    #[error("{0} is larger than 32 MiB, which is too large to read")]
    TooLarge(RepoPath),
    #[error("the search pattern is not valid: {0}")]
    Pattern(String),
    #[error(transparent)]
    Glob(#[from] PatternError),
    #[error(transparent)]
    Git(#[from] Error),
}
