//! The tool that shows a name's definitions and lists its uses.

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Output, ToolError};
use super::page;
use super::search::{LINE_BYTES, MAX_MATCHES, describe};
use crate::change::{self, Definition};
use crate::domain::text::shorten;
use crate::domain::{LineRange, RepoPath};
use crate::git::{self, Workspace};

const MAX_PARSED_FILES: usize = 100;
/// Further definitions show only the line that names them.
const MAX_BODIES: usize = 3;
const COMMON_NAME_USES: usize = 30;
const COMMON_USES_BYTES: usize = 800;
const MAX_BODY_LINES: usize = 60;
const MAX_BODY_BYTES: usize = 3000;
/// Of the comments and attributes above the name. Even the longest leave room for the line with the name.
const MAX_PREFACE_LINES: u32 = 8;

#[derive(Deserialize, JsonSchema)]
pub struct FindSymbol {
    /// Such as `next`, or `Parser.next` for one owner's definition.
    #[serde(alias = "symbol")]
    pub name: String,
    /// Only these files, such as `*.py` or `src/**`.
    glob: Option<String>,
    /// For a later page.
    #[serde(default)]
    offset: usize,
    /// A dependency from a lock file, as `name` or `name@version`, to search its source instead of the repository.
    pub library: Option<String>,
}

#[derive(Default)]
struct ParsedFile {
    text: String,
    definitions: Vec<Definition>,
}

impl FindSymbol {
    pub(super) async fn run(self, workspace: &Workspace, max_bytes: usize) -> Result<Output, ToolError> {
        let wanted = segments(&self.name);
        let own_name = wanted.last().ok_or_else(|| ToolError::InvalidCall("name is empty.".to_owned()))?;
        let search = git::Search {
            pattern: (*own_name).to_owned(),
            literal: true,
            whole_word: true,
            glob: self.glob,
            max_matches: MAX_MATCHES,
            ..git::Search::default()
        };
        let found = workspace.search(search).await?;

        let files: Vec<_> = found.matches.chunk_by(|one, next| one.path == next.path).collect();
        let (mut entries, mut uses) = (Vec::new(), Vec::new());
        for (index, matches) in files.iter().enumerate() {
            let Some(path) = matches.first().map(|first| &first.path) else { continue };
            let file =
                if index < MAX_PARSED_FILES { parse(workspace, path).await? } else { ParsedFile::default() };
            let mut covered = Vec::new();
            for definition in file.definitions.iter().filter(|it| segments(&it.name).ends_with(&wanted)) {
                let Definition { name, lines, heading, .. } = definition;
                let mut entry = format!("definition of {name}: {path}:{}-{}", lines.start, lines.end);
                let range = if entries.len() < MAX_BODIES {
                    LineRange {
                        start: lines.start.max(heading.saturating_sub(MAX_PREFACE_LINES)),
                        end: lines.end,
                    }
                } else {
                    LineRange { start: *heading, end: *heading }
                };
                let last_shown = append_lines(&mut entry, &file.text, range);
                // A mention in the definition's own comment is not a use, and one in its body is shown already.
                covered.push(LineRange { start: lines.start, end: last_shown });
                entries.push(entry);
            }
            let others = matches.iter().filter(|it| !covered.iter().any(|range| range.contains(it.line)));
            uses.extend(others.map(|it| format!("use: {}", describe(it))));
        }
        // For a common name the definition matters most, so the first page lists few uses.
        let definition_bytes: usize = entries.iter().map(|entry| entry.len() + 1).sum();
        let is_common = self.offset == 0 && !entries.is_empty() && uses.len() > COMMON_NAME_USES;
        let max_bytes =
            if is_common { max_bytes.min(definition_bytes + COMMON_USES_BYTES) } else { max_bytes };
        entries.append(&mut uses);
        let mut output = page::of_list(&entries, self.offset, found.more, max_bytes);
        if found.more || files.len() > MAX_PARSED_FILES {
            output.note += " The name is so common that a definition may be missing or listed as a use.";
        }
        Ok(output)
    }
}

/// Appends as many of the lines as the limits allow, and returns the number of the last.
fn append_lines(entry: &mut String, text: &str, range: LineRange) -> u32 {
    let limit = entry.len() + MAX_BODY_BYTES;
    let mut last_shown = 0;
    let lines = (1..=range.end).zip(text.lines()).skip_while(|(number, _)| *number < range.start);
    for (number, line) in lines.take(MAX_BODY_LINES) {
        let line = format!("\n{number}\t{}", shorten(line.trim_end(), LINE_BYTES));
        if entry.len() + line.len() > limit {
            break;
        }
        entry.push_str(&line);
        last_shown = number;
    }
    if last_shown < range.end {
        entry.push_str(&format!("\n(continues at line {})", last_shown + 1));
    }
    last_shown
}

async fn parse(workspace: &Workspace, path: &RepoPath) -> Result<ParsedFile, ToolError> {
    let text = match workspace.read(path.as_str()).await.map_err(ToolError::from) {
        Ok(text) => text,
        // A file that cannot be read by its name still shows its matches.
        Err(ToolError::InvalidCall(_)) => return Ok(ParsedFile::default()),
        Err(internal) => return Err(internal),
    };
    let path = path.clone();
    let parsing = move || ParsedFile { definitions: change::definitions(&path, &text), text };
    tokio::task::spawn_blocking(parsing).await.map_err(|error| ToolError::Internal(error.to_string()))
}

/// `Parser::next()`, `Parser.next` and `Parser#next` all give `Parser` and `next`.
fn segments(name: &str) -> Vec<&str> {
    name.trim().trim_end_matches("()").split(['.', ':', '#', '\\']).filter(|part| !part.is_empty()).collect()
}
