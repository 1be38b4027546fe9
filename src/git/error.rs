//! What can go wrong with a repository, and whether trying again can help.

use std::io;
use std::path::{Path, PathBuf};

use super::limits::Limit;
use crate::change::PatternError;
use crate::domain::{PullNumber, RepoPath, Sha};
use crate::process;
use crate::tls::CertificateError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the change is too large to review: {limit}")]
    TooLarge { limit: Limit },
    #[error("pull request {pull} does not have the commit {}, yet or any more", head.short())]
    HeadMissing { pull: PullNumber, head: Sha },
    #[error("the repository has no branch {0:?}; choose another base for the pull request")]
    BranchMissing(String),
    #[error("{0} and the change share no history, so they cannot be compared; choose another base")]
    Unrelated(String),
    #[error(
        "the change has several merge bases with {0}, so no diff shows all of it; merge {0} into it, or rebase"
    )]
    Entangled(String),
    #[error(
        "this shallow clone does not reach back to where the change left {0}; run `git fetch --unshallow`, \
         or set `fetch-depth: 0` for actions/checkout"
    )]
    Shallow(String),
    #[error(
        "this shallow clone does not have the base {0:?}; fetch it and run `git fetch --unshallow`, \
         or set `fetch-depth: 0` for actions/checkout"
    )]
    ShallowBase(String),
    #[error("{} is not in a git repository; name one with --repo, or give a patch with --diff", .0.display())]
    NotARepository(PathBuf),
    #[error("{} belongs to another user; to trust it, add it to git's safe.directory setting", .0.display())]
    ForeignOwner(PathBuf),
    #[error("a bare repository has no current work; name what to review with --head")]
    Bare,
    #[error("could not read the index ({}); commit your work, and review it with --head HEAD", .0.message())]
    Index(git2::Error),
    #[error(
        "{name:?}, given for {option}, names no commit in this repository; check its spelling, or fetch it"
    )]
    UnknownRevision { option: &'static str, name: String },
    #[error(
        "none of origin/HEAD, origin/main, origin/master, main and master exists; name the base with --base"
    )]
    NoBase,
    #[error(
        "the contents of {0} are not in this clone, which may be partial; run `git fetch --refetch --no-filter`"
    )]
    ObjectMissing(RepoPath),
    #[error("{0} on the base is larger than the limit of 1 MiB; shorten it")]
    TrustedFileTooLarge(RepoPath),
    #[error("the patch calls {0} binary and leaves out its lines; make the patch with `git diff --text`")]
    Opaque(RepoPath),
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
    #[error("`git {action}` failed: {message}")]
    Program { action: &'static str, message: String },
    #[error("git cannot connect to the server: {0}")]
    Certificate(CertificateError),
    #[error(transparent)]
    Process(#[from] process::Error),
    #[error("another review has kept the repository's mirror locked for too long")]
    Busy,
    #[error("the disk is full: data_dir has less free space than worker.min_free_mib")]
    DiskFull,
    #[error("could not use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("could not read the repository: {}", .0.message())]
    Library(#[from] git2::Error),
    #[error("reading the repository was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

impl Error {
    /// Whether the same request may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::HeadMissing { .. }
                | Self::Program { .. }
                | Self::Certificate(_)
                | Self::Process(_)
                | Self::Busy
                | Self::Io { .. }
                | Self::Library(_)
                | Self::Interrupted(_)
        )
    }

    /// Whether to wait without using up an attempt: the host is down, the mirror is locked or the disk is full.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Busy => true,
            Self::Program { action: "fetch" | "push", message } if is_outage(message) => true,
            _ => self.is_disk_full(),
        }
    }

    /// Whether a push failed because the branch had moved.
    pub fn is_stale_push(&self) -> bool {
        matches!(self, Self::Program { message, .. } if message.contains("(stale info)"))
    }

    /// The host's message, if it refused a push.
    pub fn push_refusal(&self) -> Option<&str> {
        let Self::Program { message, .. } = self else { return None };
        let signs = ["rejected]", "error: 403", "denied", "refused the token"];
        signs.iter().any(|sign| message.contains(sign)).then_some(message)
    }

    /// Git and libgit2 pass on only the system's words.
    pub fn is_disk_full(&self) -> bool {
        let says_so = |message: &str| {
            ["No space left on device", "Disk quota exceeded"].iter().any(|it| message.contains(it))
        };
        match self {
            Self::DiskFull => true,
            Self::Io { source, .. } => {
                matches!(source.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
            }
            Self::Program { message, .. } => says_so(message),
            Self::Library(error) => says_so(error.message()),
            _ => false,
        }
    }

    pub(super) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { path: path.to_owned(), source }
    }
}

/// Git exits alike whether the host is down or has refused it, and only its words tell the two apart.
fn is_outage(message: &str) -> bool {
    const SIGNS: [&str; 10] = [
        "error: 5",
        "error: 429",
        "http 5",
        "http 429",
        "connect",
        "resolve host",
        "timed out",
        "too slow",
        "empty reply",
        "early eof",
    ];
    let message = message.to_ascii_lowercase();
    SIGNS.iter().any(|sign| message.contains(sign))
}
