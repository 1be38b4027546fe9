//! Carries the ledger's findings over to a new head: where each of them is now.

use std::collections::BTreeSet;

use super::session::Session;
use crate::domain::ledger::{Entry, FixEvidence, State};
use crate::domain::text::same_code;
use crate::domain::{Ledger, LineRange, Location};

/// The ledger, set against the head under review.
pub struct History {
    pub ledger: Ledger,
    /// The entries whose quoted code is no longer where it was, by index.
    pub gone: BTreeSet<usize>,
}

impl History {
    /// The findings that must not be said again, with their indices.
    pub fn on_record(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.ledger.entries.iter().enumerate().filter(|(index, entry)| match entry.state {
            State::Open => true,
            State::Dismissed(_) => !self.gone.contains(index),
            State::Fixed(_) => false,
        })
    }

    /// The findings that a new candidate could be another report of. A fixed one is among them while its code is
    /// there, since the fix may turn out to be incomplete.
    pub fn comparable(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let entries = self.ledger.entries.iter().enumerate();
        entries.filter(|(index, entry)| entry.state == State::Open || !self.gone.contains(index))
    }
}

pub async fn carry_forward(session: &Session, mut ledger: Ledger) -> History {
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
        if let State::Fixed(evidence) = &entry.state
            && !still_holds(session, evidence).await
        {
            entry.state = State::Open;
        }
    }
    History { ledger, gone }
}

/// For a finding whose code is there: it stays fixed only as long as the lines that fixed it are there too.
async fn still_holds(session: &Session, evidence: &FixEvidence) -> bool {
    match &evidence.by {
        _ if evidence.code_gone => false,
        Some(by) => follow(session, by).await.is_some(),
        // If the cause that was taken back returns, it is reviewed as new code.
        None => true,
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
        let file_left = change.file(&was.path).is_none();
        let may_have_moved = was.touches_change && (file_left || owner_left);
        if !may_have_moved {
            return None;
        }
        let mut found =
            change.files().iter().filter_map(|file| change.locate(&file.path, &was.quote, was.lines.start));
        found.find(|now| same(now) && (file_left || now.symbol == was.symbol))
    };
    match here {
        Some(now) if now.symbol == was.symbol || owner_left => Some(now),
        Some(_) => in_owner().filter(|now| now.symbol == was.symbol),
        None => elsewhere(),
    }
}
