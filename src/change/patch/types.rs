//! A parsed patch.

use crate::domain::{FileMode, LineKind, RepoPath, Side};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    pub files: Vec<FilePatch>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePatch {
    /// The name after the change, or before it for a deleted file.
    pub path: RepoPath,
    /// The name after `+++`, whole. Only a repository can tell whether its first folders were a mere prefix.
    pub label: Option<RepoPath>,
    /// Absent for an added file.
    pub old: Option<Version>,
    /// Absent for a deleted file.
    pub new: Option<Version>,
    /// The old version is another file, which stays.
    pub copied: bool,
    /// The patch says that the file changed, but not in lines.
    pub opaque: bool,
    pub fragments: Vec<Fragment>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub path: RepoPath,
    pub mode: Option<FileMode>,
    /// The start of the blob's id, from git's `index` line.
    pub id: Option<String>,
}

/// Neighbouring lines of a file, before and after.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// How many lines of the old file come before it.
    pub old_offset: u32,
    pub new_offset: u32,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub kind: LineKind,
    /// With its `\n`, unless the file ends without one.
    pub bytes: Vec<u8>,
}

impl Row {
    pub(super) fn is_on(&self, side: Side) -> bool {
        !matches!((self.kind, side), (LineKind::Added, Side::Old) | (LineKind::Removed, Side::New))
    }
}

impl Fragment {
    pub fn lines(&self, side: Side) -> impl Iterator<Item = &[u8]> {
        self.rows.iter().filter(move |row| row.is_on(side)).map(|row| row.bytes.as_slice())
    }

    pub fn text(&self, side: Side) -> Vec<u8> {
        self.lines(side).flatten().copied().collect()
    }
}
