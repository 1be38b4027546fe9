//! A change that comes as a patch. Where both versions of a file can be recovered, it is treated like any other
//! changed file; of the rest, only the patch's own lines are known.

use super::Error;
use super::contents::{Contents, PatchOnlyFile};
use super::hunks::{Differ, Text};
use super::tree::{Entry, Objects, Tree};
use crate::change::patch::{FilePatch, Patch, Version};
use crate::change::{Exclusions, binary, encoding};
use crate::domain::{FileDiff, FileMode, FileStatus, RepoPath, Side};

/// Makes `contents` the result of `patch`, whether its files have been patched already or not.
pub fn apply(contents: &mut Contents, patch: Patch) -> Result<(), Error> {
    let objects = contents.objects()?;
    let (mut before, mut after) = (Tree::default(), Tree::default());
    let mut touched = Vec::new();
    for mut file in patch.files {
        resolve_ambiguous_path(&mut file, &contents.files);
        let source = replaced_version(&file).map(|old| old.path.clone());
        touched.extend(source.clone().into_iter().chain([file.path.clone()]));
        match recover(&file, &contents.files, &objects)? {
            Some((old, new)) => {
                before.0.extend(source.zip(old));
                after.0.extend(new.map(|new| (file.path, new)));
            }
            None => {
                let is_text = |(path, entry): (_, &Entry)| {
                    objects.read(path, entry).is_ok_and(|bytes| !bytes.is_binary(path, entry.mode))
                };
                let was_text = file.opaque && present(&file, &contents.files).any(is_text);
                contents.patch_only.push(PatchOnlyFile { patch: file, was_text });
            }
        }
    }
    // Only now, since one file's old name may be another's new one.
    for path in &touched {
        contents.files.0.remove(path);
    }
    contents.deltas = before.changes_to(&after);
    contents.files.0.append(&mut after.0);
    Ok(())
}

/// The old side, unless the file is a copy, which leaves its source in place.
fn replaced_version(file: &FilePatch) -> Option<&Version> {
    if file.copied { None } else { file.old.as_ref() }
}

/// In `diff -u backup/app.py shop/app.py`, `shop` looks like a prefix and is none.
fn resolve_ambiguous_path(file: &mut FilePatch, files: &Tree) {
    if present(file, files).next().is_none()
        && let (Some(label), Some(old), Some(new)) = (&file.label, &mut file.old, &mut file.new)
        && old.path == new.path
        && files.0.contains_key(label)
    {
        [file.path, old.path, new.path] = [label; 3].map(RepoPath::clone);
    }
}

/// What the repository has under the file's new name and under its old one.
fn present<'a>(file: &'a FilePatch, files: &'a Tree) -> impl Iterator<Item = (&'a RepoPath, &'a Entry)> {
    file.new.iter().chain(&file.old).filter_map(|side| files.0.get_key_value(&side.path))
}

type Sides = (Option<Entry>, Option<Entry>);

fn recover(file: &FilePatch, files: &Tree, objects: &Objects) -> Result<Option<Sides>, Error> {
    let usual_mode = present(file, files).next().map_or(FileMode::Regular, |(_, entry)| entry.mode);
    let mode = |side: &Version| side.mode.unwrap_or(usual_mode);
    let sides = |(old, new): (Vec<u8>, Vec<u8>)| {
        let entry =
            |side: &Option<Version>, bytes| side.as_ref().map(|side| Entry::in_memory(mode(side), bytes));
        Ok(Some((entry(&file.old, old).transpose()?, entry(&file.new, new).transpose()?)))
    };

    if file.opaque {
        let by_id = |side: &Option<Version>| match side {
            Some(side) => {
                find_blob(side, files, objects).map(|entry| Some(Entry { mode: mode(side), ..entry }))
            }
            None => Some(None),
        };
        return Ok(by_id(&file.old).zip(by_id(&file.new)));
    }
    if file.old.is_none() || file.new.is_none() {
        let text = |side| file.fragments.iter().flat_map(|fragment| fragment.text(side)).collect();
        return sides((text(Side::Old), text(Side::New)));
    }
    // The blob that the patch names is its source for sure, even if the checkout has moved on.
    let named = file.old.as_ref().and_then(|old| Some((&old.path, find_blob(old, files, objects)?)));
    let named = named.iter().map(|(path, entry)| (*path, entry));
    for (path, entry) in named.chain(present(file, files)) {
        if let Some(texts) = objects.read(path, entry)?.whole().and_then(|text| file.recover(&text)) {
            return sides(texts);
        }
    }
    Ok(None)
}

/// The blob whose id the patch gives for `side`, in the checkout or in the repository's history.
fn find_blob(side: &Version, files: &Tree, objects: &Objects) -> Option<Entry> {
    let id = side.id.as_ref().filter(|id| id.len() >= 7)?;
    let present = files.0.get(&side.path).filter(|entry| entry.id.to_string().starts_with(id));
    present.cloned().or_else(|| {
        let id = objects.0.as_ref()?.find_object_by_prefix(id, Some(git2::ObjectType::Blob)).ok()?.id();
        Some(Entry::stored(git2::FileMode::Blob.into(), id))
    })
}

/// The rule that leaves out a file of which only the patch is known.
pub fn exclusion(patch_only_file: &PatchOnlyFile, exclusions: &Exclusions) -> Result<Option<String>, Error> {
    let file = &patch_only_file.patch;
    let sides =
        || file.new.iter().chain(&file.old).map(|side| (&side.path, side.mode.unwrap_or(FileMode::Regular)));
    let reasons: Option<Vec<String>> = sides().map(|(path, mode)| exclusions.reason(path, mode)).collect();
    // Without its bytes, a file with no extension cannot be told from a script.
    let may_be_code =
        |(path, mode): (&RepoPath, _)| binary::is_always_text(path, mode) || path.extension().is_none();
    match reasons {
        Some(reasons) => Ok(reasons.into_iter().next()),
        None if !file.opaque => Ok(None),
        None if patch_only_file.was_text || sides().any(may_be_code) => {
            Err(Error::BinaryInPatch(file.path.clone()))
        }
        None => Ok(Some(binary::REASON.to_owned())),
    }
}

/// Nothing, if a series has undone its own change.
pub fn file_diff(file: &FilePatch, differ: &mut Differ) -> Result<Option<FileDiff>, Error> {
    let mut hunks = Vec::new();
    for fragment in &file.fragments {
        let (old, new) = (fragment.text(Side::Old), fragment.text(Side::New));
        hunks.extend(differ.hunks(
            &Text { bytes: &old, decoded: &encoding::decode(&old), offset: fragment.old_offset },
            &Text { bytes: &new, decoded: &encoding::decode(&new), offset: fragment.new_offset },
        )?);
    }
    let old = replaced_version(file);
    let renamed_from = old.map(|old| old.path.clone()).filter(|old| *old != file.path);
    let status = match (old, &renamed_from) {
        (None, _) => FileStatus::Added,
        (_, Some(_)) => FileStatus::Renamed,
        (_, None) => FileStatus::Modified,
    };
    let [old_mode, new_mode] =
        [old, file.new.as_ref()].map(|side| Some(side?.mode.unwrap_or(FileMode::Regular)));
    let changed = !hunks.is_empty() || status != FileStatus::Modified || old_mode != new_mode;
    let path = file.path.clone();
    Ok(changed.then_some(FileDiff {
        path,
        renamed_from,
        status,
        old_mode,
        new_mode,
        hunks,
        old_text: None,
        new_text: None,
        old_encoding: None,
        new_encoding: None,
        is_marked_generated: false,
    }))
}
