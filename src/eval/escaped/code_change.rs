//! The source code that one commit changed, and where its lines came from.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::change::Change;
use crate::change::purpose::{self, Purpose};
use crate::domain::case::CodeRange;
use crate::domain::{FileDiff, FileMode, LineKind, LineRange, RepoPath, Side};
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
        self.change.files().iter().filter(|file| is_source_file(file))
    }

    /// Added plus removed lines, without blank ones and comments.
    pub fn lines_of_code(&self) -> usize {
        let changed = self.files().flat_map(FileDiff::lines).filter(|line| line.kind != LineKind::Context);
        changed.filter(|line| is_code(&line.text)).count()
    }

    /// With line numbers, as reviewers see it. The definitions that hold `first` lead, and tests come last, since the
    /// end may be cut off.
    pub fn diff<'o>(&self, first: impl Iterator<Item = &'o Origin>) -> String {
        let mut leading = Vec::new();
        for Origin { path, line, .. } in first {
            leading.extend(self.change.items_in(path, Side::New, LineRange { start: *line, end: *line }));
        }
        let mut rest: Vec<_> =
            self.change.manifest().items.iter().filter(|item| !leading.contains(&item.id)).collect();
        rest.sort_by_key(|item| purpose::of(&item.path) != Purpose::Code);
        let rest: Vec<_> = rest.into_iter().map(|item| item.id).collect();
        self.change.portion(&leading).diff() + &self.change.portion(&rest).diff()
    }

    pub fn adds_code(&self) -> bool {
        self.files().flat_map(FileDiff::lines).any(|line| line.kind == LineKind::Added && is_code(&line.text))
    }

    pub fn shares_a_file_with(&self, other: &Self) -> bool {
        self.files().any(|file| other.change.file(&file.path).is_some())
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

    /// Whether the file has these lines after the change, and a hunk shows some of them.
    pub fn shows(&self, CodeRange { path, lines }: &CodeRange) -> bool {
        let Some(file) = self.change.file(path).filter(|file| file.path == *path) else { return false };
        let length = file.new_text.as_deref().unwrap_or_default().lines().count();
        lines.end as usize <= length
            && file.lines().any(|line| line.new.is_some_and(|number| lines.contains(number)))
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

fn is_source_file(file: &FileDiff) -> bool {
    let path = &file.path;
    let is_script = [&file.old_text, &file.new_text].into_iter().flatten().any(|text| text.starts_with("#!"));
    purpose::of(path) == Purpose::Code
        && (path.extension().is_some() || is_script)
        && !path.as_str().starts_with('.')
        && !path.folder().split(['/', '-', '_']).any(|word| word == "tests")
        && file.old_mode != Some(FileMode::Submodule)
}

/// A line of brackets alone could have come from anywhere.
fn is_code(line: &str) -> bool {
    let line = line.trim();
    line.contains(char::is_alphanumeric) && !COMMENT_STARTS.iter().any(|start| line.starts_with(start))
}
