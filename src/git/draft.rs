//! A fix in the making: a checkout's files with an implementer's edits on top, held in memory.

use std::sync::{Arc, Mutex, PoisonError};

use git2::build::TreeUpdateBuilder;
use git2::{DiffFormat, DiffOptions, Odb, Repository};

use super::checkout::Contents;
use super::diff::{self, Diff};
use super::limits::{self, Limit, MAX_PATH_BYTES};
use super::tree::{Delta, Entry, Objects, Place};
use super::{Checkout, Error, Export, Workspace, blocking};
use crate::domain::{FileMode, RepoPath};

pub const MAX_EDITED_FILES: usize = 500;
pub const MAX_EDITED_BYTES: usize = 32 << 20;

/// Clones share their edits.
#[derive(Clone)]
pub struct Draft {
    original: Arc<Contents>,
    /// Its `deltas` are the edits.
    current: Arc<Mutex<Arc<Contents>>>,
}

pub struct Edit {
    pub path: RepoPath,
    /// Absent for a deletion.
    pub file: Option<(FileMode, Vec<u8>)>,
}

impl Checkout {
    pub fn draft(&self) -> Draft {
        let original = self.contents();
        Draft { current: Arc::new(Mutex::new(Arc::new(Draft::unedited(&original)))), original }
    }
}

/// Whether git and a file system both take the path for what it says.
pub fn is_plain(path: &RepoPath) -> bool {
    let is_odd = |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
    path.as_str().len() <= MAX_PATH_BYTES
        && !path.as_str().contains('\0')
        && !path.as_str().split('/').any(is_odd)
}

impl Draft {
    fn unedited(original: &Contents) -> Contents {
        let (git_dir, files) = (original.git_dir.clone(), original.files.clone());
        Contents { git_dir, trusted: original.trusted, files, ..Contents::default() }
    }

    fn contents(&self) -> Arc<Contents> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The files as they are now.
    pub fn workspace(&self) -> Workspace {
        Workspace::new(self.contents(), None)
    }

    pub fn edited_paths(&self) -> Vec<RepoPath> {
        self.contents().deltas.iter().map(|delta| delta.path.clone()).collect()
    }

    /// A file's mode and its very bytes.
    pub async fn read(&self, path: &RepoPath) -> Result<Option<(FileMode, Arc<[u8]>)>, Error> {
        let (contents, path) = (self.contents(), path.clone());
        blocking(move || {
            let Some(entry) = contents.files.0.get(&path) else { return Ok(None) };
            Ok(Some((entry.mode, whole(&contents.objects()?, &path, entry)?)))
        })
        .await
    }

    pub fn apply(&self, edit: Edit) -> Result<(), Error> {
        self.edit(Self::unedited(&self.contents()), [edit])
    }

    /// Makes the draft what a program has made of its export. `clean` is given the bytes of each edited file.
    pub async fn adopt(&self, export: Arc<Export>, clean: impl Fn(Vec<u8>) -> Vec<u8>) -> Result<(), Error> {
        let edits = export.edits(self.original.clone()).await?.into_iter();
        let edits = edits
            .map(|Edit { path, file }| Edit { path, file: file.map(|(mode, bytes)| (mode, clean(bytes))) });
        self.edit(Self::unedited(&self.original), edits)
    }

    /// All of the edits take effect, or none.
    fn edit(&self, mut next: Contents, edits: impl IntoIterator<Item = Edit>) -> Result<(), Error> {
        let files = &mut next.files.0;
        for Edit { path, file } in edits {
            let Some((mode, bytes)) = file else {
                files.remove(&path);
                continue;
            };
            let folders = path.as_str().match_indices('/').filter_map(|(at, _)| path.as_str().get(..at));
            let is_in_the_way = folders.map(RepoPath::new).any(|folder| files.contains_key(&folder))
                || files.keys().any(|file| file.is_under(path.as_str()));
            if !is_plain(&path) || is_in_the_way {
                return Err(Error::BadPath(path));
            }
            files.insert(path, Entry::in_memory(mode, bytes)?);
        }
        next.deltas = self.original.files.changes_to(&next.files);
        let size = |delta: &Delta| match delta.new.as_ref().map(|entry| &entry.place) {
            Some(Place::Memory(bytes)) => bytes.len(),
            _ => 0,
        };
        let bytes: usize = next.deltas.iter().map(size).sum();
        limits::check(next.deltas.len() <= MAX_EDITED_FILES && bytes <= MAX_EDITED_BYTES, Limit::Fix)?;
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = next.into();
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
            let odb = Odb::new()?;
            odb.add_new_mempack_backend(1)?;
            let (repo, objects) = (Repository::from_odb(odb)?, contents.objects()?);
            let empty = repo.find_tree(repo.treebuilder(None)?.write()?)?;
            let side = |pick: fn(&Delta) -> &Option<Entry>| {
                let mut tree = TreeUpdateBuilder::new();
                for (path, entry) in
                    contents.deltas.iter().filter_map(|it| Some((&it.path, pick(it).as_ref()?)))
                {
                    let id = match entry.mode {
                        FileMode::Submodule => entry.id,
                        _ => repo.blob(&whole(&objects, path, entry)?)?,
                    };
                    tree.upsert(path.as_str(), id, git_mode(entry.mode));
                }
                Ok::<_, Error>(repo.find_tree(tree.create_updated(&repo, &empty)?)?)
            };
            let (old, new) = (side(|delta| &delta.old)?, side(|delta| &delta.new)?);
            let print = |as_binary| {
                let (mut options, mut bytes) = (DiffOptions::new(), Vec::new());
                options.show_binary(true).force_binary(as_binary).id_abbrev(40);
                repo.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?.print(
                    DiffFormat::Patch,
                    |_, _, line| {
                        bytes.extend(matches!(line.origin(), ' ' | '+' | '-').then_some(line.origin() as u8));
                        bytes.extend(line.content());
                        true
                    },
                )?;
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
