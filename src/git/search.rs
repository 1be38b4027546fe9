//! Searches the text files of one version of a repository.

use std::borrow::Cow;
use std::path::Path;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{SearcherBuilder, sinks};
use tokio_util::sync::CancellationToken;

use super::contents::Contents;
use super::worktree::Worktree;
use super::{Error, ReadError};
use crate::change::{Patterns, binary, encoding};
use crate::domain::text::shorten;
use crate::domain::{FileMode, RepoPath};

const MAX_PATTERN_BYTES: usize = 2000;
const MAX_EXCLUSIONS: usize = 50;
const MAX_REGEX_BYTES: usize = 10 * 1024 * 1024;
const MAX_MATCH_BYTES: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    pub pattern: String,
    /// Take the pattern as plain text, not as a regular expression.
    pub literal: bool,
    pub ignore_case: bool,
    pub whole_word: bool,
    /// The files to search, in `.gitignore` syntax.
    pub glob: Option<String>,
    /// The files to leave out even if `glob` selects them, in the same syntax.
    pub exclude: Vec<String>,
    pub max_matches: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// There are more than were asked for.
    pub more: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Match {
    pub path: RepoPath,
    pub line: u32,
    pub text: String,
}

impl Search {
    pub(super) fn check_limits(&self) -> Result<(), ReadError> {
        if !(1..=MAX_PATTERN_BYTES).contains(&self.pattern.len()) {
            return Err(ReadError::Pattern(format!("it must have 1 to {MAX_PATTERN_BYTES} bytes")));
        }
        let is_too_long = self.glob.iter().chain(&self.exclude).any(|glob| glob.len() > MAX_PATTERN_BYTES);
        if is_too_long || self.exclude.len() > MAX_EXCLUSIONS {
            return Err(ReadError::Pattern(format!(
                "give at most {MAX_EXCLUSIONS} exclusions, and at most {MAX_PATTERN_BYTES} bytes in a glob"
            )));
        }
        Ok(())
    }

    /// Blocks. Once `cancel` is set, the result is incomplete.
    pub(super) fn run(
        &self,
        contents: &Contents,
        worktree: &Worktree,
        cancel: &CancellationToken,
    ) -> Result<Matches, ReadError> {
        let matcher = self.matcher()?;
        let included = self.included()?;
        let excluded = Patterns::new(&self.exclude)?;
        let objects = contents.objects()?;
        let mut searcher = SearcherBuilder::new().bom_sniffing(false).build();
        let mut buffer = Vec::new();
        let mut found = Matches::default();
        for (path, entry) in &contents.files.0 {
            if found.more || cancel.is_cancelled() {
                break;
            }
            let is_wanted = included.as_ref().is_none_or(|it| it.matches(path)) && !excluded.matches(path);
            if !is_wanted || matches!(entry.mode, FileMode::Symlink | FileMode::Submodule) {
                continue;
            }
            let stored;
            let bytes = match worktree.read(path, entry, &mut buffer) {
                Some(bytes) => bytes,
                None => {
                    stored = objects.read(path, entry)?.whole();
                    stored.as_deref().unwrap_or_default()
                }
            };
            // The test for a binary file costs more than the search, so UTF-8 only takes it once it has a match.
            let text = match str::from_utf8(bytes) {
                Ok(text) => Cow::Borrowed(text),
                Err(_) if binary::is_binary(path, entry.mode, bytes) => continue,
                Err(_) => encoding::decode(bytes),
            };
            let mut is_binary = None;
            let sink = sinks::Lossy(|line, text| {
                if *is_binary.get_or_insert_with(|| binary::is_binary(path, entry.mode, bytes)) {
                    return Ok(false);
                }
                found.more = found.matches.len() >= self.max_matches;
                if !found.more {
                    let text = shorten(text.trim_end_matches(['\r', '\n']), MAX_MATCH_BYTES);
                    found.matches.push(Match { path: path.clone(), line: line as u32, text });
                }
                Ok(!found.more)
            });
            searcher
                .search_slice(&matcher, text.as_bytes(), sink)
                .map_err(Error::io(Path::new(path.as_str())))?;
        }
        Ok(found)
    }

    fn matcher(&self) -> Result<RegexMatcher, ReadError> {
        RegexMatcherBuilder::new()
            .fixed_strings(self.literal)
            .case_insensitive(self.ignore_case)
            .word(self.whole_word)
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(MAX_REGEX_BYTES)
            .build(&self.pattern)
            .map_err(|error| ReadError::Pattern(error.to_string()))
    }

    /// `None` stands for all files.
    fn included(&self) -> Result<Option<Patterns>, ReadError> {
        Ok(match self.glob.as_deref().map(str::trim) {
            None | Some("" | "." | "./") => None,
            // On its own, `!x` would select nothing.
            Some(glob) if glob.starts_with('!') => Some(Patterns::new(&["*", glob])?),
            Some(glob) => Some(Patterns::new(&[glob])?),
        })
    }
}
