//! Carries the ledger over to a new head: where each finding is now, and which items still need a review.

use std::collections::BTreeSet;

use super::session::Session;
use crate::change::{Change, Plan};
use crate::domain::ledger::{Entry, FixEvidence, State};
use crate::domain::text::same_code;
use crate::domain::{Item, ItemId, Ledger, LineRange, Location};

/// The ledger, set against the head under review.
pub struct Memory {
    pub ledger: Ledger,
    /// The entries whose quoted code is no longer where it was, by index.
    pub gone: BTreeSet<usize>,
}

impl Memory {
    /// The findings that must not be said again, with their indices.
    pub fn known(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.ledger.entries.iter().enumerate().filter(|(index, entry)| match entry.state {
            State::Open => true,
            State::Dismissed(_) => !self.gone.contains(index),
            State::Fixed(_) => false,
        })
    }
}

pub struct Work {
    /// The items to review now.
    pub items: Vec<ItemId>,
    /// How many others an earlier review covered with the very same patch.
    pub carried: usize,
    pub plan: Plan,
}

impl Work {
    /// Whether a new finding may be raised there. Code that was reviewed and has not changed is closed to them.
    pub fn reaches(&self, change: &Change, location: &Location) -> bool {
        self.carried == 0 || change.items_at(location).iter().any(|id| self.items.contains(id))
    }
}

pub fn remaining_work(session: &Session, memory: &Memory, full: bool) -> Work {
    let change = session.change();
    let all = &change.manifest().items;
    let due = |item: &&Item| full || !memory.ledger.covered.contains(&item.patch_id);
    let items: Vec<_> = all.iter().filter(due).map(|item| item.id).collect();
    let mut plan = change.plan(&items);
    if items.is_empty() {
        plan.reason = "every item was reviewed before, with the same patch".to_owned();
    }
    Work { carried: all.len() - items.len(), plan, items }
}

pub async fn forward(session: &Session, mut ledger: Ledger) -> Memory {
    let mut gone = BTreeSet::new();
    for (index, entry) in ledger.entries.iter_mut().enumerate() {
        let finding = &mut entry.finding;
        let Some(location) = follow(session, &finding.location).await else {
            (finding.location.anchor, finding.fix) = (None, None);
            gone.insert(index);
            continue;
        };
        finding.fix = finding.fix.take().and_then(|fix| session.change().checked_fix(&location, &fix));
        finding.pre_existing &= !location.touches_change;
        finding.location = location;
        if let State::Fixed(remedy) = &entry.state
            && !still_holds(session, remedy).await
        {
            entry.state = State::Open;
        }
    }
    Memory { ledger, gone }
}

/// For a finding whose code is there: it stays fixed only as long as the lines that fixed it are there too.
async fn still_holds(session: &Session, remedy: &FixEvidence) -> bool {
    match &remedy.by {
        Some(by) if !remedy.code_gone => follow(session, by).await.is_some(),
        _ => false,
    }
}

/// Where the very code of `was` is now, after lines have moved or its file or function was renamed.
async fn follow(session: &Session, was: &Location) -> Option<Location> {
    let change = session.change();
    let same = |now: &Location| {
        same_code(&now.quote, &was.quote)
            && now.side == was.side
            && (now.touches_change || !was.touches_change)
    };
    // Equal lines in another function are other code, unless the function that held them has left the change.
    let owner_left =
        !change.manifest().items.iter().any(|item| item.path == was.path && item.symbol == was.symbol);

    let here = session.locate(was.path.as_str(), &was.quote, was.lines.start).await.filter(same);
    let in_owner = || {
        let LineRange { start, end } = change.lines_of(&was.path, was.symbol.as_deref()?, was.side)?;
        change.locate(&was.path, &was.quote, start.midpoint(end)).filter(same)
    };
    let elsewhere = || {
        let files = change.files().iter().filter(|_| was.touches_change && change.file(&was.path).is_none());
        files.filter_map(|file| change.locate(&file.path, &was.quote, was.lines.start)).find(same)
    };
    match here {
        Some(now) if now.symbol == was.symbol || owner_left => Some(now),
        Some(_) => in_owner().filter(|now| now.symbol == was.symbol),
        None => elsewhere(),
    }
}
