//! Partial clones, which lack objects that only git itself can fetch.

use git2::Repository;

use super::Error;
use super::contents::Contents;
use super::tree::Storage;
use crate::domain::FileMode;

pub fn is_partial(repo: &Repository) -> Result<bool, Error> {
    let config = repo.config()?;
    let mut promisors = config.entries(Some(r"^remote\..*\.promisor$"))?;
    Ok(promisors.next().is_some())
}

/// Agents may read any file, so a missing one is reported before anything is paid for.
pub fn require_files(repo: &Repository, contents: &Contents) -> Result<(), Error> {
    if !is_partial(repo)? {
        return Ok(());
    }
    let objects = repo.odb()?;
    let before = contents.deltas.iter().filter_map(|delta| Some((&delta.path, delta.old.as_ref()?)));
    for (path, entry) in before.chain(&contents.files.0) {
        let is_stored = matches!(entry.storage, Storage::Repository) && entry.mode != FileMode::Submodule;
        if is_stored && !objects.exists(entry.id) {
            return Err(Error::ObjectMissing(path.clone()));
        }
    }
    Ok(())
}
