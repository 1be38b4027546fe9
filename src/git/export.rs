//! Writes a version of the repository into a folder for another program, and reads back what that program changed.
//!
//! The folder has no `.git`, so nothing in it leads to the mirror or to the user's own checkout.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;
use std::sync::Arc;

use git2::{ObjectType, Oid};
use ignore::gitignore::Gitignore;
use rustix::io::Errno;

use super::contents::Contents;
use super::limits::{self, Limit, MAX_EDITED_BYTES, MAX_EDITED_FILES, MAX_FILE_BYTES, MAX_TREE_ENTRIES};
use super::scratch::Folder;
use super::tree::{Edit, Entry, Storage, is_safe_path};
use super::{Error, Workspace, blocking};
use crate::domain::{FileMode, RepoPath};

/// Where Tribunal puts files of its own for a model. It is never read back.
const RUN_FOLDER: &str = ".tribunal-run";
/// Settings that coding CLIs load from any folder. Their flags disable most of them, and omitting the files the rest.
const CLI_CONFIG_NAMES: [&str; 5] = [".agents", ".claude", ".codex", ".mcp.json", ".pi"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExportFor {
    /// A coding CLI. Its settings and instruction files are omitted, and a symlink becomes a file that holds its
    /// target.
    CodingCli,
    /// Tests need the files as they are.
    Commands,
}

pub struct Export {
    folder: Folder,
    /// The files that were written, so that only their absence counts as a deletion.
    written: BTreeSet<RepoPath>,
    /// The files that a draft had deleted before it was exported.
    deleted: Vec<RepoPath>,
}

impl Export {
    pub async fn of(workspace: &Workspace, folder: Folder, target: ExportFor) -> Result<Self, Error> {
        let contents = workspace.contents.clone();
        let deleted = contents
            .deltas
            .iter()
            .filter(|delta| delta.new.is_none())
            .map(|delta| delta.path.clone())
            .collect();
        blocking(move || Ok(Self { written: write(&contents, folder.path(), target)?, deleted, folder }))
            .await
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Adds a file of Tribunal's own, at a `path` below `.tribunal-run`.
    pub fn add_file(&self, path: &str, text: &str) -> Result<(), Error> {
        let file = self.path().join(path);
        fs::create_dir_all(self.path().join(RUN_FOLDER))
            .and_then(|()| fs::write(&file, text))
            .map_err(Error::io(&file))
    }

    /// How the folder differs from `original`, from which it was exported for a model. New files that git would ignore
    /// are skipped, and so are new links.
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
            let mut edits = walk.edits;
            for path in self.written.difference(&walk.seen) {
                match self.respelled(path, &original, &edits) {
                    Some(index) if is_unchanged(&original, path, &edits[index]) => _ = edits.remove(index),
                    Some(index) => edits[index].path = path.clone(),
                    None => edits.insert(0, Edit { path: path.clone(), file: None }),
                }
            }
            for path in self.deleted.iter().filter(|path| !walk.seen.contains(path)) {
                edits.insert(0, Edit { path: path.clone(), file: None });
            }
            Ok(edits)
        })
        .await
    }

    /// A file system that ignores case merges the folders `a` and `A`, and then lists a file of one as new in the
    /// other. This is the index of that new file.
    fn respelled(&self, path: &RepoPath, original: &Contents, edits: &[Edit]) -> Option<usize> {
        fs::symlink_metadata(self.path().join(path.as_str())).ok().filter(fs::Metadata::is_file)?;
        edits.iter().position(|edit| {
            edit.path.file_name() == path.file_name()
                && fold_case(edit.path.as_str()) == fold_case(path.as_str())
                && !original.files.0.contains_key(&edit.path)
        })
    }
}

fn is_unchanged(original: &Contents, path: &RepoPath, edit: &Edit) -> bool {
    let (Some(before), Some((mode, bytes))) = (original.files.0.get(path), &edit.file) else { return false };
    Oid::hash_object(ObjectType::Blob, bytes).is_ok_and(|id| before.identity() == (*mode, id))
}

