//! Finds the current location of each of the ledger's findings at a new head.

use std::collections::BTreeSet;

use super::code_ids::CodeIds;
use super::session::Session;
use crate::domain::ledger::{Basis, Decision, Entry, FixEvidence, State};
use crate::domain::text::same_code;
use crate::domain::{Finding, FindingId, Ledger, LineRange, Location};

/// The ledger, with its locations updated to the head under review.
pub struct History {
    pub ledger: Ledger,
    /// The entries whose quoted code is no longer where it was, by index.
    pub code_gone: BTreeSet<usize>,
    /// The blockers that were withdrawn on an earlier patch, by index. A push can disable the evidence without touching
    /// it, so they are verified again if a reviewer raises them.
    reopenable: BTreeSet<usize>,
    /// A sentence for each closed finding that is open again, other than by a reverted fix.
    pub notices: Vec<String>,
}

impl History {
    /// An id is never reused for another defect, since threads and dismissals refer to it. `others` are findings that
    /// are not in the ledger.
    pub fn unused_id(&self, at: &Location, others: &[Finding]) -> FindingId {
        let earlier = self.ledger.entries.iter().map(|entry| &entry.finding);
        let used: BTreeSet<_> = earlier.chain(others).map(|it| &it.id).collect();
        let id = |nth| FindingId::of(&at.path, at.symbol.as_deref(), &at.quote, nth);
        (0..=used.len()).map(id).find(|id| !used.contains(id)).unwrap_or_else(|| id(0))
    }

    pub fn may_reopen(&self, index: Option<usize>) -> bool {
        index.is_some_and(|index| self.reopenable.contains(&index))
    }

    /// The findings that must not be reported again, with their indices.
    pub fn already_reported(&self) -> impl Iterator<Item = (usize, &Entry)> {
        self.ledger.entries.iter().enumerate().filter(|(index, entry)| match entry.state {
            State::Open => true,
            State::Dismissed(_) => !self.code_gone.contains(index) && !self.reopenable.contains(index),
            State::Fixed(_) => false,
        })
    }

    /// The findings that a new candidate could duplicate. That includes a fixed one whose code still exists, since the
    /// fix may be incomplete.
    pub fn comparable(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let entries = self.ledger.entries.iter().enumerate();
        entries.filter(|(index, entry)| entry.state == State::Open || !self.code_gone.contains(index))
    }
}

pub async fn carry_forward(session: &Session, mut ledger: Ledger) -> History {
    let mut code_gone = BTreeSet::new();
    let mut reopenable = BTreeSet::new();
    let mut notices = Vec::new();
    let mut ids = CodeIds::new(session);
    for (index, entry) in ledger.entries.iter_mut().enumerate() {
        let finding = &mut entry.finding;
        let Some(location) = relocate(session, &finding.location).await else {
            finding.location.anchor = None;
            finding.fix = None;
            code_gone.insert(index);
            continue;
        };
        finding.fix = finding.fix.take().and_then(|fix| session.change().checked_fix(&location, &fix));
        if session.is_restored(&location) {
            finding.pre_existing = entry.pre_existing_in_revert;
        } else {
            finding.pre_existing &= !location.touches_change;
        }
        finding.location = location;
        let id = &finding.id;
        let is_open_again = match &entry.state {
            State::Fixed(evidence) => !fix_is_still_present(session, evidence).await,
            State::Dismissed(Decision {
                basis: Some(Basis::Withdrawn { evidence, definitions }), ..
            }) => {
                let has_lapsed = match relocate(session, evidence).await {
                    None => true,
                    Some(now) => {
                        definitions.is_some()
                            && *definitions != ids.of_definitions(&finding.location, &now).await
                    }
                };
                if has_lapsed {
                    notices.push(format!(
                        "`{id}` is open again, since its code or the code that disproved it has changed."
                    ));
                } else if definitions.is_some() && entry.checked != session.patch_id {
                    reopenable.insert(index);
                }
                has_lapsed
            }
            State::Dismissed(Decision { basis: Some(Basis::Remembered { entry: number, .. }), .. }) => {
                let remembered =
                    session.memories.iter().find(|it| it.id == *number).and_then(|it| it.dismissed.as_ref());
                match remembered {
                    Some(it) if ids.is_same_code(&finding.location, it).await => false,
                    // The changed definition is reviewed as if the finding had never been raised.
                    Some(_) if finding.location.touches_change => {
                        code_gone.insert(index);
                        false
                    }
                    Some(_) => {
                        notices.push(format!(
                            "`{id}` is open, since its code has changed since it was dismissed."
                        ));
                        true
                    }
                    None => {
                        notices.push(format!(
                            "`{id}` is open, since its earlier dismissal is no longer remembered."
                        ));
                        true
                    }
                }
            }
            State::Open | State::Dismissed(_) => false,
        };
        if is_open_again {
            entry.state = State::Open;
        }
    }
    History { ledger, code_gone, reopenable, notices }
}

/// A finding whose code still exists stays fixed only while the lines that fixed it exist too.
async fn fix_is_still_present(session: &Session, evidence: &FixEvidence) -> bool {
    if evidence.code_gone {
        return false;
    }
    match &evidence.by {
        Some(by) => relocate(session, by).await.is_some(),
        // If the reverted cause returns, it is reviewed as new code.
        None => true,
    }
}

/// The current location of the code at `was`, after lines have moved or its file or function was renamed.
async fn relocate(session: &Session, was: &Location) -> Option<Location> {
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
