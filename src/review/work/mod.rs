//! Which items of a head still need a review, given what the ledger has as covered.

mod indirect;

use std::collections::{BTreeSet, HashMap};

use super::Prepared;
use super::depth::{Depths, Division};
use crate::change::{Change, Plan};
use crate::domain::ledger::ReviewedItem;
use crate::domain::text::digest;
use crate::domain::{Depth, Item, ItemId, Ledger, Location, Strategy};
use crate::git::{self, Checkout};

pub struct Work {
    /// The items to review now.
    pub items: BTreeSet<ItemId>,
    /// Every item was asked for, covered or not.
    pub is_full: bool,
    /// How many others an earlier review covered.
    pub carried: usize,
    pub division: Division,
    pub plan: Plan,
    pub depths: Depths,
    pub depth: Depth,
    pub depth_reason: String,
    /// The push took back an edit to code.
    pub reverts_code: bool,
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
    let codes = change.code_of_items();
    let earlier: HashMap<&str, &ReviewedItem> =
        ledger.items.iter().map(|item| (item.patch_id.as_str(), item)).collect();
    let base_moved = ledger.base.as_ref() != checkout.base();

    let (mut items, mut rebased, mut snapshot) = (BTreeSet::new(), Vec::new(), Vec::new());
    for (item, code) in all.iter().zip(&codes) {
        let now = ReviewedItem {
            path: item.path.clone(),
            symbol: item.symbol.clone(),
            patch_id: item.patch_id.clone(),
            changed_lines: item.lines,
            code: digest([code]),
            depth: depths.of(&item.path),
        };
        let before = earlier.get(item.patch_id.as_str());
        let base_changed_its_code = base_moved && before.is_some_and(|before| before.code != now.code);
        let needs_more_depth = before.is_some_and(|before| before.depth < now.depth);
        if base_changed_its_code {
            rebased.push(item);
        }
        if full || !ledger.covered.contains(&item.patch_id) || base_changed_its_code || needs_more_depth {
            items.insert(item.id);
        }
        snapshot.push(now);
    }

    let reverted = indirect::reverted(checkout, change, ledger).await?;
    let affected = reverted.affected_items(change, &codes);
    if !reverted.is_empty() && affected.is_empty() && items.is_empty() {
        // A guard such as a middleware protects code that never names it.
        items.extend(all.iter().map(|item| item.id));
    }
    items.extend(affected);
    let indirect_changes =
        reverted.describe() + &indirect::describe_rebased(checkout, ledger, &rebased).await?;

    let due: Vec<&Item> = all.iter().filter(|item| items.contains(&item.id)).collect();
    let carried = all.len() - due.len();
    let division = depths.divide(&due);
    let (depth, depth_reason) = if due.is_empty() {
        depths.explain(&Vec::from_iter(all), "the change")
    } else {
        depths.explain(&due, if carried == 0 { "the change" } else { "this push" })
    };
    let plan = plan(change, &due, &division);
    Ok(Work {
        items,
        is_full: full,
        carried,
        division,
        plan,
        depths,
        depth,
        depth_reason,
        reverts_code: !reverted.is_empty(),
        indirect_changes,
        snapshot,
    })
}

fn plan(change: &Change, due: &[&Item], division: &Division) -> Plan {
    if !division.thorough.is_empty() {
        return change.plan(&division.thorough);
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