/// Whether a coding CLI would load the file as settings or instructions.
pub fn is_cli_config(path: &RepoPath) -> bool {
    // Where a file system ignores case, as on macOS, it does so beyond ASCII.
    let path = RepoPath::new(fold_case(path.as_str()));
    let name = path.file_name();
    path.as_str().split('/').any(|part| CLI_CONFIG_NAMES.contains(&part))
        || (name.starts_with("agents") || name.starts_with("claude")) && name.ends_with(".md")
        || path.as_str().split('/').next() == Some(RUN_FOLDER)
}

fn fold_case(name: &str) -> String {
    name.to_uppercase().to_lowercase()
}

fn write(contents: &Contents, root: &Path, target: ExportFor) -> Result<BTreeSet<RepoPath>, Error> {
    let objects = contents.objects()?;
    let mut written = BTreeSet::new();
    let mut links = Vec::new();
    for (path, entry) in &contents.files.0 {
        let is_withheld = target == ExportFor::CodingCli && is_cli_config(path);
        if is_withheld || !is_safe_path(path) || entry.mode == FileMode::Submodule {
            continue;
        }
        let bytes = match (objects.read(path, entry)?.whole(), &entry.storage, &objects.0) {
            (Some(bytes), ..) => bytes,
            _ if target == ExportFor::CodingCli => continue,
            (None, Storage::Disk(file), _) => fs::read(file).map_err(Error::io(file))?.into(),
            (None, _, Some(repo)) => repo.find_blob(entry.id)?.content().into(),
            (None, _, None) => return Err(Error::ObjectMissing(path.clone())),
        };
        let file = root.join(path.as_str());
        let is_link = entry.mode == FileMode::Symlink && target == ExportFor::Commands;
        let mut created = fs::create_dir_all(root.join(path.folder()));
        if !is_link {
            created = created.and_then(|()| create_file(&file, entry.mode, &bytes));
        }
        match created {
            Ok(()) if is_link => links.push((bytes, file)),
            Ok(()) => _ = written.insert(path.clone()),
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

fn create_file(file: &Path, mode: FileMode, bytes: &[u8]) -> io::Result<()> {
    let permissions = if mode == FileMode::Executable { 0o755 } else { 0o644 };
    OpenOptions::new().write(true).create_new(true).mode(permissions).open(file)?.write_all(bytes)
}

/// A commit may hold names that this file system refuses, or cannot tell apart.
fn is_bad_name(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, InvalidFilename, InvalidInput, NotADirectory, NotFound};
    matches!(error.kind(), AlreadyExists | InvalidFilename | InvalidInput | NotADirectory | NotFound)
        || Errno::from_io_error(error) == Some(Errno::ILSEQ)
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
            let Some(name) = file.file_name().unwrap_or_default().to_str() else { continue };
            let path = RepoPath::new(format!("{prefix}{name}"));
            let inside = RepoPath::new(format!("{prefix}{name}/"));
            let written = &self.export.written;
            let holds_written =
                written.range(&inside..).next().is_some_and(|first| first.is_under(path.as_str()));
            let is_tracked = written.contains(&path) || holds_written;
            let mut matches =
                self.rules.iter().rev().map(|rules| rules.matched_path_or_any_parents(&file, entry.is_dir()));
            let is_ignored = matches.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore());
            if !is_tracked && (is_ignored || is_cli_config(&path) || !is_safe_path(&path)) {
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
        let bytes = fs::read(file).map_err(Error::io(file))?;
        let before = self.original.files.0.get(&path);
        let mode = match before {
            Some(link) if link.mode == FileMode::Symlink => FileMode::Symlink,
            _ if is_executable => FileMode::Executable,
            _ => FileMode::Regular,
        };
        self.seen.insert(path.clone());
        if before.map(Entry::identity) != Some((mode, Oid::hash_object(ObjectType::Blob, &bytes)?)) {
            self.bytes += bytes.len();
            self.edits.push(Edit { path, file: Some((mode, bytes)) });
        }
        Ok(limits::check(self.edits.len() <= MAX_EDITED_FILES && self.bytes <= MAX_EDITED_BYTES, Limit::Fix)?)
    }
}
