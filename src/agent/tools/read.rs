//! The tools that show one file.

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Output, ToolError};
use super::page::{self, Span};
use crate::change::Change;
use crate::domain::{FileStatus, RepoPath};
use crate::git::Workspace;

#[derive(Deserialize, JsonSchema)]
pub struct ReadFile {
    /// From the repository's root.
    pub path: String,
    /// From 1.
    start_line: Option<usize>,
    /// Included.
    end_line: Option<usize>,
    /// Only to go on within a very long line.
    start_column: Option<usize>,
    /// Read it as it was before the change.
    #[serde(default)]
    before: bool,
    /// A dependency from a lock file, as `name` or `name@version`, to read its source instead of the repository.
    pub library: Option<String>,
}

impl ReadFile {
    pub(super) async fn run(
        self,
        workspace: &Workspace,
        change: &Change,
        max_bytes: usize,
    ) -> Result<Output, ToolError> {
        let Self { path, start_line, end_line, start_column, before, .. } = self;
        let text =
            if before { text_before(workspace, change, &path).await? } else { workspace.read(&path).await? };
        page::of_text(&text, &Span { start_line, start_column, end_line }, max_bytes, |number| {
            format!("{number}\t")
        })
    }
}

/// A renamed file may be asked for by either name.
async fn text_before(workspace: &Workspace, change: &Change, path: &str) -> Result<String, ToolError> {
    let file = change.file(&RepoPath::new(path.trim_start_matches("./")));
    if let Some(added) = file.filter(|file| file.status == FileStatus::Added) {
        return Err(ToolError::InvalidCall(format!(
            "The change adds {}, so it has no earlier version.",
            added.path
        )));
    }
    let old_name = file.and_then(|file| file.renamed_from.as_ref()).map_or(path, RepoPath::as_str);
    Ok(workspace.read_before(old_name).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct ReadDiff {
    /// A changed file, from the repository's root.
    pub path: String,
    /// Only for a later page, as the page before says.
    start_line: Option<usize>,
    /// Only to go on within a very long line.
    start_column: Option<usize>,
}

impl ReadDiff {
    pub(super) fn run(self, change: &Change, max_bytes: usize) -> Result<Output, ToolError> {
        let Self { path, start_line, start_column } = self;
        let path = RepoPath::new(path.trim_start_matches("./"));
        let diff = change.file_diff(&path).ok_or_else(|| {
            ToolError::InvalidCall(format!(
                "{path} is not among the changed files under review. Try read_file."
            ))
        })?;
        // A diff's lines carry the file's own numbers.
        page::of_text(&diff, &Span { start_line, start_column, end_line: None }, max_bytes, |_| String::new())
    }
}
