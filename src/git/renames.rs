//! Pairs deleted files with the added files that they became.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use git2::{DiffFile, DiffFindOptions, Oid};

use super::Error;
use super::tree::in_memory_repository;
use crate::domain::{FileMode, RepoPath};

/// Past this many pairs to compare, as in git, only files that moved unchanged are found.
const MAX_COMPARISONS: usize = 1000 * 1000;

/// One side of a reviewed file.
#[derive(Clone)]
pub struct FileVersion {
    pub path: RepoPath,
    pub mode: FileMode,
    pub id: Oid,
    pub bytes: Arc<[u8]>,
}

/// A deleted file, and the added one that it became.
type Pair = (FileVersion, FileVersion);

pub fn pair(deleted: &[FileVersion], added: &[FileVersion]) -> Result<Vec<Pair>, Error> {
    let is_empty = |file: &&FileVersion| file.bytes.is_empty();
    let (mut empty_sources, mut sources) = deleted.iter().partition(is_empty);
    let (mut empty_targets, mut targets) = added.iter().partition(is_empty);

    // Among identical files, one that keeps its name is paired first.
    let mut pairs = identical(&mut sources, &mut targets, true);
    pairs.extend(identical(&mut sources, &mut targets, false));
    // All empty files are identical, so one counts as moved only if it keeps its name and other files move too.
    if !pairs.is_empty() {
        pairs.extend(identical(&mut empty_sources, &mut empty_targets, true));
    }

    if (1..=MAX_COMPARISONS).contains(&(sources.len() * targets.len())) {
        pairs.extend(similar(&sources, &targets)?);
    }
    Ok(pairs)
}

/// Pairs files with the same bytes, and removes them from `sources` and `targets`.
fn identical(sources: &mut Vec<&FileVersion>, targets: &mut Vec<&FileVersion>, by_name: bool) -> Vec<Pair> {
    let key = |file: &FileVersion| {
        let is_link = matches!(file.mode, FileMode::Symlink | FileMode::Submodule);
        (file.id, is_link, by_name.then(|| file.path.file_name().to_owned()))
    };
    let mut unpaired: HashMap<_, VecDeque<&FileVersion>> = HashMap::new();
    for &source in &*sources {
        unpaired.entry(key(source)).or_default().push_back(source);
    }
    let mut pairs = Vec::new();
    targets.retain(|&target| {
        let source = unpaired.get_mut(&key(target)).and_then(VecDeque::pop_front);
        pairs.extend(source.map(|source| (source.clone(), target.clone())));
        source.is_none()
    });
    let paired: HashSet<_> = pairs.iter().map(|(source, _)| &source.path).collect();
    sources.retain(|source| !paired.contains(&source.path));
    pairs
}

/// Has libgit2 compare the files, each named by its side and its index.
fn similar(sources: &[&FileVersion], targets: &[&FileVersion]) -> Result<Vec<Pair>, Error> {
    let repo = in_memory_repository()?;
    let tree = |side: &str, files: &[&FileVersion]| {
        let mut tree = repo.treebuilder(None)?;
        for (index, file) in files.iter().enumerate() {
            if matches!(file.mode, FileMode::Regular | FileMode::Executable) {
                let blob = repo.blob(&file.bytes)?;
                tree.insert(format!("{side}-{index:08}"), blob, git2::FileMode::Blob.into())?;
            }
        }
        repo.find_tree(tree.write()?)
    };
    let mut diff =
        repo.diff_tree_to_tree(Some(&tree("old", sources)?), Some(&tree("new", targets)?), None)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(MAX_COMPARISONS)))?;

    let find = |files: &[&FileVersion], file: DiffFile| {
        let index: usize = file.path()?.to_str()?.split_once('-')?.1.parse().ok()?;
        Some(files[index].clone())
    };
    let renames = diff.deltas().filter(|delta| delta.status() == git2::Delta::Renamed);
    Ok(renames.filter_map(|it| find(sources, it.old_file()).zip(find(targets, it.new_file()))).collect())
}
