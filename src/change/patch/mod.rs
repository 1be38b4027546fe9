//! Reads patches as people save them, and gives for each file what the whole patch or series does to it.

mod apply;
mod clean;
mod header;
mod names;
mod reader;
mod series;
#[cfg(test)]
mod tests;

use crate::domain::{FileMode, LineKind, RepoPath, Side};

pub const MAX_PATCH_BYTES: usize = 128 * 1024 * 1024;
const MAX_PATCH_LINES: usize = 5_000_000;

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
    fn is_on(&self, side: Side) -> bool {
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

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PatchError {
    #[error("the patch is beyond the limit of 128 MiB or 5,000,000 lines; split the change")]
    TooLarge,
    #[error("the patch is empty; check the command that wrote it")]
    Empty,
    #[error(
        "no patch was found in the input; give the output of `git diff`, `git format-patch` or `diff -u`"
    )]
    NoPatch,
    #[error("the patch starts as UTF-16 but is damaged; save it with `git diff --output=FILE`")]
    Encoding,
    #[error("line {line} of the patch: {fault}")]
    At { line: usize, fault: Fault },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the patch ends inside this hunk, so it was cut off; save it again")]
    Truncated,
    #[error(
        "the hunk has fewer lines than its @@ header says, so it was cut, wrapped or made with --word-diff; \
         save it again with `git diff --output=FILE`"
    )]
    ShortHunk,
    #[error("the hunk has more lines than its @@ header says; save the patch again, without editing it")]
    LongHunk,
    #[error("this hunk header is not of the form `@@ -1,2 +1,3 @@`; save the patch again")]
    HunkHeader,
    #[error("this hunk follows no `---` and `+++` lines, so its file is unknown; save the whole patch again")]
    StrayHunk,
    #[error("this hunk overlaps the one before it; save the patch again, without editing it")]
    Overlap,
    #[error("this file's header is followed by no changes, so the patch was cut off; save it again")]
    NoHunks,
    #[error("this is a merge's combined diff; compare with one parent, as in `git diff MERGE^ MERGE`")]
    Combined,
    #[error("this is a context diff; make a unified one with `diff -u`")]
    ContextFormat,
    #[error("this is diff's default format; make a unified one with `diff -u`")]
    NormalFormat,
    #[error("the patch is indented or quoted; remove what stands before each of its lines")]
    Indented,
    #[error(
        "no-break spaces stand for spaces here, as in text copied from a web page; download the raw patch"
    )]
    NoBreakSpace,
    #[error("a file is named but its contents are left out; make the patch with `diff -ruN`")]
    OnlyIn,
    #[error("a submodule's change is only summarised; make the patch with `git diff --submodule=short`")]
    SubmoduleLog,
    #[error("this names no file inside a repository; make the patch from the repository's root")]
    Name,
    #[error(
        "this does not follow from the earlier patch to the same file; give a series oldest first, \
         or one `git diff` of it all"
    )]
    OutOfOrder,
}

impl Fault {
    fn at(self, line: usize) -> PatchError {
        PatchError::At { line, fault: self }
    }
}

pub fn parse(bytes: &[u8]) -> Result<Patch, PatchError> {
    if bytes.len() > MAX_PATCH_BYTES {
        return Err(PatchError::TooLarge);
    }
    let bytes = clean::plain(bytes)?;
    if bytes.trim_ascii().is_empty() {
        return Err(PatchError::Empty);
    }
    if super::encoding::lines(&bytes).count() > MAX_PATCH_LINES {
        return Err(PatchError::TooLarge);
    }
    let mut series = series::Series::default();
    let mut reader = reader::Reader::new(&bytes);
    while let Some((line, file)) = reader.next_file().map_err(|error| clean::explain(error, &bytes))? {
        series.push(file).map_err(|fault| fault.at(line))?;
    }
    series.finish().ok_or_else(|| clean::diagnose(&bytes))
}
