//! Changes of behaviour that leave no trace in a pull request's diff: edits that a push took back, and the base's
//! edits to the definitions that the pull request changes.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::change::Change;
use crate::change::context::{affects_behaviour, identifiers, own_name};
use crate::domain::{Item, ItemId, Ledger, RepoPath, Sha};
use crate::git::{self, Checkout};
use crate::review::change_of;

/// A definition, or with no symbol the rest of its file.
type Place<'a> = (&'a RepoPath, Option<&'a str>);

/// The parts of the last reviewed head that are no longer in the pull request.
#[derive(Default)]
pub struct Reverted<'a> {
    places: BTreeSet<Place<'a>>,
    /// From that head to this one. Empty if that head is no longer in the repository.
    diff: String,
}

pub async fn reverted<'a>(
    checkout: &Checkout,
    change: &Change,
    ledger: &'a Ledger,
) -> Result<Reverted<'a>, git::Error> {
    let changed = change.manifest().items.iter().filter(|item| item.lines > 0);
    let current: HashSet<Place<'_>> = changed.map(place_of).collect();
    let earlier = ledger.items.iter().filter(|item| item.changed_lines > 0 && affects_behaviour(&item.path));
    let mut places: BTreeSet<Place<'a>> = earlier.map(|item| (&item.path, item.symbol.as_deref())).collect();
    places.retain(|place| !current.contains(place));

    let Some(push) = changes_at(checkout, ledger.head.as_ref(), checkout.head(), &places).await? else {
        return Ok(Reverted { places, diff: String::new() });
    };
    // What the base has taken over, as when a pull request below this one is merged, is still there.
    let pushed: HashSet<Place<'_>> = push.manifest().items.iter().map(place_of).collect();
    places.retain(|place| pushed.contains(place));
    Ok(Reverted { diff: diff_of(&push, &places), places })
}

impl Reverted<'_> {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The items that share a file with a reverted part, name it, or are named by it. `codes` has each item's code.
    pub fn affected_items(&self, change: &Change, codes: &[String]) -> Vec<ItemId> {
        let paths: HashSet<&RepoPath> = self.places.iter().map(|(path, _)| *path).collect();
        let names: HashSet<&str> =
            self.places.iter().filter_map(|(_, symbol)| symbol.map(own_name)).collect();
        let mentioned: HashSet<&str> = identifiers(&self.diff).collect();
        let is_affected = |(item, code): &(&Item, &String)| {
            item.lines > 0
                && (paths.contains(&item.path)
                    || identifiers(code).any(|word| names.contains(word))
                    || item.symbol.as_deref().is_some_and(|symbol| mentioned.contains(own_name(symbol))))
        };
        if self.is_empty() {
            return Vec::new();
        }
        change.manifest().items.iter().zip(codes).filter(is_affected).map(|(item, _)| item.id).collect()
    }

    pub fn describe(&self) -> String {
        list("Taken back", &self.places) + &self.diff
    }
}

/// What the base changed in the code of these items.
pub async fn describe_rebased(
    checkout: &Checkout,
    ledger: &Ledger,
    items: &[&Item],
) -> Result<String, git::Error> {
    let places: BTreeSet<Place<'_>> = items.iter().copied().map(place_of).collect();
    let base_change = changes_at(checkout, ledger.base.as_ref(), checkout.base(), &places).await?;
    let diff = base_change.map(|change| diff_of(&change, &places)).unwrap_or_default();
    Ok(list("Changed by the base", &places) + &diff)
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
    let (Some(from), Some(to), false) = (from, to, places.is_empty()) else { return Ok(None) };
    let paths = places.iter().map(|(path, _)| (*path).clone()).collect();
    match checkout.diff_between(from, to, Some(paths)).await? {
        Some(diff) => change_of(diff).await.map(Some),
        None => Ok(None),
    }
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
