//! A change to one file, as hunks of numbered lines.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::RepoPath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileDiff {
    /// The name after the change, or before it for a deleted file.
    pub path: RepoPath,
    pub renamed_from: Option<RepoPath>,
    pub status: FileStatus,
    pub old_mode: Option<FileMode>,
    pub new_mode: Option<FileMode>,
    pub hunks: Vec<Hunk>,
    /// The whole file before the change. Absent for an added file, and where only a patch is known.
    pub old_text: Option<Arc<str>>,
    /// The whole file after the change. Absent for a deleted file, and where only a patch is known.
    pub new_text: Option<Arc<str>>,
    /// What `old_text` was decoded from.
    pub old_encoding: Option<Encoding>,
    /// What `new_text` was decoded from.
    pub new_encoding: Option<Encoding>,
    /// The default branch has a file of this name, whose header says that it is generated.
    pub is_marked_generated: bool,
}

impl FileDiff {
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.hunks.iter().flat_map(|hunk| &hunk.lines)
    }

    /// The line that an old one became, or that follows the place where it was removed, within the new file.
    pub fn line_after(&self, old: u32) -> u32 {
        // How far the lines so far have moved.
        let mut shift = 0_i64;
        for line in self.lines().take_while(|line| line.old.is_none_or(|number| number < old)) {
            shift += i64::from(line.kind == LineKind::Added) - i64::from(line.kind == LineKind::Removed);
        }
        let last = self.new_text.as_ref().map(|text| text.lines().count() as i64);
        let last = if self.status == FileStatus::Deleted { 1 } else { last.unwrap_or(u32::MAX.into()) };
        (i64::from(old) + shift).min(last).max(1) as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    Added,
    Modified,
    Renamed,
    Deleted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
    /// Text in an 8-bit encoding such as Latin-1, or damaged UTF-8.
    Other,
    /// So many of the bytes are not text that nobody could read it.
    Binary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileMode {
    Regular,
    Executable,
    Symlink,
    Submodule,
}

impl FileMode {
    /// As git writes it.
    pub fn octal(self) -> &'static str {
        match self {
            Self::Regular => "100644",
            Self::Executable => "100755",
            Self::Symlink => "120000",
            Self::Submodule => "160000",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub kind: LineKind,
    /// The line's number before the change; absent for an added line.
    pub old: Option<u32>,
    /// The line's number after the change; absent for a removed line.
    pub new: Option<u32>,
    /// Without its `\n`. A `\r` before that is kept.
    pub text: String,
    /// The file ends here without a newline.
    pub unterminated: bool,
}

impl Line {
    pub fn number(&self, side: Side) -> Option<u32> {
        match side {
            Side::Old => self.old,
            Side::New => self.new,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

/// Which version of a file a line number counts in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    Old,
    New,
}

/// Lines counted from 1, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LineRange {
    #[serde(rename = "startLine")]
    pub start: u32,
    #[serde(rename = "endLine")]
    pub end: u32,
}

impl LineRange {
    pub fn contains(self, line: u32) -> bool {
        (self.start..=self.end).contains(&line)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }
}

impl std::fmt::Display for LineRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.start == self.end {
            write!(f, "{}", self.start)
        } else {
            write!(f, "{}-{}", self.start, self.end)
        }
    }
}
