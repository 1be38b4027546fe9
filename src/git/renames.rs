//! Pairs deleted files with the added files that they became.

use std::collections::{HashMap, VecDeque};

use git2::{DiffFile, DiffFindOptions, Odb, Oid, Repository};

use super::Error;
use super::diff::Version;
use crate::domain::FileMode;

/// Past this many pairs to compare, as in git, only files that moved unchanged are found.
const MAX_COMPARISONS: usize = 1000 * 1000;

/// Pairs of places in `deleted` and in `added`.
pub fn pair(deleted: &[Version], added: &[Version]) -> Result<Vec<(usize, usize)>, Error> {
    let mut pairs = Vec::new();
    let (mut sources, mut targets) = (candidates(deleted), candidates(added));
    // Among identical files, one that keeps its name has the first claim.
    for by_name in [true, false] {
        let key = |file: &Version| {
            let is_link = matches!(file.mode, FileMode::Symlink | FileMode::Submodule);
            (file.id, is_link, by_name.then(|| file.path.file_name().to_owned()))
        };
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for &source in &sources {
            waiting.entry(key(&deleted[source])).or_default().push_back(source);
        }
        targets.retain(|&target| {
            let source = waiting.get_mut(&key(&added[target])).and_then(VecDeque::pop_front);
            pairs.extend(source.map(|source| (source, target)));
            source.is_none()
        });
        sources = waiting.into_values().flatten().collect();
        sources.sort_unstable();
    }

    if (1..=MAX_COMPARISONS).contains(&(sources.len() * targets.len())) {
        pairs.extend(similar(deleted, &sources, added, &targets)?);
    }
    Ok(pairs)
}

/// One empty file is like any other, which says nothing about where it came from.
fn candidates(files: &[Version]) -> Vec<usize> {
    (0..files.len()).filter(|&place| !files[place].bytes.is_empty()).collect()
}

/// Has libgit2 compare the files in a repository that exists only in memory, where no setting or attribute
/// applies, and uncommitted work can be stored without touching the user's.
fn similar(
    deleted: &[Version],
    sources: &[usize],
    added: &[Version],
    targets: &[usize],
) -> Result<Vec<(usize, usize)>, Error> {
    let odb = Odb::new()?;
    odb.add_new_mempack_backend(1)?;
    let repo = Repository::from_odb(odb)?;
    let tree = |side: &str, files: &[Version], places: &[usize]| -> Result<Oid, git2::Error> {
        let mut tree = repo.treebuilder(None)?;
        for &place in places {
            if matches!(files[place].mode, FileMode::Regular | FileMode::Executable) {
                let blob = repo.blob(&files[place].bytes)?;
                tree.insert(format!("{side}-{place:08}"), blob, git2::FileMode::Blob.into())?;
            }
        }
        tree.write()
    };
    let old = repo.find_tree(tree("old", deleted, sources)?)?;
    let new = repo.find_tree(tree("new", added, targets)?)?;
    let mut diff = repo.diff_tree_to_tree(Some(&old), Some(&new), None)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(MAX_COMPARISONS)))?;

    let place = |file: DiffFile| file.path()?.to_str()?.split_once('-')?.1.parse().ok();
    let renames = diff.deltas().filter(|delta| delta.status() == git2::Delta::Renamed);
    Ok(renames.filter_map(|delta| Some((place(delta.old_file())?, place(delta.new_file())?))).collect())
}
