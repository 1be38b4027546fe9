//! Decides whether a proposed fix can be offered as a suggestion.

mod indentation;
#[cfg(test)]
mod tests;

use serde::de::IgnoredAny;

use super::Change;
use super::locate::extent;
use super::portion::is_hidden;
use super::syntax::{self, Source};
use crate::domain::{Encoding, FileMode, Location, RepoPath, Side};

/// A model that rewrites a longer line has seen, or will reproduce, only a part of it.
const MAX_LINE_BYTES: usize = 2000;
/// Of the fix, and of what it replaces.
const MAX_LINES: usize = 1000;

impl Change {
    /// The replacement for the located lines, with the file's indentation and line endings, and no final line ending.
    /// It is empty if the lines are to be deleted. Returns `None` if GitHub could not apply it cleanly, if it changes
    /// nothing, if it adds syntax errors, or if the language cannot be parsed.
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
        if file.new_encoding != Some(Encoding::Utf8) || text.starts_with('\u{feff}') || text.contains('\0') {
            return None;
        }
        let ending = line_ending(text)?;
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let (above, rest) = lines.split_at_checked((start as usize).checked_sub(1)?)?;
        let (replaced, below) = rest.split_at_checked((end - start) as usize + 1)?;
        let old_lines: Vec<_> =
            replaced.iter().map(|line| line.strip_suffix(ending).unwrap_or(line)).collect();
        let new_lines = unfenced(replacement.lines().collect());
        if !is_plain(&old_lines) || !is_plain(&new_lines) {
            return None;
        }
        let new_lines =
            indentation::reindent(text, &old_lines, &new_lines, syntax::is_python(&file.path, text))?;
        if new_lines == old_lines {
            return None;
        }

        let fix = new_lines.join(ending);
        let fixed =
            [above.concat().as_str(), &fix, if fix.is_empty() { "" } else { ending }, &below.concat()]
                .concat();
        let errors = syntax_errors(&file.path, &fixed)?;
        (errors <= syntax_errors(&file.path, text)? && (errors == 0 || !is_data(&file.path))).then_some(fix)
    }
}

/// `None` if the file has several kinds, which a suggestion may make into one.
fn line_ending(text: &str) -> Option<&'static str> {
    let crlf = text.matches("\r\n").count();
    if !text.contains('\r') {
        Some("\n")
    } else if text.matches('\r').count() == crlf && text.matches('\n').count() == crlf {
        Some("\r\n")
    } else {
        None
    }
}

/// Whether a model can see and reproduce the lines exactly. Models see a hidden character as `<U+200B>`.
fn is_plain(lines: &[&str]) -> bool {
    lines.len() <= MAX_LINES
        && lines
            .iter()
            .all(|line| line.len() <= MAX_LINE_BYTES && !line.contains(is_hidden) && !line.contains("<U+"))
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
    match path.extension() {
        Some("json") => Some(serde_json::from_str::<IgnoredAny>(text).is_err().into()),
        Some("toml") => Some(text.parse::<toml::Table>().is_err().into()),
        _ => Source::parse(path, text).map(|source| source.errors()),
    }
}
