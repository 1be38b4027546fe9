//! Decides whether a proposed fix can be offered as a suggestion.

use serde::de::IgnoredAny;

use super::Change;
use super::locate::extent;
use super::syntax::Source;
use crate::domain::{FileMode, Location, RepoPath, Side};

impl Change {
    /// The lines that replace the located ones, with the file's own line endings between them and none at
    /// the end; empty to delete them. `None` unless GitHub can apply them, they change something, and the
    /// file then has no more syntax errors than now, which cannot be known in every language.
    pub fn checked_fix(&self, location: &Location, replacement: &str) -> Option<String> {
        let file = self.file(&location.path)?;
        let (start, end) = (location.lines.start, location.lines.end);
        let mut hunks = file.hunks.iter().filter_map(|hunk| extent(&hunk.lines, Side::New));
        let is_in_hunk = start <= end && hunks.any(|hunk| hunk.contains(start) && hunk.contains(end));
        let is_link = matches!(file.new_mode, Some(FileMode::Symlink | FileMode::Submodule));
        if location.side != Side::New || !is_in_hunk || is_link {
            return None;
        }

        let text = file.new_text.as_deref()?;
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let (above, rest) = lines.split_at_checked((start as usize).checked_sub(1)?)?;
        let (replaced, below) = rest.split_at_checked((end - start) as usize + 1)?;
        let new_lines = unfenced(replacement.lines().collect());
        if replaced.concat().lines().eq(new_lines.iter().copied()) {
            return None;
        }

        let last_ended = replaced.iter().rev().chain(above.last()).find(|line| line.ends_with('\n'));
        let ending = if last_ended.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" };
        let fix = new_lines.join(ending);
        let fixed =
            [above.concat().as_str(), &fix, if fix.is_empty() { "" } else { ending }, &below.concat()]
                .concat();
        let errors = syntax_errors(&file.path, &fixed)?;
        (errors <= syntax_errors(&file.path, text)? && (errors == 0 || !is_data(&file.path))).then_some(fix)
    }
}

fn unfenced(lines: Vec<&str>) -> Vec<&str> {
    match lines.as_slice() {
        [first, inside @ .., last] if first.starts_with("```") && last.trim() == "```" => inside.to_vec(),
        _ => lines,
    }
}

/// The parsers of these formats stop at the first error, so one error may stand for any number.
fn is_data(path: &RepoPath) -> bool {
    matches!(path.extension(), Some("json" | "toml"))
}

fn syntax_errors(path: &RepoPath, text: &str) -> Option<usize> {
    let text = text.trim_start_matches('\u{feff}');
    match path.extension() {
        Some("json") => Some(serde_json::from_str::<IgnoredAny>(text).is_err().into()),
        Some("toml") => Some(text.parse::<toml::Table>().is_err().into()),
        _ => Source::parse(path, text).map(|source| source.errors()),
    }
}
