//! The files that no model may edit.

use crate::config::SETTINGS_PATH;
use crate::domain::RepoPath;
use crate::{git, review};

const PROTECTED_FOLDERS: [&str; 2] = [".github/workflows", ".github/actions"];

/// A sentence that names the protected files among `edited`, if there are any.
pub fn objection(edited: &[RepoPath]) -> Option<String> {
    let protected: Vec<_> = edited.iter().filter(|it| is_protected(it)).map(|it| format!("`{it}`")).collect();
    let rule = "Only a person may change workflows or Tribunal's settings and guidance files";
    (!protected.is_empty()).then(|| format!("{rule}, and the fix edits {}.", protected.join(", ")))
}

/// Ignores letter case, as many of the file systems that will check the commit out do.
fn is_protected(path: &RepoPath) -> bool {
    let lowered = RepoPath::new(path.as_str().to_lowercase());
    review::is_settings_or_guidance(path)
        || git::is_cli_config(path)
        || PROTECTED_FOLDERS.iter().any(|folder| lowered.is_under(folder) || lowered.as_str() == *folder)
        || [".github", SETTINGS_PATH].contains(&lowered.as_str())
}
