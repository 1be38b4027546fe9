//! Sorts the changed files into reviewed and excluded ones, finds renames, and makes the hunks.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use git2::{ObjectType, Repository};

use super::contents::Contents;
use super::hunks::{Differ, Text};
use super::limits::{self, Limit, MAX_CHANGE_BYTES, MAX_EXACT_RENAMES, MAX_FILE_BYTES, MAX_FILES};
use super::renames::{self, FileVersion};
use super::tree::{Bytes, Delta, Entry, Objects};
use super::{Error, history, patched};
use crate::change::{Exclusions, binary, encoding, has_generated_header};
use crate::domain::{Excluded, FileDiff, FileStatus, RepoPath};

/// How much of the added, excluded files is read to see whether a reviewed file became one of them.
const MAX_EXCLUDED_TARGET_BYTES: usize = 64 * 1024 * 1024;

/// Both lists are sorted by path.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Diff {
    pub files: Vec<FileDiff>,
    pub excluded: Vec<Excluded>,
}

pub fn compute(contents: &Contents, ignore: &[String], generated: &[String]) -> Result<Diff, Error> {
    let objects = contents.objects()?;
    let commit = objects.0.as_ref().zip(contents.trusted);
    let trusted = commit.map(|(repo, id)| repo.find_commit(id)?.tree()).transpose()?;
    let is_established =
        |path: &str| trusted.as_ref().is_some_and(|tree| tree.get_path(path.as_ref()).is_ok());
    let exclusions =
        Exclusions::new(ignore, generated, &gitattributes(contents, &objects)?, &is_established)?;
    let mut classified = ClassifiedFiles::default();
    for delta in &contents.deltas {
        classified.add(delta, &objects, &exclusions)?;
    }
    classified.pair_renames(&objects)?;

    let mut diff = Diff { files: Vec::new(), excluded: classified.exclusions() };
    let mut differ = Differ::default();
    let pairs = (classified.changed.into_iter().map(|(old, new)| (Some(old), Some(new))))
        .chain(classified.deleted.into_iter().map(|old| (Some(old), None)))
        .chain(classified.added.into_iter().map(|new| (None, Some(new))));
    for (old, new) in pairs {
        diff.files.extend(compare(old, new, &mut differ)?);
    }
    for patch_only_file in &contents.patch_only {
        match patched::exclusion(patch_only_file, &exclusions)? {
            Some(reason) => diff.excluded.push(Excluded { path: patch_only_file.patch.path.clone(), reason }),
            None => diff.files.extend(patched::file_diff(&patch_only_file.patch, &mut differ)?),
        }
    }
    let exact_renames = diff.files.iter().filter(|file| is_exact_rename(file)).count();
    limits::check(diff.files.len() - exact_renames.min(MAX_EXACT_RENAMES) <= MAX_FILES, Limit::Files)?;
    if let (Some(repo), Some(trusted)) = (&objects.0, &trusted) {
        for file in &mut diff.files {
            // Only a file that claims to be generated is worth looking up.
            if file.old_text.as_deref().is_some_and(has_generated_header) {
                file.is_marked_generated = is_marked_generated(repo, trusted, &file.path)?;
            }
        }
    }
    diff.files.sort_by(|a, b| a.path.cmp(&b.path));
    diff.excluded.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(diff)
}

fn is_exact_rename(file: &FileDiff) -> bool {
    file.renamed_from.is_some() && file.hunks.is_empty() && file.old_mode == file.new_mode
}

/// Whether the trusted side's own copy of a file opens with a generator's header.
fn is_marked_generated(repo: &Repository, trusted: &git2::Tree, path: &RepoPath) -> Result<bool, Error> {
    let Ok(entry) = trusted.get_path(path.as_str().as_ref()) else { return Ok(false) };
    if entry.kind() != Some(ObjectType::Blob)
        || repo.odb()?.read_header(entry.id())?.0 as u64 > MAX_FILE_BYTES
    {
        return Ok(false);
    }
    Ok(has_generated_header(&encoding::decode(repo.find_blob(entry.id())?.content())))
}

/// The trusted side's `.gitattributes` in the folders above the changed files.
fn gitattributes(contents: &Contents, objects: &Objects) -> Result<Vec<(RepoPath, String)>, Error> {
    let (Some(repo), Some(trusted)) = (&objects.0, contents.trusted) else { return Ok(Vec::new()) };
    let patches = contents.patch_only.iter().map(|file| &file.patch);
    let patched = patches.flat_map(|patch| patch.old.iter().chain(&patch.new)).map(|side| &side.path);
    let folders: BTreeSet<&str> = (contents.deltas.iter().map(|delta| &delta.path).chain(patched))
        .flat_map(|path| path.as_str().match_indices('/').filter_map(|(at, _)| path.as_str().get(..=at)))
        .chain([""])
        .collect();
    let mut files = Vec::new();
    for path in folders.into_iter().map(|folder| RepoPath::new(format!("{folder}.gitattributes"))) {
        if let Some(bytes) = history::file(repo, trusted, &path)? {
            files.push((path, encoding::decode(&bytes).into_owned()));
        }
    }
    Ok(files)
}

#[derive(Default)]
struct ClassifiedFiles<'a> {
    changed: Vec<(FileVersion, FileVersion)>,
    deleted: Vec<FileVersion>,
    added: Vec<FileVersion>,
    excluded: Vec<(&'a Delta, String)>,
    bytes: u64,
}

