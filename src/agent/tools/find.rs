//! The tools that look across the repository.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Output, Problem, page};
use crate::change::{self, Definition, Patterns};
use crate::domain::RepoPath;
use crate::domain::text::shorten;
use crate::git::{self, Match, ReadError, Workspace};

const MAX_MATCHES: usize = 1000;
/// A list is for finding a place, not for reading, so its pages are smaller than a file's.
const PAGE_BYTES: usize = 12_000;
const MATCH_BYTES: usize = 240;
const MAX_PARSED_FILES: usize = 100;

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
    /// For a later page.
    #[serde(default)]
    offset: usize,
}

impl Search {
    pub(super) async fn run(self, workspace: &Workspace, room: usize) -> Result<Output, Problem> {
        let Self { pattern, literal, ignore_case, glob, offset } = self;
        let max_matches = MAX_MATCHES;
        let search = git::Search { pattern, literal, ignore_case, whole_word: false, glob, max_matches };
        let found = workspace.search(search).await?;
        let entries: Vec<_> = found.matches.iter().map(entry).collect();
        Ok(page::of_list(&entries, offset, found.more, room.min(PAGE_BYTES)))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct ListFiles {
    /// Only files below this folder.
    path: Option<String>,
    /// Only these files, such as `*.py` or `src/**`.
    glob: Option<String>,
    /// For a later page.
    #[serde(default)]
    offset: usize,
}

impl ListFiles {
    pub(super) async fn run(self, workspace: &Workspace, room: usize) -> Result<Output, Problem> {
        let path = self.path.unwrap_or_default();
        let folder = if path == "." { "" } else { path.trim_start_matches("./").trim_end_matches('/') };
        // Models fill in an empty string for what they mean to leave out.
        let glob = self.glob.filter(|glob| !glob.trim().is_empty());
        let glob = glob.map(|glob| Patterns::new(&[glob])).transpose().map_err(ReadError::from)?;
        let files = workspace.files().await?;
        let entries: Vec<_> = files
            .iter()
            .filter(|file| file.is_under(folder) || file.as_str() == folder)
            .filter(|file| glob.as_ref().is_none_or(|glob| glob.matches(file)))
            .map(RepoPath::to_string)
            .collect();
        Ok(page::of_list(&entries, self.offset, false, room.min(PAGE_BYTES)))
    }
}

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
}

impl FindSymbol {
    pub(super) async fn run(self, workspace: &Workspace, room: usize) -> Result<Output, Problem> {
        let wanted = segments(&self.name);
        let own_name = wanted.last().ok_or_else(|| Problem::Mistake("name is empty.".to_owned()))?;
        let search = git::Search {
            pattern: (*own_name).to_owned(),
            literal: true,
            ignore_case: false,
            whole_word: true,
            glob: self.glob,
            max_matches: MAX_MATCHES,
        };
        let found = workspace.search(search).await?;

        let files: Vec<_> = found.matches.chunk_by(|one, next| one.path == next.path).collect();
        let (mut definitions, mut uses) = (Vec::new(), Vec::new());
        for (nth, matches) in files.iter().enumerate() {
            let mut defined = match matches.first() {
                Some(first) if nth < MAX_PARSED_FILES => definitions_in(workspace, &first.path).await?,
                _ => Vec::new(),
            };
            defined.retain(|definition| segments(&definition.name).ends_with(&wanted));
            for found in *matches {
                // The first mention within a definition is the one that makes it.
                let within = |one: &Definition| (one.lines.start..=one.lines.end).contains(&found.line);
                match defined.iter().position(within).map(|at| defined.remove(at)) {
                    Some(Definition { name, lines, .. }) => definitions.push(format!(
                        "definition of {name}, lines {}-{}: {}",
                        lines.start,
                        lines.end,
                        entry(found)
                    )),
                    None => uses.push(format!("use: {}", entry(found))),
                }
            }
        }
        definitions.append(&mut uses);
        let mut output = page::of_list(&definitions, self.offset, found.more, room.min(PAGE_BYTES));
        if found.more || files.len() > MAX_PARSED_FILES {
            output.note += " The name is so common that a definition may be missing or listed as a use.";
        }
        Ok(output)
    }
}

async fn definitions_in(workspace: &Workspace, path: &RepoPath) -> Result<Vec<Definition>, Problem> {
    let text = match workspace.read(path.as_str()).await.map_err(Problem::from) {
        Ok(text) => text,
        // A file that is too large to read still shows its matches.
        Err(Problem::Mistake(_)) => return Ok(Vec::new()),
        Err(broken) => return Err(broken),
    };
    let path = path.clone();
    let parsed = tokio::task::spawn_blocking(move || change::definitions(&path, &text)).await;
    parsed.map_err(|error| Problem::Broken(error.to_string()))
}

/// `Parser::next()`, `Parser.next` and `Parser#next` all give `Parser` and `next`.
fn segments(name: &str) -> Vec<&str> {
    name.trim().trim_end_matches("()").split(['.', ':', '#', '\\']).filter(|part| !part.is_empty()).collect()
}

fn entry(found: &Match) -> String {
    format!("{}:{}: {}", found.path, found.line, shorten(found.text.trim(), MATCH_BYTES))
}
