//! Both versions of a changed file, whether or not it is excluded from the diff.

use super::limits::MAX_FILE_BYTES;
use super::tree::{Entry, Objects, Storage};
use super::{Checkout, Error, blocking};
use crate::change::encoding;
use crate::domain::RepoPath;

pub enum FileText {
    Absent,
    Text(String),
    TooLarge,
    /// The change is a patch, and there is no repository with the rest of the file.
    OnlyPatch,
}

impl FileText {
    /// Empty if there is none.
    pub fn text(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }
}

pub struct ChangedPath {
    pub path: RepoPath,
    pub is_added: bool,
    pub is_deleted: bool,
}

impl Checkout {
    pub fn changed_paths(&self, is_wanted: impl Fn(&RepoPath) -> bool) -> Vec<ChangedPath> {
        let contents = self.contents();
        let whole = contents.deltas.iter().map(|it| (&it.path, it.old.is_none(), it.new.is_none()));
        let patched = contents.patch_only.iter().map(|it| (&it.patch.path, false, false));
        let wanted = whole.chain(patched).filter(|(path, ..)| is_wanted(path));
        wanted
            .map(|(path, is_added, is_deleted)| ChangedPath { path: path.clone(), is_added, is_deleted })
            .collect()
    }

    /// The text of `old_path` before the change, and that of `new_path` after it. Both must be changed paths.
    pub async fn versions(&self, old_path: &RepoPath, new_path: &RepoPath) -> Result<[FileText; 2], Error> {
        let (contents, old_path, new_path) = (self.contents(), old_path.clone(), new_path.clone());
        blocking(move || {
            let delta = |path: &RepoPath| contents.deltas.iter().find(|delta| delta.path == *path);
            let Some((old, new)) = delta(&old_path).zip(delta(&new_path)) else {
                return Ok([FileText::OnlyPatch, FileText::OnlyPatch]);
            };
            let objects = contents.objects()?;
            Ok([read(&objects, &old.path, old.old.as_ref())?, read(&objects, &new.path, new.new.as_ref())?])
        })
        .await
    }
}

fn read(objects: &Objects, path: &RepoPath, entry: Option<&Entry>) -> Result<FileText, Error> {
    let Some(entry) = entry else { return Ok(FileText::Absent) };
    // A stored file is decoded where libgit2 has it, which saves a copy of up to 32 MiB.
    if let (Storage::Repository, Some(repo)) = (&entry.storage, &objects.0)
        && repo.odb()?.read_header(entry.id).is_ok_and(|(size, _)| size as u64 <= MAX_FILE_BYTES)
        && let Ok(blob) = repo.find_blob(entry.id)
    {
        return Ok(FileText::Text(encoding::decode(blob.content()).into_owned()));
    }
    let bytes = objects.read(path, entry)?.whole();
    Ok(bytes.map_or(FileText::TooLarge, |bytes| FileText::Text(encoding::decode(&bytes).into_owned())))
}
