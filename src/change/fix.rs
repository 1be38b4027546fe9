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

#[cfg(test)]
mod tests {
    use crate::change::fixtures::*;
    use crate::domain::FileDiff;

    fn fix(file: FileDiff, quote: &str, replacement: &str) -> Option<String> {
        let change = change([file.clone()]);
        change.checked_fix(&change.locate(&file.path, quote, 0).unwrap(), replacement)
    }

    #[test]
    fn a_fix_must_change_something_and_still_parse() {
        let fix = |replacement| fix(added("a.py", "def f():\n    a = 1\n    b = 2\n"), "a = 1", replacement);
        assert_eq!(fix("    a = 3\n").as_deref(), Some("    a = 3"));
        assert_eq!(fix("```py\n    a = 3\n```").as_deref(), Some("    a = 3"));
        assert_eq!(fix("").as_deref(), Some(""));
        for replacement in ["    a = 1", "    a = 1\r\n", "    a = (3", "a = 3"] {
            assert_eq!(fix(replacement), None, "{replacement}");
        }
    }

    #[test]
    fn a_fix_takes_the_file_s_line_endings() {
        let fixed = fix(added("a.js", "one();\r\ntwo();"), "two()", "a();\nb();");
        assert_eq!(fixed.as_deref(), Some("a();\r\nb();"));
    }

    #[test]
    fn a_fix_needs_new_lines_inside_one_hunk() {
        let file = || edited("a.py", &filler(20), &filler(20).replace("value_1 = 1", "first = 1"));
        assert!(fix(file(), "value_4 = 4", "a = 1").is_some());
        for quote in ["value_1 = 1", "value_4 = 4 value_5 = 5", "value_9 = 9"] {
            assert_eq!(fix(file(), quote, "a = 1"), None, "{quote}");
        }
    }

    #[test]
    fn data_is_checked_by_its_own_parser_and_the_unknown_is_refused() {
        let (json, toml) =
            (|| added("a.json", "{\n\"port\": 1\n}\n"), || added("a.toml", "port = 1\nb = 2\n"));
        assert!(fix(json(), "port", "\"port\": 2").is_some() && fix(toml(), "port", "port = 2").is_some());
        assert_eq!(fix(json(), "port", "\"port\": 2,"), None);
        assert_eq!(fix(toml(), "port", "b = 3"), None);
        assert_eq!(fix(added("a.json", "{\nport\n"), "port", "still broken"), None);
        assert_eq!(fix(added("a.yml", "port: 1\n"), "port", "port: 2"), None);
        assert_eq!(fix(as_patch(added("a.py", "port = 1\n")), "port", "port = 2"), None);
    }
}
