//! Why a patch cannot be read, and what the user can do about it.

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
    #[error("line {line} of the patch: {problem}")]
    At { line: usize, problem: Problem },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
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
    #[error("the patch is indented or quoted; remove the prefix from each of its lines")]
    Indented,
    #[error(
        "this line has no-break spaces instead of spaces, as in text copied from a web page; download the raw patch"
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

impl Problem {
    pub(super) fn at(self, line: usize) -> PatchError {
        PatchError::At { line, problem: self }
    }
}
