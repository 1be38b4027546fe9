//! The results of discovery. The results of all passes are combined into one.

use std::collections::BTreeSet;

use crate::domain::{ItemId, Rejected};
use crate::review::candidate::Candidate;
use crate::review::summary::Opening;

#[derive(Default)]
pub struct Discovery {
    pub candidates: Vec<Candidate>,
    /// Raw findings that failed the quote check.
    pub dropped: Vec<Rejected>,
    pub responses: Vec<SuspicionResponse>,
    pub notes: Vec<String>,
    pub strengths: Vec<String>,
    pub opening: Option<Opening>,
    /// Items that an agent was shown and reported on.
    pub reported: BTreeSet<ItemId>,
    /// Items that an agent was to review, in whole or part, and did not report on.
    pub missed: BTreeSet<ItemId>,
    /// The agents that answered, but left an item out even when asked again.
    pub agents_that_skipped_items: BTreeSet<String>,
    /// Items that must be reviewed again because a step failed, such as a sweep or a verifier.
    pub unfinished: BTreeSet<ItemId>,
    pub needs_integration_review: bool,
}

/// What an agent said about one of the suspicions that it was shown.
pub struct SuspicionResponse {
    /// Counted from 1.
    pub suspicion: usize,
    pub role: String,
    /// Absent if the agent confirms it.
    pub dispute: Option<String>,
}

impl Discovery {
    /// Adds what agents found after they were shown these candidates as suspicions.
    pub fn add_reviews(&mut self, mut reviews: Self) {
        for SuspicionResponse { suspicion, role, dispute } in std::mem::take(&mut reviews.responses) {
            let candidate = suspicion.checked_sub(1).and_then(|index| self.candidates.get_mut(index));
            let Some(candidate) = candidate else { continue };
            match dispute {
                Some(reason) => candidate.disputes.push(reason),
                None => candidate.confirmed_by.push(role),
            }
        }
        self.add(reviews);
    }

    pub fn add(&mut self, other: Self) {
        self.candidates.extend(other.candidates);
        self.dropped.extend(other.dropped);
        self.responses.extend(other.responses);
        self.notes.extend(other.notes);
        self.strengths.extend(other.strengths);
        self.opening = self.opening.take().or(other.opening);
        self.reported.extend(other.reported);
        self.missed.extend(other.missed);
        self.agents_that_skipped_items.extend(other.agents_that_skipped_items);
        self.unfinished.extend(other.unfinished);
    }

    /// Every agent reported on every part of the item.
    pub fn covers(&self, item: ItemId) -> bool {
        self.reported.contains(&item) && !self.missed.contains(&item)
    }
}

impl FromIterator<Self> for Discovery {
    fn from_iter<I: IntoIterator<Item = Self>>(discoveries: I) -> Self {
        let mut whole = Self::default();
        discoveries.into_iter().for_each(|discovery| whole.add(discovery));
        whole
    }
}
