//! What discovery brings in. The harvests of passes add up to that of the review.

use std::collections::BTreeSet;

use crate::domain::{ItemId, Rejected};
use crate::review::candidate::Candidate;

#[derive(Default)]
pub struct Harvest {
    pub candidates: Vec<Candidate>,
    /// Claims that failed the quote check.
    pub dropped: Vec<Rejected>,
    pub notes: Vec<String>,
    pub strengths: Vec<String>,
    /// Items that an agent was shown and reported on.
    pub reported: BTreeSet<ItemId>,
    /// Items that an agent was to review, in whole or part, and did not report on.
    pub missed: BTreeSet<ItemId>,
    /// The agents that answered, and still left an item out.
    pub forgetful: BTreeSet<String>,
    /// Items for which some step other than an agent's report is missing.
    pub unsettled: BTreeSet<ItemId>,
    pub integration_owed: bool,
}

impl Harvest {
    pub fn add(&mut self, other: Self) {
        self.candidates.extend(other.candidates);
        self.dropped.extend(other.dropped);
        self.notes.extend(other.notes);
        self.strengths.extend(other.strengths);
        self.reported.extend(other.reported);
        self.missed.extend(other.missed);
        self.forgetful.extend(other.forgetful);
        self.unsettled.extend(other.unsettled);
    }

    /// Every agent reported on every part of the item.
    pub fn covers(&self, item: ItemId) -> bool {
        self.reported.contains(&item) && !self.missed.contains(&item)
    }
}

impl FromIterator<Self> for Harvest {
    fn from_iter<I: IntoIterator<Item = Self>>(harvests: I) -> Self {
        let mut whole = Self::default();
        harvests.into_iter().for_each(|harvest| whole.add(harvest));
        whole
    }
}
