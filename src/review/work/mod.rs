//! Which items of a head still need a review, given what the ledger has as covered.

mod indirect;

use std::collections::{BTreeSet, HashMap};

use self::indirect::SamePatch;
use super::Prepared;
use super::depth::{Depths, ItemsByDepth};
use crate::agent::prompts::excerpt;
use crate::change::context::ItemCode;
use crate::change::{Change, Plan};
use crate::domain::ledger::ReviewedItem;
use crate::domain::text::digest;
use crate::domain::{Depth, Item, ItemId, Ledger, Location, Strategy};
use crate::git::{self, Checkout};

const MAX_INDIRECT_CHANGES: usize = 12_000;

pub struct Work {
    /// The items to review now.
    pub items: BTreeSet<ItemId>,
    /// Every item was asked for, covered or not.
    pub is_full: bool,
    /// How many others an earlier review covered.
    pub carried: usize,
    pub by_depth: ItemsByDepth,
    pub plan: Plan,
    pub depths: Depths,
    pub depth: Depth,
    pub depth_reason: String,
    /// The names of the definitions and files in which the push reverted an edit.
    pub reverted_names: BTreeSet<String>,
    /// For the briefing: what changed since the last review that the pull request's diff cannot show.
    pub indirect_changes: String,
    /// Every item of the manifest, as the ledger is to record it.
    pub snapshot: Vec<ReviewedItem>,
}

impl Work {
    /// Whether the place lies in code that is under review now, as opposed to code that a later push leaves alone.
    pub fn includes(&self, change: &Change, location: &Location) -> bool {
        self.carried == 0 || change.items_at(location).iter().any(|id| self.items.contains(id))
    }
}

pub async fn remaining(
    checkout: &Checkout,
    prepared: &Prepared,
    ledger: &Ledger,
    full: bool,
) -> Result<Work, git::Error> {
    let Prepared { policy, change, .. } = prepared;
    let all = &change.manifest().items;
    let depths = Depths::new(policy, change);
    let shared = change.clone();
    let codes = tokio::task::spawn_blocking(move || shared.code_of_items()).await?;
    let snapshot: Vec<_> =
        all.iter().zip(&codes).map(|(item, code)| reviewed_item(change, item, code, &depths)).collect();
    let earlier: HashMap<&str, &ReviewedItem> =
        ledger.items.iter().map(|item| (item.patch_id.as_str(), item)).collect();

    let mut items = BTreeSet::new();
    let mut same_patch = Vec::new();
    for (item, now) in all.iter().zip(&snapshot) {
        let before = earlier.get(item.patch_id.as_str());
        let needs_more_depth = before.is_some_and(|before| before.depth < now.depth);
        if full || !ledger.covered.contains(&item.patch_id) || needs_more_depth {
            items.insert(item.id);
        }
        same_patch.extend(before.map(|before| SamePatch { item, before, now }));
    }

    let rebased = indirect::rebased(checkout, ledger, same_patch).await?;
    items.extend(&rebased.items);
    let reverted = indirect::reverted(checkout, &snapshot, ledger).await?;
    items.extend(reverted.affected_items(change, &codes));
    // A guard such as a middleware protects code that never mentions it, so the panel must see every revert.
    let depth_of = |item: &Item| depths.of(&item.path).min(Depth::Standard);
    let due_depth = all.iter().filter(|item| items.contains(&item.id)).map(depth_of).max();
    if !reverted.is_empty() && due_depth < all.iter().map(depth_of).max() {
        items.extend(all.iter().map(|item| item.id));
    }
    let indirect_changes = reverted.describe() + &rebased.description + &ledger.unreviewed_changes;
    let indirect_changes = excerpt(&indirect_changes, MAX_INDIRECT_CHANGES);

    let due: Vec<&Item> = all.iter().filter(|item| items.contains(&item.id)).collect();
    let carried = all.len() - due.len();
    let by_depth = depths.divide(&due);
    let (depth, depth_reason) = if due.is_empty() {
        depths.explain(&Vec::from_iter(all), "the change")
    } else {
        depths.explain(&due, if carried == 0 { "the change" } else { "this push" })
    };
    let plan = plan(change, &due, &by_depth);
    Ok(Work {
        items,
        is_full: full,
        carried,
        by_depth,
        plan,
        depths,
        depth,
        depth_reason,
        reverted_names: reverted.names(),
        indirect_changes,
        snapshot,
    })
}

fn reviewed_item(change: &Change, item: &Item, code: &ItemCode, depths: &Depths) -> ReviewedItem {
    ReviewedItem {
        path: item.path.clone(),
        renamed_from: change.file(&item.path).and_then(|file| file.renamed_from.clone()),
        symbol: item.symbol.clone(),
        patch_id: item.patch_id.clone(),
        edits: code.edits.clone(),
        code: Some(digest([&code.code])),
        depth: depths.of(&item.path),
    }
}

fn plan(change: &Change, due: &[&Item], by_depth: &ItemsByDepth) -> Plan {
    if !by_depth.thorough.is_empty() {
        return change.plan(&by_depth.thorough);
    }
    let mut plan = change.plan(&due.iter().map(|item| item.id).collect::<Vec<_>>());
    if due.is_empty() {
        plan.reason = "every item was reviewed before, with the same patch".to_owned();
    } else if plan.strategy == Strategy::Msal {
        let reason = "below standard depth, a large change is not divided into modules".to_owned();
        plan = Plan { strategy: Strategy::Focused, reason, modules: Vec::new() };
    }
    plan
}
