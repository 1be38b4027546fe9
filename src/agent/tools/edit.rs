//! The tools with which a fixer changes its draft. Nothing on any disk changes.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Output, ToolError};
use crate::domain::{FileMode, RepoPath};
use crate::git::{self, Draft, Edit};

#[derive(Deserialize, JsonSchema)]
pub struct EditFile {
    /// From the repository's root.
    pub path: String,
    old: String,
    new: String,
}

impl EditFile {
    pub(super) async fn run(self, draft: &Draft) -> Result<Output, ToolError> {
        let (path, mode, bytes) = existing(draft, &self.path).await?;
        // A model is shown lines without their ends.
        let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
        let is_crlf =
            bytes.split_inclusive(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r\n"));
        let converted = is_crlf.then(|| (crlf(&self.old), crlf(&self.new)));
        for (old, new) in
            converted.into_iter().chain([(self.old, self.new)]).filter(|(old, _)| !old.is_empty())
        {
            let mut places = bytes.windows(old.len()).enumerate().filter(|(_, text)| *text == old.as_bytes());
            match (places.next(), places.next()) {
                (Some((at, _)), None) => {
                    let edited = [&bytes[..at], new.as_bytes(), &bytes[at + old.len()..]].concat();
                    return apply(draft, path, Some((mode, edited)));
                }
                (Some(_), Some(_)) => return Err(mistake("`old` occurs more than once; take in more lines")),
                (None, _) => {}
            }
        }
        Err(mistake("`old` is not in the file; read it, and copy the passage exactly"))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct WriteFile {
    /// From the repository's root.
    pub path: String,
    content: String,
}

impl WriteFile {
    pub(super) async fn run(self, draft: &Draft) -> Result<Output, ToolError> {
        let path = from_root(&self.path);
        let is_executable =
            matches!(draft.read(&path).await.map_err(tool_error)?, Some((FileMode::Executable, _)));
        let mode = if is_executable { FileMode::Executable } else { FileMode::Regular };
        apply(draft, path, Some((mode, self.content.into_bytes())))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct DeleteFile {
    /// From the repository's root.
    pub path: String,
}

impl DeleteFile {
    pub(super) async fn run(self, draft: &Draft) -> Result<Output, ToolError> {
        apply(draft, existing(draft, &self.path).await?.0, None)
    }
}

fn from_root(path: &str) -> RepoPath {
    RepoPath::new(path.trim_start_matches("./"))
}

async fn existing(draft: &Draft, path: &str) -> Result<(RepoPath, FileMode, Arc<[u8]>), ToolError> {
    let path = from_root(path);
    match draft.read(&path).await.map_err(tool_error)? {
        Some((FileMode::Submodule, _)) => Err(mistake("that is a submodule, which cannot be edited")),
        Some((mode, bytes)) => Ok((path, mode, bytes)),
        None => Err(mistake(&format!("there is no file {path} in the repository"))),
    }
}

fn apply(draft: &Draft, path: RepoPath, file: Option<(FileMode, Vec<u8>)>) -> Result<Output, ToolError> {
    draft.apply(Edit { path, file }).map_err(tool_error)?;
    Ok(Output::note("Done."))
}

fn tool_error(error: git::Error) -> ToolError {
    match error {
        git::Error::BadPath(_) => mistake(&error.to_string()),
        git::Error::TooLarge { limit } => mistake(&limit.to_string()),
        _ => ToolError::Internal(error.to_string()),
    }
}

fn mistake(why: &str) -> ToolError {
    ToolError::InvalidCall(format!("Nothing was changed: {why}."))
}
