//! Writes a version of the repository into a folder for another program, and reads back what that program changed.
//!
//! The folder has no `.git`, so nothing in it leads to the mirror or to the user's own checkout.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::sync::Arc;

use git2::{ObjectType, Oid};
use ignore::gitignore::Gitignore;

use super::checkout::Contents;
use super::draft::{Edit, MAX_EDITED_BYTES, MAX_EDITED_FILES, is_plain};
use super::limits::{self, Limit, MAX_FILE_BYTES, MAX_TREE_ENTRIES};
use super::scratch::Folder;
use super::tree::Place;
use super::{Error, Workspace, blocking};
use crate::domain::{FileMode, RepoPath};

/// Where Tribunal puts files of its own for a model. It is never read back.
const NOTES: &str = ".tribunal-run";
/// What coding CLIs load by themselves, wherever it lies. Their flags turn nearly all of it off, and this the rest.
const STEERING_NAMES: [&str; 5] = [".agents", ".claude", ".codex", ".mcp.json", ".pi"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Gets nothing that it would obey, and each symlink as a file that holds its target.
    Model,
    /// Tests need the files as they are.
    Commands,
}

pub struct Export {
    folder: Folder,
    /// The files that were written, so that only their absence counts as a deletion.
    written: BTreeSet<RepoPath>,
}

impl Export {
    pub async fn of(workspace: &Workspace, folder: Folder, audience: Audience) -> Result<Self, Error> {
        let contents = workspace.contents.clone();
        blocking(move || Ok(Self { written: write(&contents, folder.path(), audience)?, folder })).await
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Adds a file of Tribunal's own, at a `path` below `.tribunal-run`.
    pub fn note(&self, path: &str, text: &str) -> Result<(), Error> {
        let file = self.path().join(path);
        fs::create_dir_all(self.path().join(NOTES))
            .and_then(|()| fs::write(&file, text))
            .map_err(Error::io(&file))
    }

    /// How the folder differs from `original`, which it was made of for a model. New files that git would ignore
    /// are passed over, and so are new links.
    pub(super) async fn edits(self: Arc<Self>, original: Arc<Contents>) -> Result<Vec<Edit>, Error> {
        blocking(move || {
            let mut walk = Walk {
                original: &original,
                export: &self,
                rules: Vec::new(),
                seen: BTreeSet::new(),
                edits: Vec::new(),
                bytes: 0,
            };
            walk.folder("")?;
            let gone =
                self.written.difference(&walk.seen).map(|path| Edit { path: path.clone(), file: None });
            Ok(gone.chain(walk.edits).collect())
        })
        .await
    }
}

/// Whether a coding CLI would take orders from the file.
pub fn is_kept_from_models(path: &RepoPath) -> bool {
    let name = path.file_name().to_ascii_uppercase();
    path.as_str().split('/').any(|part| STEERING_NAMES.iter().any(|it| it.eq_ignore_ascii_case(part)))
        || (name.starts_with("AGENTS") || name.starts_with("CLAUDE")) && name.ends_with(".MD")
        || path.as_str().split('/').next() == Some(NOTES)
}

fn write(contents: &Contents, root: &Path, audience: Audience) -> Result<BTreeSet<RepoPath>, Error> {
    let (objects, mut written, mut links) = (contents.objects()?, BTreeSet::new(), Vec::new());
    for (path, entry) in &contents.files.0 {
        let is_withheld = audience == Audience::Model && is_kept_from_models(path);
        if is_withheld || !is_plain(path) || entry.mode == FileMode::Submodule {
            continue;
        }
        let bytes = match (objects.read(path, entry)?.whole(), &entry.place, &objects.0) {
            (Some(bytes), ..) => bytes,
            _ if audience == Audience::Model => continue,
            (None, Place::Disk(file), _) => fs::read(file).map_err(Error::io(file))?.into(),
            (None, _, repo) => repo
                .as_ref()
                .ok_or_else(|| Error::ObjectMissing(path.clone()))?
                .find_blob(entry.id)?
                .content()
                .into(),
        };
        let file = root.join(path.as_str());
        let create = || {
            fs::create_dir_all(root.join(path.folder()))?;
            if entry.mode == FileMode::Symlink && audience == Audience::Commands {
                return Ok(false);
            }
            let mode = if entry.mode == FileMode::Executable { 0o755 } else { 0o644 };
            OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(mode)
                .open(&file)?
                .write_all(&bytes)
                .map(|()| true)
        };
        match create() {
            Ok(true) => _ = written.insert(path.clone()),
            Ok(false) => links.push((bytes, file)),
            Err(error) if is_bad_name(&error) => {}
            Err(error) => return Err(Error::io(&file)(error)),
        }
    }
    // Last, so that nothing is ever written through one.
    for (target, file) in links {
        match symlink(OsStr::from_bytes(&target), &file) {
            Err(error) if !is_bad_name(&error) => return Err(Error::io(&file)(error)),
            _ => {}
        }
    }
    Ok(written)
}

/// A commit may hold names that this file system refuses, or cannot tell apart.
fn is_bad_name(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, NotADirectory, NotFound};
    matches!(error.kind(), AlreadyExists | InvalidFilename | InvalidInput | NotADirectory | NotFound)
}

