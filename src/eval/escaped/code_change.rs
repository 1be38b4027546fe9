//! The source code that one commit changed, and where its lines came from.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::change::Change;
use crate::change::purpose::{self, Purpose};
use crate::domain::case::CodeRange;
use crate::domain::{FileDiff, FileMode, LineKind, LineRange, RepoPath};
use crate::git::{self, Checkout, Local, LoggedCommit};
use crate::review;

const COMMENT_STARTS: [&str; 6] = ["//", "/*", "* ", "*/", "# ", "-- "];

pub struct CodeChange<'a> {
    pub commit: &'a LoggedCommit,
    change: Arc<Change>,
}

/// A line that a fix removed or edited next to, in the commit that last changed it.
pub struct Origin {
    pub commit: String,
    pub path: RepoPath,
    pub line: u32,
    pub was_removed: bool,
}

impl<'a> CodeChange<'a> {
    pub async fn of(repository: &Local, commit: &'a LoggedCommit) -> Result<Self, git::Error> {
        let range =
            Local { base: Some(commit.parent.clone()), head: Some(commit.id.clone()), ..repository.clone() };
        let diff = Checkout::local(range).await?.diff(&[], &[]).await?;
        Ok(Self { commit, change: review::change_of(diff).await? })
    }

    /// Without tests, documentation, CI and build files, and the settings of tools.
    fn files(&self) -> impl Iterator<Item = &FileDiff> {
        let is_code = |path: &RepoPath| purpose::of(path) == Purpose::Code && !path.as_str().starts_with('.');
        self.change
            .files()
            .iter()
            .filter(move |file| is_code(&file.path) && file.old_mode != Some(FileMode::Submodule))
    }

    /// Added plus removed lines, without blank ones and comments.
    pub fn lines_of_code(&self) -> usize {
        let changed = self.files().flat_map(FileDiff::lines).filter(|line| line.kind != LineKind::Context);
        changed.filter(|line| is_code(&line.text)).count()
    }

    /// With line numbers, as reviewers see it. The files in `first` lead, and tests come last.
    pub fn diff(&self, first: &BTreeSet<&RepoPath>) -> String {
        let mut files: Vec<_> = self.change.files().iter().map(|file| &file.path).collect();
        files.sort_by_key(|path| (!first.contains(path), purpose::of(path) != Purpose::Code));
        files.into_iter().filter_map(|path| self.change.file_diff(path)).collect()
    }

    /// For each hunk, the lines from its first change to its last, numbered as after the change.
    pub fn changed_ranges(&self) -> Vec<CodeRange> {
        let mut ranges = Vec::new();
        for file in self.files() {
            for hunk in &file.hunks {
                let changed = hunk.lines.iter().filter(|line| line.kind != LineKind::Context);
                let mut numbers =
                    changed.filter_map(|line| line.new.or(line.old.map(|old| file.line_after(old))));
                let Some(start) = numbers.next() else { continue };
                let end = numbers.next_back().unwrap_or(start).max(start);
                ranges.push(CodeRange { path: file.path.clone(), lines: LineRange { start, end } });
            }
        }
        ranges
    }

    /// Whether a hunk shows any of these lines, numbered as after the change.
    pub fn shows(&self, place: &CodeRange) -> bool {
        let mut lines = self.change.file(&place.path).into_iter().flat_map(FileDiff::lines);
        lines.any(|line| line.new.is_some_and(|number| place.lines.contains(number)))
    }

    pub fn adds(&self, path: &RepoPath, number: u32) -> bool {
        let mut lines = self.change.file(path).into_iter().flat_map(FileDiff::lines);
        lines.any(|line| line.kind == LineKind::Added && line.new == Some(number))
    }

    /// Blames the code that this change removed, and the three lines on each side of its edits. Lines older than
    /// `oldest` are given to that commit.
    pub async fn origins(
        &self,
        repository: &Local,
        oldest: Option<&LoggedCommit>,
    ) -> Result<Vec<Origin>, git::Error> {
        let mut origins = Vec::new();
        for file in self.files() {
            let old_lines = || file.lines().filter(|line| is_code(&line.text));
            let removed: BTreeSet<_> = old_lines()
                .filter(|line| line.kind == LineKind::Removed)
                .filter_map(|line| line.old)
                .collect();
            let path = file.renamed_from.as_ref().unwrap_or(&file.path);
            let numbers: Vec<_> = old_lines().filter_map(|line| line.old).collect();
            let oldest = oldest.map(|commit| commit.id.as_str());
            for blamed in repository.blame(path, &numbers, &self.commit.parent, oldest).await? {
                let git::BlamedLine { asked, commit, path, line } = blamed;
                origins.push(Origin { commit, path, line, was_removed: removed.contains(&asked) });
            }
        }
        Ok(origins)
    }
}

/// A line of brackets alone could have come from anywhere.
fn is_code(line: &str) -> bool {
    let line = line.trim();
    line.contains(char::is_alphanumeric) && !COMMENT_STARTS.iter().any(|start| line.starts_with(start))
}
