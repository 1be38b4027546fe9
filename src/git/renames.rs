//! Pairs deleted files with the added files that they became.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use git2::{DiffFile, DiffFindOptions, Odb, Oid, Repository};

use super::Error;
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

/// Pairs of indexes into `deleted` and in `added`.
pub fn pair(deleted: &[FileVersion], added: &[FileVersion]) -> Result<Vec<(usize, usize)>, Error> {
    let (mut empty_sources, mut sources) = split_off_empty(deleted);
    let (mut empty_targets, mut targets) = split_off_empty(added);

    // Among identical files, one that keeps its name is paired first.
    let mut pairs = identical(deleted, &mut sources, added, &mut targets, true);
    pairs.extend(identical(deleted, &mut sources, added, &mut targets, false));
    // All empty files are identical, so one counts as moved only if it keeps its name and other files move too.
    if !pairs.is_empty() {
        pairs.extend(identical(deleted, &mut empty_sources, added, &mut empty_targets, true));
    }

    if (1..=MAX_COMPARISONS).contains(&(sources.len() * targets.len())) {
        pairs.extend(similar(deleted, &sources, added, &targets)?);
    }
    Ok(pairs)
}

/// The indexes of the empty files, and of the others.
fn split_off_empty(files: &[FileVersion]) -> (Vec<usize>, Vec<usize>) {
    (0..files.len()).partition(|&index| files[index].bytes.is_empty())
}

/// Pairs files with the same bytes, and removes them from `sources` and `targets`.
fn identical(
    deleted: &[FileVersion],
    sources: &mut Vec<usize>,
    added: &[FileVersion],
    targets: &mut Vec<usize>,
    by_name: bool,
) -> Vec<(usize, usize)> {
    let key = |file: &FileVersion| {
        let is_link = matches!(file.mode, FileMode::Symlink | FileMode::Submodule);
        (file.id, is_link, by_name.then(|| file.path.file_name().to_owned()))
    };
    let mut unpaired: HashMap<_, VecDeque<usize>> = HashMap::new();
    for &source in &*sources {
        unpaired.entry(key(&deleted[source])).or_default().push_back(source);
    }
    let mut pairs = Vec::new();
    targets.retain(|&target| {
        let source = unpaired.get_mut(&key(&added[target])).and_then(VecDeque::pop_front);
        pairs.extend(source.map(|source| (source, target)));
        source.is_none()
    });
    *sources = unpaired.into_values().flatten().collect();
    sources.sort_unstable();
    pairs
}

/// Has libgit2 compare the files in a repository that exists only in memory, where no setting or attribute
/// applies, and uncommitted work can be stored without touching the user's.
fn similar(
    deleted: &[FileVersion],
    sources: &[usize],
    added: &[FileVersion],
    targets: &[usize],
) -> Result<Vec<(usize, usize)>, Error> {
    let odb = Odb::new()?;
    odb.add_new_mempack_backend(1)?;
    let repo = Repository::from_odb(odb)?;
    let tree = |side: &str, files: &[FileVersion], indexes: &[usize]| -> Result<Oid, git2::Error> {
        let mut tree = repo.treebuilder(None)?;
        for &index in indexes {
            if matches!(files[index].mode, FileMode::Regular | FileMode::Executable) {
                let blob = repo.blob(&files[index].bytes)?;
                tree.insert(format!("{side}-{index:08}"), blob, git2::FileMode::Blob.into())?;
            }
        }
        tree.write()
    };
    let old = repo.find_tree(tree("old", deleted, sources)?)?;
    let new = repo.find_tree(tree("new", added, targets)?)?;
    let mut diff = repo.diff_tree_to_tree(Some(&old), Some(&new), None)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(MAX_COMPARISONS)))?;

    let index = |file: DiffFile| file.path()?.to_str()?.split_once('-')?.1.parse().ok();
    let renames = diff.deltas().filter(|delta| delta.status() == git2::Delta::Renamed);
    Ok(renames.filter_map(|delta| Some((index(delta.old_file())?, index(delta.new_file())?))).collect())
}
