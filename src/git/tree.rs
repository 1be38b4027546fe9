//! A version of a repository as a flat list of files, be it a commit, uncommitted work or a patched copy.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use git2::{ErrorCode, ObjectType, Odb, Oid, Repository};

use super::Error;
use super::limits::{self, Limit, MAX_FILE_BYTES, MAX_OBJECT_BYTES, MAX_PATH_BYTES, MAX_TREE_ENTRIES};
use crate::change::{binary, encoding};
use crate::domain::{FileMode, RepoPath};

#[derive(Clone, Default)]
pub struct Tree(pub BTreeMap<RepoPath, Entry>);

#[derive(Clone)]
pub struct Entry {
    pub mode: FileMode,
    /// The blob's id, or a submodule's commit.
    pub id: Oid,
    pub storage: Storage,
}

#[derive(Clone)]
pub enum Storage {
    Repository,
    Memory(Arc<[u8]>),
    /// Uncommitted work that is too much to keep in memory.
    Disk(PathBuf),
}

/// A path whose entry differs between two trees.
#[derive(Clone)]
pub struct Delta {
    pub path: RepoPath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

#[derive(Clone)]
pub struct Edit {
    pub path: RepoPath,
    /// Absent for a deletion.
    pub file: Option<(FileMode, Vec<u8>)>,
}

/// Whether the path is safe to write: relative, without `.` or `..`, and outside `.git`.
pub fn is_safe_path(path: &RepoPath) -> bool {
    let is_odd = |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
    path.as_str().len() <= MAX_PATH_BYTES
        && !path.as_str().contains('\0')
        && !path.as_str().split('/').any(is_odd)
}

impl Tree {
    pub fn of_commit(repo: &Repository, commit: Oid) -> Result<Self, Error> {
        let mut files = Vec::new();
        let mut folders = vec![(Vec::new(), repo.find_commit(commit)?.tree_id())];
        let mut seen = 0;
        while let Some((folder, id)) = folders.pop() {
            for entry in &repo.find_tree(id)? {
                let mut name = [&folder, entry.name_bytes()].concat();
                seen += 1;
                limits::check(seen <= MAX_TREE_ENTRIES && name.len() <= MAX_PATH_BYTES, Limit::Tree)?;
                if entry.kind() == Some(ObjectType::Tree) {
                    name.push(b'/');
                    folders.push((name, entry.id()));
                } else {
                    files.push((encoding::path(&name), Entry::stored(entry.filemode() as u32, entry.id())));
                }
            }
        }
        Ok(Self(files.into_iter().collect()))
    }

    /// Whether any file lies below `folder`.
    pub fn has_folder(&self, folder: &str) -> bool {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.0.range(RepoPath::new(prefix)..).next().is_some_and(|(first, _)| first.is_under(folder))
    }

    pub fn changes_to(&self, new: &Self) -> Vec<Delta> {
        let added = new.0.keys().filter(|path| !self.0.contains_key(path));
        (self.0.keys().chain(added))
            .map(|path| (path, self.0.get(path), new.0.get(path)))
            .filter(|(_, old, new)| old.map(Entry::identity) != new.map(Entry::identity))
            .map(|(path, old, new)| Delta { path: path.clone(), old: old.cloned(), new: new.cloned() })
            .collect()
    }
}

impl Entry {
    pub fn stored(mode: u32, id: Oid) -> Self {
        let mode = match mode {
            0o160_000 => FileMode::Submodule,
            0o120_000 => FileMode::Symlink,
            _ if mode & 0o100 != 0 => FileMode::Executable,
            _ => FileMode::Regular,
        };
        Self { mode, id, storage: Storage::Repository }
    }

    /// Equal for two entries that git would store alike.
    pub fn identity(&self) -> (FileMode, Oid) {
        (self.mode, self.id)
    }

    pub fn in_memory(mode: FileMode, bytes: Vec<u8>) -> Result<Self, Error> {
        let id = Oid::hash_object(ObjectType::Blob, &bytes)?;
        Ok(Self { mode, id, storage: Storage::Memory(bytes.into()) })
    }
}

/// What was read of a file.
pub enum Bytes {
    Whole(Arc<[u8]>),
    /// The start of a file above the limit, which is enough to tell whether it is binary.
    Start(Vec<u8>),
}

impl Bytes {
    pub fn of_file(path: &Path) -> Result<Self, Error> {
        let read = || {
            let file = File::open(path)?;
            let whole = file.metadata()?.len() <= MAX_FILE_BYTES;
            let mut bytes = Vec::new();
            file.take(if whole { MAX_FILE_BYTES } else { binary::SAMPLE_BYTES as u64 })
                .read_to_end(&mut bytes)?;
            Ok(if whole { Self::Whole(bytes.into()) } else { Self::Start(bytes) })
        };
        read().map_err(Error::io(path))
    }

    fn of_slice(bytes: &[u8]) -> Self {
        match bytes.get(..binary::SAMPLE_BYTES) {
            Some(start) if bytes.len() as u64 > MAX_FILE_BYTES => Self::Start(start.to_vec()),
            _ => Self::Whole(bytes.into()),
        }
    }

    pub fn is_binary(&self, path: &RepoPath, mode: FileMode) -> bool {
        match self {
            Self::Whole(bytes) => binary::is_binary(path, mode, bytes),
            Self::Start(bytes) => binary::is_binary(path, mode, bytes),
        }
    }

    pub fn whole(self) -> Option<Arc<[u8]>> {
        match self {
            Self::Whole(bytes) => Some(bytes),
            Self::Start(_) => None,
        }
    }
}

/// No setting or attribute applies here, and uncommitted work can be stored without touching the user's repository.
pub fn in_memory_repository() -> Result<Repository, Error> {
    let odb = Odb::new()?;
    odb.add_new_mempack_backend(1)?;
    Ok(Repository::from_odb(odb)?)
}

/// Reads entries. There is no repository when a patch is reviewed on its own.
pub struct Objects(pub Option<Repository>);

impl Objects {
    pub fn open(git_dir: Option<&Path>) -> Result<Self, Error> {
        // Git hashes an object when it stores it, and zlib's checksum catches later damage. Hashing it again on
        // every read would take a large part of a search's time.
        static SKIP_HASHING: Once = Once::new();
        SKIP_HASHING.call_once(|| git2::opts::strict_hash_verification(false));
        Ok(Self(git_dir.map(super::shallow::open).transpose()?))
    }

    /// A symlink reads as its target and a submodule as the line that git shows for it. Neither is followed.
    pub fn read(&self, path: &RepoPath, entry: &Entry) -> Result<Bytes, Error> {
        let repo = match (&entry.storage, &self.0) {
            (Storage::Memory(bytes), _) => return Ok(Bytes::of_slice(bytes)),
            (Storage::Disk(file), _) => return Bytes::of_file(file),
            _ if entry.mode == FileMode::Submodule => {
                return Ok(Bytes::of_slice(format!("Subproject commit {}\n", entry.id).as_bytes()));
            }
            (Storage::Repository, repo) => repo.as_ref().ok_or_else(|| Error::ObjectMissing(path.clone()))?,
        };
        let odb = repo.odb()?;
        let (size, _) = odb.read_header(entry.id).map_err(|error| match error.code() {
            ErrorCode::NotFound => Error::ObjectMissing(path.clone()),
            _ => error.into(),
        })?;
        if size as u64 > MAX_OBJECT_BYTES {
            return Ok(Bytes::Start(Vec::new()));
        }
        Ok(Bytes::of_slice(odb.read(entry.id)?.data()))
    }
}
