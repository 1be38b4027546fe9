//! A fix in progress: a checkout's files with the fixer's edits on top, held in memory.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use git2::build::TreeUpdateBuilder;
use git2::{DiffFormat, DiffOptions};

use super::contents::Contents;
use super::diff::{self, Diff};
use super::limits::{self, Limit, MAX_EDITED_BYTES, MAX_EDITED_FILES};
use super::tree::{Delta, Edit, Entry, Objects, Storage, in_memory_repository, is_safe_path};
use super::{Checkout, Error, Export, Workspace, blocking};
use crate::domain::{FileMode, RepoPath};

/// Clones share their edits.
#[derive(Clone)]
pub struct Draft {
    original: Workspace,
    /// The `deltas` of its contents are the edits.
    current: Arc<Mutex<Workspace>>,
}

impl Checkout {
    pub fn draft(&self) -> Draft {
        let original = self.workspace();
        let current = original.edited(copy_files(&original.contents).into());
        Draft { original, current: Arc::new(Mutex::new(current)) }
    }
}

impl Draft {
    fn current(&self) -> MutexGuard<'_, Workspace> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn contents(&self) -> Arc<Contents> {
        self.current().contents.clone()
    }

    /// The files as they are now. Later edits do not show in it.
    pub fn workspace(&self) -> Workspace {
        self.current().clone()
    }

    pub fn edited_paths(&self) -> Vec<RepoPath> {
        self.contents().deltas.iter().map(|delta| delta.path.clone()).collect()
    }

    /// One for each edited file.
    pub async fn edits(&self) -> Result<Vec<Edit>, Error> {
        let mut edits = Vec::new();
        for path in self.edited_paths() {
            let file = self.read(&path).await?.map(|(mode, bytes)| (mode, bytes.to_vec()));
            edits.push(Edit { path, file });
        }
        // A new file may take the place of a deleted folder.
        edits.sort_by_key(|edit| edit.file.is_some());
        Ok(edits)
    }

    /// A separate draft that starts with the same edits.
    pub fn copy(&self) -> Self {
        Self { original: self.original.clone(), current: Arc::new(Mutex::new(self.workspace())) }
    }

    /// A file's mode and its raw bytes.
    pub async fn read(&self, path: &RepoPath) -> Result<Option<(FileMode, Arc<[u8]>)>, Error> {
        let contents = self.contents();
        let path = path.clone();
        blocking(move || {
            let Some(entry) = contents.files.0.get(&path) else { return Ok(None) };
            Ok(Some((entry.mode, whole(&contents.objects()?, &path, entry)?)))
        })
        .await
    }

    pub fn apply(&self, edit: Edit) -> Result<(), Error> {
        let mut current = self.current();
        // The list of files is copied only if a workspace still uses it.
        let mut contents = Arc::try_unwrap(std::mem::take(&mut current.contents))
            .unwrap_or_else(|shared| Contents { deltas: shared.deltas.clone(), ..copy_files(&shared) });
        let result = apply_edit(&self.original.contents, &mut contents, edit);
        *current = self.original.edited(contents.into());
        result
    }

    /// Replaces the edits by those that a program made in `export`. Each edited file passes through `clean`.
    /// All of the edits take effect, or none.
    pub async fn import_edits(
        &self,
        export: Arc<Export>,
        clean: impl Fn(Vec<u8>) -> Vec<u8>,
    ) -> Result<(), Error> {
        let original = &self.original.contents;
        let edits = export.edits(original.clone()).await?;
        let mut contents = copy_files(original);
        for Edit { path, file } in edits {
            let file = file.map(|(mode, bytes)| (mode, clean(bytes)));
            apply_edit(original, &mut contents, Edit { path, file })?;
        }
        *self.current() = self.original.edited(contents.into());
        Ok(())
    }

    /// The edits alone.
    pub async fn diff(&self) -> Result<Diff, Error> {
        let contents = self.contents();
        blocking(move || diff::compute(&contents, &[], &[])).await
    }

    /// The edits, for `git apply`. If any line of them is not UTF-8, all are in git's binary form.
    pub async fn patch(&self) -> Result<String, Error> {
        let contents = self.contents();
        blocking(move || {
            let repo = in_memory_repository()?;
            let objects = contents.objects()?;
            let empty = repo.find_tree(repo.treebuilder(None)?.write()?)?;
            let side = |pick: fn(&Delta) -> &Option<Entry>| {
                let mut tree = TreeUpdateBuilder::new();
                for delta in &contents.deltas {
                    let Some(entry) = pick(delta) else { continue };
                    let id = match entry.mode {
                        FileMode::Submodule => entry.id,
                        _ => repo.blob(&whole(&objects, &delta.path, entry)?)?,
                    };
                    tree.upsert(delta.path.as_str(), id, git_mode(entry.mode));
                }
                Ok::<_, Error>(repo.find_tree(tree.create_updated(&repo, &empty)?)?)
            };
            let (old, new) = (side(|delta| &delta.old)?, side(|delta| &delta.new)?);
            let print = |as_binary| {
                let mut options = DiffOptions::new();
                let mut bytes = Vec::new();
                options.show_binary(true).force_binary(as_binary).id_abbrev(40);
                let diff = repo.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?;
                diff.print(DiffFormat::Patch, |_, _, line| {
                    bytes.extend(matches!(line.origin(), ' ' | '+' | '-').then_some(line.origin() as u8));
                    bytes.extend(line.content());
                    true
                })?;
                Ok::<_, Error>(bytes)
            };
            match String::from_utf8(print(false)?) {
                Ok(patch) if !patch.contains('\0') => Ok(patch),
                _ => Ok(String::from_utf8_lossy(&print(true)?).into_owned()),
            }
        })
        .await
    }
}

