//! What agents may read: the tracked files after the change or before it, and nothing else.
//!
//! A path is only ever a key into that list of files, so no spelling of one can reach outside.

use std::sync::{Arc, OnceLock};

use super::contents::Contents;
use super::search::{Matches, Search};
use super::search_cache::SearchCache;
use super::tree::{Entry, Tree};
use super::worktree::Worktree;
use super::{Error, ReadError, blocking};
use crate::change::encoding;
use crate::domain::text::shorten;
use crate::domain::{FileMode, RepoPath};

/// One version of the files. Clones share their cached list of files and their searches.
#[derive(Clone, Default)]
pub struct Workspace {
    pub(super) contents: Arc<Contents>,
    /// The change under review. It differs from `contents` in a draft.
    change: Arc<Contents>,
    pub(super) worktree: Worktree,
    files: Arc<OnceLock<Arc<[RepoPath]>>>,
    searches: Arc<SearchCache>,
}

impl Workspace {
    pub(super) fn new(contents: Arc<Contents>) -> Self {
        Self { change: contents.clone(), contents, ..Self::default() }
    }

    /// Files that are in no repository, such as a library's.
    pub fn of_files(files: Vec<(RepoPath, Vec<u8>)>) -> Result<Self, Error> {
        let entry = |(path, bytes)| Ok((path, Entry::in_memory(FileMode::Regular, bytes)?));
        let files = Tree(files.into_iter().map(entry).collect::<Result<_, Error>>()?);
        Ok(Self::new(Contents { files, ..Contents::default() }.into()))
    }

    /// These files with edits on top. Nothing cached carries over.
    pub(super) fn edited(&self, contents: Arc<Contents>) -> Self {
        Self { contents, files: Arc::default(), searches: Arc::default(), ..self.clone() }
    }

    /// Sorted.
    pub async fn files(&self) -> Result<Arc<[RepoPath]>, ReadError> {
        let Self { contents, files: cached, .. } = self.clone();
        let list = move || {
            let patched = contents.patch_only.iter().filter_map(|file| Some(&file.patch.new.as_ref()?.path));
            let mut files: Vec<_> = contents.files.0.keys().chain(patched).cloned().collect();
            files.sort();
            files.into()
        };
        Ok(blocking(move || Ok(cached.get_or_init(list).clone())).await?)
    }

    /// A file's text, decoded as in the diff. A symlink or submodule reads as a note of where it points.
    pub async fn read(&self, path: &str) -> Result<String, ReadError> {
        let (path, entry) = find(&self.contents, path)?;
        self.text(path, entry).await
    }

    /// The text that the file of this name had before the change.
    pub async fn read_before(&self, asked: &str) -> Result<String, ReadError> {
        let path = normalize(asked)?;
        let change = &self.change;
        if let Some(delta) = change.deltas.iter().find(|delta| is_named(&delta.path, &path)) {
            let entry = delta.old.clone().ok_or(ReadError::NotFoundBefore(path))?;
            return self.text(delta.path.clone(), entry).await;
        }
        let mut patched = change.patch_only.iter().filter_map(|file| file.patch.old.as_ref());
        if change.git_dir.is_none() || patched.any(|old| old.path == path) {
            return Err(ReadError::OnlyPatch(shown(asked)));
        }
        match find(change, asked) {
            Ok((path, entry)) => self.text(path, entry).await,
            Err(ReadError::NotFound(path)) => Err(ReadError::NotFoundBefore(path)),
            Err(error) => Err(error),
        }
    }

    /// The matching lines of all text files, in the order of their paths. Identical searches are run once.
    pub async fn search(&self, search: Search) -> Result<Matches, ReadError> {
        search.check_limits()?;
        let Self { contents, worktree, .. } = self.clone();
        self.searches.get_or_run(search, move |search, cancel| search.run(&contents, &worktree, cancel)).await
    }

    async fn text(&self, path: RepoPath, entry: Entry) -> Result<String, ReadError> {
        let contents = self.contents.clone();
        let reading = move || {
            let bytes = contents.objects()?.read(&path, &entry)?;
            if bytes.is_binary(&path, entry.mode) {
                return Err(ReadError::Binary(path));
            }
            let bytes = bytes.whole().ok_or(ReadError::TooLarge(path))?;
            let text = encoding::decode(&bytes);
            Ok(match entry.mode {
                FileMode::Symlink => format!("(a symbolic link to {text})\n"),
                FileMode::Submodule => format!("(a submodule, whose files are not here)\n{text}"),
                FileMode::Regular | FileMode::Executable => text.into_owned(),
            })
        };
        tokio::task::spawn_blocking(reading).await.map_err(Error::from)?
    }
}

fn find(contents: &Contents, asked: &str) -> Result<(RepoPath, Entry), ReadError> {
    let path = normalize(asked)?;
    let files = &contents.files;
    let mut found = files.0.get_key_value(&path);
    if found.is_none() && asked.contains('\\') {
        found = files.0.iter().find(|(name, _)| is_named(name, &path));
    }
    match found {
        Some((path, entry)) => Ok((path.clone(), entry.clone())),
        None if contents.patch_only.iter().any(|file| file.patch.path == path) => {
            Err(ReadError::OnlyPatch(shown(asked)))
        }
        None if files.has_folder(path.as_str()) => Err(ReadError::Folder(shown(asked))),
        None => Err(ReadError::NotFound(shown(asked))),
    }
}

fn normalize(asked: &str) -> Result<RepoPath, ReadError> {
    let parts: Vec<&str> = asked.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if asked.starts_with('/') || parts.contains(&"..") {
        return Err(ReadError::Outside(shown(asked)));
    }
    Ok(RepoPath::new(parts.join("/")))
}

/// Models are shown names with their control characters escaped, and may ask for them so.
fn is_named(name: &RepoPath, asked: &RepoPath) -> bool {
    name == asked || name.as_str().contains(char::is_control) && name.to_string() == asked.as_str()
}

fn shown(asked: &str) -> RepoPath {
    RepoPath::new(shorten(asked, 300))
}
