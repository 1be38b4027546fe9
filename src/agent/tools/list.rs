//! The tool that lists files.

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Output, ToolError};
use super::page;
use crate::change::Patterns;
use crate::domain::RepoPath;
use crate::git::{ReadError, Workspace};

#[derive(Deserialize, JsonSchema)]
pub struct ListFiles {
    /// Only files below this folder.
    path: Option<String>,
    /// Only these files, such as `*.py` or `src/**`.
    glob: Option<String>,
    /// For a later page.
    #[serde(default)]
    offset: usize,
    /// A dependency from a lock file, as `name` or `name@version`, to list its source instead of the repository.
    pub library: Option<String>,
}

impl ListFiles {
    pub(super) async fn run(self, workspace: &Workspace, max_bytes: usize) -> Result<Output, ToolError> {
        let files = workspace.files().await?;
        let listing = tokio::task::spawn_blocking(move || self.list(&files, max_bytes));
        listing.await.map_err(|error| ToolError::Internal(error.to_string()))?
    }

    /// `files` is sorted.
    fn list(self, files: &[RepoPath], max_bytes: usize) -> Result<Output, ToolError> {
        let path = self.path.unwrap_or_default();
        let folder = if path == "." { "" } else { path.trim_start_matches("./").trim_end_matches('/') };
        // Models fill in an empty string for what they mean to leave out.
        let glob = self.glob.filter(|glob| !glob.trim().is_empty());
        let glob = glob.map(|glob| Patterns::new(&[glob])).transpose().map_err(ReadError::from)?;
        let entries: Vec<_> = files
            .iter()
            .skip(files.partition_point(|file| file.as_str() < folder))
            .take_while(|file| file.as_str().starts_with(folder))
            .filter(|file| file.is_under(folder) || file.as_str() == folder)
            .filter(|file| glob.as_ref().is_none_or(|glob| glob.matches(file)))
            .collect();
        Ok(page::of_list(&entries, self.offset, false, max_bytes))
    }
}
