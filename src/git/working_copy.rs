//! Uncommitted work as it would be committed: the index, overlaid with changed and untracked files.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use git2::{AttrCheckFlags, AttrValue, DiffOptions, IndexEntryExtendedFlag, ObjectType, Oid, Repository};

use super::Error;
use super::limits::{MAX_CHANGE_BYTES, MAX_FILE_BYTES};
use super::tree::{Entry, Storage, Tree};
use crate::change::encoding;
use crate::domain::FileMode;

pub fn snapshot(repo: &Repository) -> Result<Tree, Error> {
    let root = repo.workdir().ok_or(Error::Bare)?;
    let index = repo.index().map_err(|error| match error.message().contains("'sdir'") {
        true => Error::Unsupported {
            feature: "sparse index",
            advice: "run `git sparse-checkout reapply --no-sparse-index`",
        },
        false => Error::Index(error),
    })?;
    let mut tree = Tree::default();
    let mut left_out = HashSet::new();
    for staged in index.iter() {
        let mut entry = Entry::stored(staged.mode, staged.id);
        if entry.mode == FileMode::Submodule {
            entry.id = checked_out(&root.join(OsStr::from_bytes(&staged.path))).unwrap_or(entry.id);
        }
        // A sparse checkout has not deleted the files that it leaves out.
        if entry.mode == FileMode::Submodule
            || IndexEntryExtendedFlag::from_bits_truncate(staged.flags_extended).is_skip_worktree()
        {
            left_out.insert(staged.path.clone());
        }
        tree.0.insert(encoding::path(&staged.path), entry);
    }

    let mut options = DiffOptions::new();
    options
        .include_untracked(true)
        .recurse_untracked_dirs(true)
        .include_typechange(true)
        .ignore_submodules(true);
    let mut reader = Reader::new(repo, root)?;
    for delta in repo.diff_index_to_workdir(Some(&index), Some(&mut options))?.deltas() {
        let Some(name) = delta.new_file().path_bytes().filter(|name| !left_out.contains(*name)) else {
            continue;
        };
        let path = encoding::path(name);
        let staged = tree.0.remove(&path);
        if delta.status() != git2::Delta::Deleted
            && let Some(entry) = reader.entry(Path::new(OsStr::from_bytes(name)), staged.as_ref())?
        {
            tree.0.insert(path, entry);
        }
    }
    Ok(tree)
}

fn checked_out(submodule: &Path) -> Option<Oid> {
    Repository::open(submodule).ok()?.refname_to_id("HEAD").ok()
}

struct Reader<'a> {
    repo: &'a Repository,
    root: &'a Path,
    autocrlf: bool,
    trusts_modes: bool,
    /// How many more bytes may be kept in memory, where edits during the review cannot reach it.
    memory_left: u64,
}

impl<'a> Reader<'a> {
    fn new(repo: &'a Repository, root: &'a Path) -> Result<Self, Error> {
        let config = repo.config()?;
        let autocrlf = config.get_bool("core.autocrlf").unwrap_or(false)
            || config.get_string("core.autocrlf").is_ok_and(|value| value == "input");
        let trusts_modes = config.get_bool("core.fileMode").unwrap_or(true);
        Ok(Self { repo, root, autocrlf, trusts_modes, memory_left: MAX_CHANGE_BYTES })
    }

    /// Nothing for what git would not store, such as a socket or another repository's folder.
    fn entry(&mut self, name: &Path, staged: Option<&Entry>) -> Result<Option<Entry>, Error> {
        let file = self.root.join(name);
        // A file in conflict is listed even where a link has replaced its folder.
        let mut folders = name.ancestors().skip(1);
        if folders.any(|folder| folder.file_name().is_some() && self.root.join(folder).is_symlink()) {
            return Ok(None);
        }
        let metadata = match fs::symlink_metadata(&file) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            metadata => metadata.map_err(Error::io(&file))?,
        };
        if metadata.is_symlink() {
            let target = fs::read_link(&file).map_err(Error::io(&file))?;
            return Entry::in_memory(FileMode::Symlink, target.into_os_string().into_vec()).map(Some);
        }
        if !metadata.is_file() {
            return Ok(None);
        }
        let mode = match staged {
            Some(staged) if !self.trusts_modes => staged.mode,
            _ if self.trusts_modes && metadata.permissions().mode() & 0o100 != 0 => FileMode::Executable,
            _ => FileMode::Regular,
        };
        if metadata.len() > self.memory_left.min(MAX_FILE_BYTES) {
            let id = Oid::hash_file(ObjectType::Blob, &file)?;
            return Ok(Some(Entry { mode, id, storage: Storage::Disk(file) }));
        }
        self.memory_left -= metadata.len();
        let mut bytes = fs::read(&file).map_err(Error::io(&file))?;
        if bytes.contains(&b'\r') && self.is_stored_with_lf(name, &bytes, staged)? {
            let lines = encoding::lines(&bytes);
            bytes = lines
                .flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |text| [text, b"\n"]))
                .flatten()
                .copied()
                .collect();
        }
        Entry::in_memory(mode, bytes).map(Some)
    }

    /// Whether `git add` would turn this file's CRLF into LF.
    fn is_stored_with_lf(&self, name: &Path, bytes: &[u8], staged: Option<&Entry>) -> Result<bool, Error> {
        let attribute =
            |key| self.repo.get_attr(name, key, AttrCheckFlags::default()).map(AttrValue::from_string);
        let by_guess = || {
            let stored = staged.and_then(|staged| self.repo.find_blob(staged.id).ok());
            !bytes.contains(&0) && !stored.is_some_and(|blob| blob.content().contains(&b'\r'))
        };
        Ok(match (attribute("text")?, attribute("eol")?) {
            (AttrValue::False, _) => false,
            (AttrValue::String("auto"), _) => by_guess(),
            (AttrValue::True, _) | (_, AttrValue::String(_)) => true,
            _ => self.autocrlf && by_guess(),
        })
    }
}
