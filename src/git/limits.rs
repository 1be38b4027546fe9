//! How large a change and a repository may be. Excluded files count towards none of a change's limits.

use crate::domain::RepoPath;

const MIB: u64 = 1024 * 1024;

pub const MAX_FILES: usize = 5_000;
/// This many files that move unchanged do not count towards `MAX_FILES`. A model sees only their names.
pub const MAX_EXACT_RENAMES: usize = 20_000;
/// Added plus removed lines.
pub const MAX_LINES: usize = 500_000;
pub const MAX_FILE_BYTES: u64 = 32 * MIB;
/// Both versions of all files.
pub const MAX_CHANGE_BYTES: u64 = 256 * MIB;
/// A packed file can only be read whole, even to see that it is binary. GitHub takes none above 100 MiB.
pub const MAX_OBJECT_BYTES: u64 = 128 * MIB;
pub const MAX_TRUSTED_FILE_BYTES: u64 = MIB;
/// Files and folders in one commit. A few small trees can describe billions.
pub const MAX_TREE_ENTRIES: usize = 1_000_000;
pub const MAX_PATH_BYTES: usize = 4096;

pub const MAX_EDITED_FILES: usize = 500;
pub const MAX_EDITED_BYTES: usize = 32 << 20;

/// The limit that was exceeded.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error(
        "it changes more than 5,000 files, not counting up to 20,000 that only move; split it, or \
         list generated files in review.generated"
    )]
    Files,
    #[error("it changes more than 500,000 lines; split it, or list generated files in review.generated")]
    Lines,
    #[error("{0} is larger than 32 MiB; if it needs no review, list it in review.ignore")]
    File(RepoPath),
    #[error("its files hold more than 256 MiB; split it, or list generated files in review.generated")]
    Bytes,
    #[error("a fix may edit 500 files, of 32 MiB in all")]
    Fix,
    #[error("the repository holds more than 1,000,000 files and folders, or a path of over 4,096 bytes")]
    Tree,
}

pub fn check(within: bool, limit: Limit) -> Result<(), Limit> {
    if within { Ok(()) } else { Err(limit) }
}
