//! Creates mirrors, and removes what finished reviews and dead processes left in them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use git2::{Repository, RepositoryInitOptions};

use super::Error;
use super::lease::{MirrorLock, RepoPaths, remove};
use crate::domain::RepoId;

/// Under this, each lease has the refs that keep its commits through force-pushes and garbage collection.
pub const LEASED_REFS: &str = "refs/reviews";

/// These override every `.gitattributes`, so a worktree holds the exact bytes that were committed.
const ATTRIBUTES: &str = "* -text -eol -ident -filter !working-tree-encoding\n";

/// Each fetch adds a pack, and each pack slows every lookup.
pub const MAX_PACKS: usize = 30;

/// Prunes the mirror before a fetch, and creates it if it is missing or incomplete.
pub fn prepare(lock: &MirrorLock) -> Result<(), Error> {
    prune(lock);
    let mirror = lock.paths.mirror();
    if Repository::open_bare(&mirror).is_err() {
        remove(&mirror);
        Repository::init_opts(&mirror, RepositoryInitOptions::new().bare(true).external_template(false))?;
    }
    let attributes = mirror.join("info/attributes");
    if !fs::read(&attributes).is_ok_and(|bytes| bytes == ATTRIBUTES.as_bytes()) {
        let written =
            fs::create_dir_all(mirror.join("info")).and_then(|()| fs::write(&attributes, ATTRIBUTES));
        written.map_err(Error::io(&attributes))?;
    }
    Ok(())
}

/// Removes the worktrees that no running review holds, and git's lock files. Git changes a mirror only under
/// `lock`, so any that are there now are a dead process's. Gives the number of reviews that are running.
pub fn prune(lock: &MirrorLock) -> usize {
    let paths = &lock.paths;
    let mirror = paths.mirror();
    let own = format!("{}-", paths.repo);
    let leases: BTreeSet<String> = [RepoPaths::WORKTREES, RepoPaths::LOCKS]
        .iter()
        .flat_map(|folder| names(&paths.data_dir.join(folder)))
        .filter(|name| name.starts_with(&own))
        .chain(names(&mirror.join("worktrees")))
        .collect();
    let (live, dead): (Vec<_>, Vec<_>) = leases.iter().partition(|lease| paths.is_leased(lease));
    dead.into_iter().for_each(|lease| paths.clear(lease));

    let mut folders = vec![mirror];
    while let Some(folder) = folders.pop() {
        for name in names(&folder) {
            let path = folder.join(&name);
            let holds_loose_objects = name.len() == 2 && folder.ends_with("objects");
            if name.ends_with(".lock")
                || name.ends_with(".keep")
                || name.starts_with("tmp_")
                || ["gc.pid", "packed-refs.new"].contains(&&*name)
            {
                remove(&path);
            } else if name != "worktrees" && !holds_loose_objects && path.is_dir() {
                folders.push(path);
            }
        }
    }
    live.len()
}

/// Deletes the refs of reviews that have ended, so that their commits can be garbage collected.
pub fn release_refs(lock: &MirrorLock) -> Result<(), Error> {
    let repo = Repository::open_bare(lock.paths.mirror())?;
    let references: Vec<_> = repo.references_glob(&format!("{LEASED_REFS}/*"))?.collect::<Result<_, _>>()?;
    for mut reference in references {
        if !reference.name()?.split('/').nth(2).is_some_and(|lease| lock.paths.is_leased(lease)) {
            reference.delete()?;
        }
    }
    Ok(())
}

pub fn needs_repacking(paths: &RepoPaths) -> bool {
    names(&paths.mirror().join("objects/pack")).iter().filter(|name| name.ends_with(".pack")).count()
        > MAX_PACKS
}

/// The repositories that have a mirror, a worktree or a lease.
pub fn repositories(data_dir: &Path) -> BTreeSet<RepoId> {
    RepoPaths::FOLDERS
        .iter()
        .flat_map(|folder| names(&data_dir.join(folder)))
        .filter_map(|name| name.split_once(['-', '.'])?.0.parse().ok().map(RepoId))
        .collect()
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}
