//! A new mirror is a shallow clone, which is deepened only as far as its pull requests need. Each step is kept, so a
//! fetch that fails does not start over.

use std::collections::HashSet;
use std::fs;

use git2::{Oid, Repository};

use super::Error;

/// It covers the 200 commits in which a reverted change is looked for.
const FIRST_DEPTH: i32 = 256;
const GROWTH: i32 = 4;
const DEPTH_KEY: &str = "tribunal.depth";

/// How many generations of commits the next fetch asks for. `None` for a mirror that has all its history.
///
/// It never falls, since a lower depth would cut off history that a running review is reading. A fetch with no depth
/// could bring the whole history, through one branch that forked long ago.
pub fn depth(mirror: &Repository) -> Result<Option<i32>, Error> {
    let is_new = mirror.references()?.next().is_none();
    if !is_new && !mirror.is_shallow() {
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
fn has_certain_merge_base(mirror: &Repository, base: Oid, head: Oid) -> Result<bool, Error> {
    let file = mirror.path().join("shallow");
    let listed = fs::read_to_string(&file).map_err(Error::io(&file))?;
    let without_parents: HashSet<Oid> = listed.lines().map(Oid::from_str).collect::<Result<_, _>>()?;
    for (side, other) in [(head, base), (base, head)] {
        let mut walk = mirror.revwalk()?;
        walk.push(side)?;
        walk.hide(other)?;
        for commit in walk {
            if without_parents.contains(&commit?) {
                return Ok(false);
            }
        }
    }
    // Of two merge bases, the missing history could show one to be the other's ancestor.
    Ok(!mirror.merge_bases(base, head).is_ok_and(|bases| bases.len() > 1))
}