impl<'a> ClassifiedFiles<'a> {
    fn add(&mut self, delta: &'a Delta, objects: &Objects, exclusions: &Exclusions) -> Result<(), Error> {
        let path = &delta.path;
        let latest = delta.new.as_ref().or(delta.old.as_ref());
        if let Some(reason) = latest.and_then(|entry| exclusions.reason(path, entry.mode)) {
            self.excluded.push((delta, reason));
            return Ok(());
        }
        let read = |entry: &'a Option<Entry>| {
            entry.as_ref().map(|entry| objects.read(path, entry).map(|bytes| (entry, bytes))).transpose()
        };
        let (old, new) = (read(&delta.old)?, read(&delta.new)?);
        if old.iter().chain(&new).all(|(entry, bytes)| bytes.is_binary(path, entry.mode)) {
            self.excluded.push((delta, binary::REASON.to_owned()));
            return Ok(());
        }

        let mut keep = |(entry, bytes): (&Entry, Bytes)| -> Result<FileVersion, Error> {
            let bytes = bytes.whole().ok_or_else(|| Error::TooLarge { limit: Limit::File(path.clone()) })?;
            self.bytes += bytes.len() as u64;
            Ok(FileVersion { path: path.clone(), mode: entry.mode, id: entry.id, bytes })
        };
        match (old.map(&mut keep).transpose()?, new.map(&mut keep).transpose()?) {
            (Some(old), Some(new)) => self.changed.push((old, new)),
            (Some(old), None) => self.deleted.push(old),
            (None, new) => self.added.extend(new),
        }
        // Stops reading as soon as no pairing of renames could bring the change within the limit.
        let fewest_files = self.changed.len() + self.deleted.len().max(self.added.len());
        limits::check(
            self.changed.len() <= MAX_FILES && fewest_files <= MAX_FILES + MAX_EXACT_RENAMES,
            Limit::Files,
        )?;
        Ok(limits::check(self.bytes <= MAX_CHANGE_BYTES, Limit::Bytes)?)
    }

    /// A reviewed file stays reviewed when it moves to an excluded name. An excluded file is never a rename's
    /// source: nobody has read it, so under a reviewed name all of it is new.
    fn pair_renames(&mut self, objects: &Objects) -> Result<(), Error> {
        if self.deleted.is_empty() {
            return Ok(());
        }
        let mut added = std::mem::take(&mut self.added);
        self.pair_with(&mut added)?;
        self.added = added;

        let mut excluded_targets = Vec::new();
        let mut bytes_read = 0;
        for (delta, _) in &self.excluded {
            if let (None, Some(entry)) = (&delta.old, &delta.new)
                && !self.deleted.is_empty()
                && bytes_read < MAX_EXCLUDED_TARGET_BYTES
                && let Some(bytes) = objects.read(&delta.path, entry)?.whole()
            {
                bytes_read += bytes.len();
                let Entry { mode, id, .. } = *entry;
                excluded_targets.push(FileVersion { path: delta.path.clone(), mode, id, bytes });
            }
        }
        self.pair_with(&mut excluded_targets)
    }

    /// Moves the files that pair up out of `self.deleted` and `targets`.
    fn pair_with(&mut self, targets: &mut Vec<FileVersion>) -> Result<(), Error> {
        self.changed.extend(renames::pair(&self.deleted, targets)?);
        let paired: HashSet<_> = self.changed.iter().flat_map(|(old, new)| [&old.path, &new.path]).collect();
        self.deleted.retain(|file| !paired.contains(&file.path));
        targets.retain(|file| !paired.contains(&file.path));
        Ok(())
    }

    /// An excluded file that only moved is listed once, under its new name.
    fn exclusions(&self) -> Vec<Excluded> {
        let reviewed: HashSet<_> = self.changed.iter().map(|(_, new)| &new.path).collect();
        let added = self.excluded.iter().filter(|(delta, _)| delta.old.is_none());
        let mut arrived: HashSet<_> = added.filter_map(|(delta, _)| Some(delta.new.as_ref()?.id)).collect();
        (self.excluded.iter())
            .filter(|(delta, _)| !reviewed.contains(&delta.path))
            .filter(|(delta, _)| {
                delta.new.is_some() || !delta.old.as_ref().is_some_and(|old| arrived.remove(&old.id))
            })
            .map(|(delta, reason)| Excluded { path: delta.path.clone(), reason: reason.clone() })
            .collect()
    }
}

fn compare(
    old: Option<FileVersion>,
    new: Option<FileVersion>,
    differ: &mut Differ,
) -> Result<Option<FileDiff>, Error> {
    let (status, path, renamed_from) = match (&old, &new) {
        (Some(old), Some(new)) if old.path != new.path => {
            (FileStatus::Renamed, &new.path, Some(old.path.clone()))
        }
        (Some(_), Some(new)) => (FileStatus::Modified, &new.path, None),
        (None, Some(new)) => (FileStatus::Added, &new.path, None),
        (Some(old), None) => (FileStatus::Deleted, &old.path, None),
        (None, None) => return Ok(None),
    };
    let [old_text, new_text] =
        [&old, &new].map(|side| side.as_ref().map(|side| Arc::<str>::from(encoding::decode(&side.bytes))));
    let [before, after] = [(&old, &old_text), (&new, &new_text)].map(|(side, text)| Text {
        bytes: side.as_ref().map_or(&[], |side| &side.bytes),
        decoded: text.as_deref().unwrap_or_default(),
        offset: 0,
    });
    Ok(Some(FileDiff {
        path: path.clone(),
        renamed_from,
        status,
        old_mode: old.as_ref().map(|old| old.mode),
        new_mode: new.as_ref().map(|new| new.mode),
        hunks: differ.hunks(&before, &after)?,
        old_text,
        new_text,
        old_encoding: old.as_ref().map(|old| encoding::detect(&old.bytes)),
        new_encoding: new.as_ref().map(|new| encoding::detect(&new.bytes)),
        is_marked_generated: false,
    }))
}