/// Follows no link and opens nothing but regular files, since the program may have left anything behind.
struct Walk<'a> {
    original: &'a Contents,
    export: &'a Export,
    /// The `.gitignore` files above the folder at hand, outermost first.
    rules: Vec<Gitignore>,
    seen: BTreeSet<RepoPath>,
    edits: Vec<Edit>,
    bytes: usize,
}

impl Walk<'_> {
    fn folder(&mut self, prefix: &str) -> Result<(), Error> {
        let folder = self.export.path().join(prefix);
        let rules = folder.join(".gitignore");
        let has_rules = fs::symlink_metadata(&rules).is_ok_and(|file| file.is_file() && file.len() < 1 << 20);
        self.rules.push(if has_rules { Gitignore::new(rules).0 } else { Gitignore::empty() });
        for entry in fs::read_dir(&folder).map_err(Error::io(&folder))? {
            let (entry, file) =
                entry.and_then(|it| Ok((it.metadata()?, it.path()))).map_err(Error::io(&folder))?;
            let name = file.file_name().unwrap_or_default().to_owned().into_vec();
            let Ok(name) = String::from_utf8(name) else { continue };
            let path = RepoPath::new(format!("{prefix}{name}"));
            let inside = RepoPath::new(format!("{path}/", path = path.as_str()));
            let is_tracked = self.export.written.contains(&path)
                || self
                    .export
                    .written
                    .range(&inside..)
                    .next()
                    .is_some_and(|first| first.is_under(path.as_str()));
            let mut rulings =
                self.rules.iter().rev().map(|rules| rules.matched_path_or_any_parents(&file, entry.is_dir()));
            let is_ignored = rulings.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore());
            if !is_tracked && (is_ignored || is_kept_from_models(&path) || !is_plain(&path)) {
                continue;
            }
            limits::check(self.seen.len() <= MAX_TREE_ENTRIES, Limit::Tree)?;
            if entry.is_dir() {
                self.folder(inside.as_str())?;
            } else if entry.is_file() {
                limits::check(entry.len() <= MAX_FILE_BYTES, Limit::Fix)?;
                self.file(path, &file, entry.permissions().mode() & 0o100 != 0)?;
            }
        }
        self.rules.pop();
        Ok(())
    }

    fn file(&mut self, path: RepoPath, file: &Path, is_executable: bool) -> Result<(), Error> {
        let (bytes, before) = (fs::read(file).map_err(Error::io(file))?, self.original.files.0.get(&path));
        let mode = match before {
            Some(link) if link.mode == FileMode::Symlink => FileMode::Symlink,
            _ if is_executable => FileMode::Executable,
            _ => FileMode::Regular,
        };
        self.seen.insert(path.clone());
        if before.map(|it| (it.mode, it.id)) != Some((mode, Oid::hash_object(ObjectType::Blob, &bytes)?)) {
            self.bytes += bytes.len();
            self.edits.push(Edit { path, file: Some((mode, bytes)) });
        }
        limits::check(self.edits.len() <= MAX_EDITED_FILES && self.bytes <= MAX_EDITED_BYTES, Limit::Fix)
    }
}
