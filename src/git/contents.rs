//! The files of a checkout, and what the change does to them.

use std::path::PathBuf;

use git2::Oid;

use super::Error;
use super::tree::{Delta, Objects, Tree};
use crate::change::patch::FilePatch;

#[derive(Default)]
pub struct Contents {
    pub git_dir: Option<PathBuf>,
    /// The commit that settings and guidance come from.
    pub trusted: Option<Oid>,
    /// All files after the change.
    pub files: Tree,
    pub deltas: Vec<Delta>,
    /// These are in neither `files` nor `deltas`.
    pub patch_only: Vec<PatchOnlyFile>,
}

impl Contents {
    /// The change that turns `before` into `files`.
    pub fn of_change(git_dir: PathBuf, trusted: Option<Oid>, before: &Tree, files: Tree) -> Self {
        let deltas = before.changes_to(&files);
        Self { git_dir: Some(git_dir), trusted, files, deltas, patch_only: Vec::new() }
    }

    pub fn objects(&self) -> Result<Objects, Error> {
        Objects::open(self.git_dir.as_deref())
    }
}

/// A changed file of which only the patch is known.
pub struct PatchOnlyFile {
    pub patch: FilePatch,
    /// The patch calls it binary, but the repository has it as text.
    pub was_text: bool,
}
