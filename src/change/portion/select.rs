//! Which lines a portion shows, and smaller portions of some of its files.

use super::Portion;
use crate::change::view::ShownLine;
use crate::domain::RepoPath;

impl Portion {
    /// What this portion shows of the given files.
    pub fn only(&self, paths: &[RepoPath]) -> Self {
        let files = self.files().filter(|rows| paths.contains(&self.change.files[rows[0].file].path));
        Self::of(&self.change, files.flatten().cloned().collect())
    }

    /// Each file's path with the lines of its hunks that are shown, context lines included.
    pub fn lines_by_file(&self) -> Vec<(&RepoPath, Vec<&ShownLine>)> {
        let mut files = Vec::new();
        for rows in self.files() {
            let lines = rows.iter().filter_map(|row| Some(self.line(row, row.excerpt.as_ref()?)));
            files.push((&self.change.files[rows[0].file].path, lines.collect()));
        }
        files
    }

    /// Added, removed and re-indented lines.
    pub fn changed_lines(&self) -> usize {
        let lines = self.lines_by_file().into_iter().flat_map(|(_, lines)| lines);
        lines.filter(|line| line.is_changed()).count()
    }
}
