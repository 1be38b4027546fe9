//! The tool that finds lines by a pattern.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::output::{Output, ToolError};
use super::page::{self, List};
use crate::domain::text::shorten;
use crate::git::{self, Match, Workspace};

pub const MAX_MATCHES: usize = 1000;
pub const LINE_BYTES: usize = 240;
const MAX_CONTEXT_LINES: usize = 10;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    #[serde(alias = "query")]
    pub pattern: String,
    /// Take the pattern as plain text.
    #[serde(default)]
    literal: bool,
    #[serde(default)]
    ignore_case: bool,
    /// Only these files, such as `*.py` or `src/**`.
    glob: Option<String>,
    /// Globs to skip.
    #[serde(default, deserialize_with = "one_or_many")]
    exclude: Vec<String>,
    /// Lines around each match, up to 10.
    #[serde(default)]
    context: usize,
    /// For a later page.
    #[serde(default)]
    offset: usize,
    /// A dependency from a lock file, as `name` or `name@version`, to search its source instead of the repository.
    pub library: Option<String>,
}

impl Search {
    pub(super) async fn run(self, workspace: &Workspace, max_bytes: usize) -> Result<Output, ToolError> {
        let Self { pattern, literal, ignore_case, glob, exclude, context, offset, .. } = self;
        let max_matches = MAX_MATCHES;
        let search =
            git::Search { pattern, literal, ignore_case, whole_word: false, glob, exclude, max_matches };
        let found = workspace.search(search).await?;
        if context == 0 {
            let entries: Vec<_> = found.matches.iter().map(describe).collect();
            return Ok(page::of_list(&entries, offset, found.more, max_bytes));
        }

        // Context is read only for the files of this page, so every page and every width shares one search.
        let mut page = List::new(offset, max_bytes);
        let remaining = found.matches.get(offset..).unwrap_or_default();
        for matches in remaining.chunk_by(|one, next| one.path == next.path) {
            let Some(first) = matches.first() else { continue };
            let fits = match workspace.read(first.path.as_str()).await.map_err(ToolError::from) {
                Ok(text) => push_with_context(&mut page, matches, &text, context.min(MAX_CONTEXT_LINES)),
                // A file that cannot be read by its name still shows its matches.
                Err(ToolError::InvalidCall(_)) => matches.iter().all(|found| page.push(&describe(found))),
                Err(internal) => return Err(internal),
            };
            if !fits {
                break;
            }
        }
        Ok(page.finish(found.matches.len(), found.more))
    }
}

pub fn describe(found: &Match) -> String {
    format!("{}:{}: {}", found.path, found.line, shorten(found.text.trim(), LINE_BYTES))
}

/// Adds one file's matches under its path, with no line twice. False once the page is full.
fn push_with_context(page: &mut List, matches: &[Match], text: &str, context: usize) -> bool {
    let mut lines = (1_usize..).zip(text.lines()).peekable();
    for (index, found) in matches.iter().enumerate() {
        let line = found.line as usize;
        let next_match = matches.get(index + 1).map_or(usize::MAX, |next| next.line as usize);
        let last = (line + context).min(next_match - 1);
        let mut entry = Vec::new();
        if index == 0 {
            entry.push(found.path.to_string());
        }
        while let Some((number, text)) = lines.next_if(|(number, _)| *number <= last) {
            if number + context >= line {
                let mark = if number == line { ':' } else { '-' };
                entry.push(format!("{number}{mark}{}", shorten(text.trim_end(), LINE_BYTES)));
            }
        }
        if !page.push(&entry.join("\n")) {
            return false;
        }
    }
    true
}

/// Models give a single glob as a string, as they do for `glob`.
fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a list of globs")]
    enum Globs {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Globs::deserialize(deserializer)? {
        Globs::One(glob) => vec![glob],
        Globs::Many(globs) => globs,
    })
}