fn copy_files(contents: &Contents) -> Contents {
    let Contents { git_dir, trusted, files, .. } = contents;
    Contents { git_dir: git_dir.clone(), trusted: *trusted, files: files.clone(), ..Contents::default() }
}

/// Leaves `draft` as it was if the edit is refused.
fn apply_edit(original: &Contents, draft: &mut Contents, Edit { path, file }: Edit) -> Result<(), Error> {
    let new = file.map(|(mode, bytes)| Entry::in_memory(mode, bytes)).transpose()?;
    if new.is_some() {
        let folders = path.as_str().match_indices('/').filter_map(|(at, _)| path.as_str().get(..at));
        let collides = folders.map(RepoPath::new).any(|folder| draft.files.0.contains_key(&folder))
            || draft.files.has_folder(path.as_str());
        if !is_safe_path(&path) || collides {
            return Err(Error::BadPath(path));
        }
    }

    let old = original.files.0.get(&path);
    let mut deltas: Vec<_> = draft.deltas.iter().filter(|delta| delta.path != path).cloned().collect();
    if old.map(Entry::identity) != new.as_ref().map(Entry::identity) {
        let index = deltas.partition_point(|delta| delta.path < path);
        deltas.insert(index, Delta { path: path.clone(), old: old.cloned(), new: new.clone() });
    }
    let size = |delta: &Delta| match delta.new.as_ref().map(|entry| &entry.storage) {
        Some(Storage::Memory(bytes)) => bytes.len(),
        _ => 0,
    };
    let bytes: usize = deltas.iter().map(size).sum();
    limits::check(deltas.len() <= MAX_EDITED_FILES && bytes <= MAX_EDITED_BYTES, Limit::Fix)?;

    draft.deltas = deltas;
    match new {
        Some(entry) => draft.files.0.insert(path, entry),
        None => draft.files.0.remove(&path),
    };
    Ok(())
}

fn whole(objects: &Objects, path: &RepoPath, entry: &Entry) -> Result<Arc<[u8]>, Error> {
    objects.read(path, entry)?.whole().ok_or_else(|| Error::TooLarge { limit: Limit::File(path.clone()) })
}

fn git_mode(mode: FileMode) -> git2::FileMode {
    match mode {
        FileMode::Regular => git2::FileMode::Blob,
        FileMode::Executable => git2::FileMode::BlobExecutable,
        FileMode::Symlink => git2::FileMode::Link,
        FileMode::Submodule => git2::FileMode::Commit,
    }
}
