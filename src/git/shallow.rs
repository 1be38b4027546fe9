//! A new mirror is a shallow clone, which is deepened only as far as its pull requests need. Each step is kept, so a
//! fetch that fails does not start over.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use git2::{Oid, Repository, RepositoryOpenFlags};

use super::Error;

/// It covers the 200 commits in which a reverted change is looked for.
const FIRST_DEPTH: i32 = 256;
const GROWTH: i32 = 4;
const DEPTH_KEY: &str = "tribunal.depth";

/// Opens a git folder so that a walk through its history ends where a shallow clone does.
pub fn open(git_dir: &Path) -> Result<Repository, git2::Error> {
    if git_dir.join("shallow").exists() {
        open_with_boundary(git_dir)
    } else {
        Repository::open_bare(git_dir)
    }
}

/// Unlike `open_bare`, this reads the `shallow` file. It also refuses a folder that belongs to another user.
fn open_with_boundary(git_dir: &Path) -> Result<Repository, git2::Error> {
    let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT | RepositoryOpenFlags::BARE;
    Repository::open_ext(git_dir, flags, [] as [&Path; 0])
}

pub fn is_new(mirror: &Repository) -> Result<bool, Error> {
    Ok(mirror.references()?.next().is_none())
}

/// How many generations of commits the next fetch asks for. `None` for a mirror that has all its history.
///
/// It never falls, since a lower depth would cut off history that a running review is reading. A fetch with no depth
/// could bring the whole history, through one branch that forked long ago.
pub fn depth(mirror: &Repository) -> Result<Option<i32>, Error> {
    // On a volume that reports another owner for every file, a shallow mirror could not be read.
    let starts_shallow = is_new(mirror)? && open_with_boundary(mirror.path()).is_ok();
    if !starts_shallow && !mirror.is_shallow() {
        return Ok(None);
    }
    Ok(Some(mirror.config()?.get_i32(DEPTH_KEY).unwrap_or(FIRST_DEPTH)))
}

/// Raises the depth if the missing history could change the merge base, and returns whether it did.
pub fn deepen_if_needed(mirror: &Repository, base: Oid, head: Oid) -> Result<bool, Error> {
    let Some(depth) = depth(mirror)?.filter(|depth| *depth < i32::MAX) else { return Ok(false) };
    if has_certain_merge_base(mirror, base, head)? {
        return Ok(false);
    }
    let depth = depth.saturating_mul(GROWTH);
    tracing::info!("fetching more history, to a depth of {depth} commits");
    mirror.config()?.set_i32(DEPTH_KEY, depth)?;
    Ok(true)
}

/// It is certain once every commit that only one side has is present with its parents.
pub fn has_certain_merge_base(repo: &Repository, base: Oid, head: Oid) -> Result<bool, Error> {
    if !repo.is_shallow() || repo.merge_base(base, head).is_ok_and(|found| found == base || found == head) {
        return Ok(true);
    }
    let file = repo.path().join("shallow");
    let listed = fs::read_to_string(&file).map_err(Error::io(&file))?;
    let without_parents: HashSet<Oid> = listed.lines().map(Oid::from_str).collect::<Result<_, _>>()?;
    for (side, other) in [(head, base), (base, head)] {
        let mut walk = repo.revwalk()?;
        walk.push(side)?;
        walk.hide(other)?;
        for commit in walk {
            if without_parents.contains(&commit?) {
                return Ok(false);
            }
        }
    }
    // Of two merge bases, the missing history could show one to be the other's ancestor.
    Ok(!repo.merge_bases(base, head).is_ok_and(|bases| bases.len() > 1))
}
