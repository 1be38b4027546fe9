//! Changes of behaviour that leave no trace in a pull request's diff: edits that a push reverted, and the base's
//! edits to the definitions that the pull request changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use crate::change::Change;
use crate::change::context::{ItemCode, affects_behaviour, identifiers, own_name, stem};
use crate::domain::ledger::ReviewedItem;
use crate::domain::{Item, ItemId, Ledger, RepoPath, Sha};
use crate::git::{self, Checkout};
use crate::review::prepare::change_between;

/// A definition, or with no symbol the rest of its file.
type Place<'a> = (&'a RepoPath, Option<&'a str>);

/// The places whose edits at the last reviewed head were reverted and not replaced.
#[derive(Default)]
pub struct Reverted<'a> {
    places: BTreeSet<Place<'a>>,
    /// The names that those files had before the pull request renamed them.
    old_paths: BTreeSet<&'a RepoPath>,
    /// From that head to this one. Empty if that head is no longer in the repository.
    diff: String,
}

pub async fn reverted<'a>(
    checkout: &Checkout,
    now: &[ReviewedItem],
    ledger: &'a Ledger,
) -> Result<Reverted<'a>, git::Error> {
    let current = edits_by_place(now);
    let mut places = BTreeSet::new();
    for (place, before) in edits_by_place(&ledger.items) {
        let after = current.get(&place).map_or(&[][..], Vec::as_slice);
        if after.len() < before.len() && is_part_of(after, &before) && affects_behaviour(place.0) {
            places.insert(place);
        }
    }

    let files = ledger.items.iter().filter(|item| places.contains(&(&item.path, None)));
    let old_paths = files.filter_map(|item| item.renamed_from.as_ref()).collect();

    let Some(push) = changes_at(checkout, ledger.head.as_ref(), checkout.head(), &places).await? else {
        return Ok(Reverted { places, old_paths, diff: String::new() });
    };
    // Edits that moved into the base, as when a lower pull request of a stack is merged, are not reverts.
    let pushed: HashSet<Place<'_>> = push.manifest().items.iter().map(place_of).collect();
    places.retain(|place| pushed.contains(place));
    if places.is_empty() {
        return Ok(Reverted::default());
    }
    Ok(Reverted { diff: diff_of(&push, &places), places, old_paths })
}

impl Reverted<'_> {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The items that mention reverted code or are mentioned by it, and those in a file with a revert outside its
    /// definitions.
    pub fn affected_items(&self, change: &Change, codes: &[ItemCode]) -> Vec<ItemId> {
        if self.is_empty() {
            return Vec::new();
        }
        let names = self.names();
        let mentioned: HashSet<&str> = identifiers(&self.diff).collect();
        let is_affected = |(item, code): &(&Item, &ItemCode)| {
            !code.edits.is_empty() && self.places.contains(&(&item.path, None))
                || identifiers(&code.code).any(|word| names.contains(word))
                || item.symbol.as_deref().is_some_and(|symbol| mentioned.contains(own_name(symbol)))
        };
        change.manifest().items.iter().zip(codes).filter(is_affected).map(|(item, _)| item.id).collect()
    }

    /// The names of the definitions, or else the files, in which something was reverted.
    pub fn names(&self) -> BTreeSet<String> {
        let name = |(path, symbol): &Place<'_>| symbol.map_or_else(|| stem(path), own_name).to_owned();
        let old_names = self.old_paths.iter().map(|path| stem(path).to_owned());
        self.places.iter().map(name).chain(old_names).collect()
    }

    pub fn describe(&self) -> String {
        list("Taken back", &self.places) + &self.diff
    }
}

/// An item whose patch is the same as at the last reviewed head.
pub struct SamePatch<'a> {
    pub item: &'a Item,
    pub before: &'a ReviewedItem,
    pub now: &'a ReviewedItem,
}

/// The items whose code the base has changed since the last review.
#[derive(Default)]
pub struct Rebased {
    pub items: Vec<ItemId>,
    pub description: String,
}

pub async fn rebased(
    checkout: &Checkout,
    ledger: &Ledger,
    mut items: Vec<SamePatch<'_>>,
) -> Result<Rebased, git::Error> {
    if ledger.base.as_ref() == checkout.base() {
        return Ok(Rebased::default());
    }
    items.retain(|it| it.before.code != it.now.code);
    let mut places: BTreeSet<Place<'_>> = items.iter().map(|it| place_of(it.item)).collect();
    let mut diff = String::new();
    if let Some(base_change) = changes_at(checkout, ledger.base.as_ref(), checkout.base(), &places).await? {
        // If the ledger has no digest of the earlier code, the base's diff decides.
        let changed: HashSet<Place<'_>> = base_change.manifest().items.iter().map(place_of).collect();
        items.retain(|it| it.before.code.is_some() || changed.contains(&place_of(it.item)));
        places = items.iter().map(|it| place_of(it.item)).collect();
        diff = diff_of(&base_change, &places);
    }
    Ok(Rebased {
        items: items.iter().map(|it| it.item.id).collect(),
        description: list("Changed by the base", &places) + &diff,
    })
}

fn edits_by_place(items: &[ReviewedItem]) -> BTreeMap<Place<'_>, Vec<u32>> {
    let mut edits: BTreeMap<Place<'_>, Vec<u32>> = BTreeMap::new();
    for item in items {
        edits.entry((&item.path, item.symbol.as_deref())).or_default().extend(&item.edits);
    }
    edits.values_mut().for_each(|edits| edits.sort_unstable());
    edits
}

/// Whether `part` is a sub-multiset of `whole`. Both are sorted.
fn is_part_of(part: &[u32], whole: &[u32]) -> bool {
    let mut whole = whole.iter();
    part.iter().all(|edit| whole.any(|other| other == edit))
}

fn place_of(item: &Item) -> Place<'_> {
    (&item.path, item.symbol.as_deref())
}

async fn changes_at(
    checkout: &Checkout,
    from: Option<&Sha>,
    to: Option<&Sha>,
    places: &BTreeSet<Place<'_>>,
) -> Result<Option<Arc<Change>>, git::Error> {
    let (Some(from), Some(to)) = (from, to) else { return Ok(None) };
    if places.is_empty() {
        return Ok(None);
    }
    let paths = places.iter().map(|(path, _)| (*path).clone()).collect();
    change_between(checkout, from, to, Some(paths)).await
}

fn diff_of(change: &Change, places: &BTreeSet<Place<'_>>) -> String {
    let items = change.manifest().items.iter().filter(|item| places.contains(&place_of(item)));
    change.portion(&items.map(|item| item.id).collect::<Vec<_>>()).diff()
}

fn list(label: &str, places: &BTreeSet<Place<'_>>) -> String {
    let line = |(path, symbol): &Place<'_>| match symbol {
        Some(symbol) => format!("{label}: {path} :: {symbol}\n"),
        None => format!("{label}: {path}\n"),
    };
    places.iter().map(line).collect()
}
