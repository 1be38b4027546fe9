//! What a pull request's reviews have established so far, so that the next one need not start over.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::closed::decision_on;
pub use super::closed::{Basis, Decision, DecisionKind, Dismissal, Dismissed, FixEvidence, Fixed};
use super::memory::CodeId;
use super::{Depth, Finding, FindingId, MemoryId, Place, RepoPath, Review, Sha};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Ledger {
    /// The patch ids of the last reviewed head's items that were covered, with their findings verified.
    ///
    /// Older ones are forgotten on purpose: code that comes back must not pass on the strength of a review whose
    /// findings have since been closed.
    pub covered: BTreeSet<String>,
    /// Every item of the last reviewed head, covered or not.
    pub items: Vec<ReviewedItem>,
    /// The last reviewed head, and its merge base.
    pub head: Option<Sha>,
    pub base: Option<Sha>,
    /// What a revert or a rebase changed outside the diff, for as long as the items that it affects are not covered.
    pub unreviewed_changes: String,
    /// The modules were reviewed, in part or whole, but not yet how they fit together.
    #[serde(rename = "integrationOwed")]
    pub needs_integration_review: bool,
    pub entries: Vec<Entry>,
    /// Fingerprints of the changed lines of each patch that an open finding was last checked against.
    pub baselines: BTreeMap<String, BTreeSet<u32>>,
    /// As in the last review, for a later one that reads only a part of the change.
    pub summary: Option<String>,
    pub look_first: Vec<Place>,
    /// The open findings have been compared with the repository's dismissals up to this one.
    pub compared_memory: Option<MemoryId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewedItem {
    pub path: RepoPath,
    pub renamed_from: Option<RepoPath>,
    pub symbol: Option<String>,
    pub patch_id: String,
    /// Sorted fingerprints of its changed lines, by which a later push shows as taking some back.
    pub edits: Vec<u32>,
    /// A digest of the code that the item stands in, which a rebase can change. Earlier releases did not record it.
    pub code: Option<String>,
    pub depth: Depth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub finding: Finding,
    pub state: State,
    /// The id of the whole patch in which the finding was last seen to hold. For a rule's finding, a digest of its cause.
    pub checked: String,
    /// Its quoted code gave way to other code, so the quotation's absence is no sign of a fix.
    pub rewritten: bool,
    /// The merge base on which the finding was last seen to hold.
    #[serde(default)]
    pub base: Option<Sha>,
    /// A push took back code that it names, and it has not been rechecked since.
    #[serde(default)]
    pub cause_reverted: bool,
    /// A verifier found it to be a flaw that an exact revert restores. It counts whenever the change is not one.
    #[serde(default)]
    pub pre_existing_in_revert: bool,
    /// The other titles under which it was raised, before a merge or a verifier chose its wording.
    #[serde(default)]
    pub other_titles: Vec<String>,
    /// What a dismissal is remembered by. Absent if the quoted code is gone.
    #[serde(default)]
    pub code: Option<CodeId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    Open,
    Fixed(FixEvidence),
    Dismissed(Decision),
}

impl Entry {
    pub fn open(finding: Finding, checked: String) -> Self {
        Self {
            finding,
            state: State::Open,
            checked,
            rewritten: false,
            base: None,
            cause_reverted: false,
            pre_existing_in_revert: false,
            other_titles: Vec::new(),
            code: None,
        }
    }
}

impl Ledger {
    /// Earlier releases did not record the reviewed commits and items, so those have to come from a report.
    pub fn is_from_older_release(&self) -> bool {
        let has_model_findings = self.entries.iter().any(|entry| entry.finding.rule.is_none());
        self.items.is_empty() && (has_model_findings || !self.covered.is_empty())
    }

    /// `review` is the last one that wrote this ledger.
    pub fn complete_from(&mut self, review: Review) {
        let items = review.manifest.into_iter().map(|item| ReviewedItem {
            path: item.path,
            renamed_from: None,
            symbol: item.symbol,
            patch_id: item.patch_id,
            // The lines are not known, but that there were some shows when all are taken back.
            edits: if item.lines > 0 { vec![0] } else { Vec::new() },
            code: None,
            depth: Depth::Standard,
        });
        self.items = items.collect();
        for entry in &mut self.entries {
            entry.base.clone_from(&review.base);
        }
        (self.base, self.head) = (review.base, review.head);
    }

    /// Most severe first.
    pub fn open_findings(&self) -> Vec<Finding> {
        let open = self.entries.iter().filter(|entry| entry.state == State::Open);
        let mut open: Vec<_> = open.map(|entry| entry.finding.clone()).collect();
        open.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        open
    }

    pub fn open_entry(&self, id: &FindingId) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.finding.id == *id && entry.state == State::Open)
    }

    /// Only the ledger knows which withdrawals still hold, since each lapses with its evidence.
    pub fn withdrawals(&self) -> Vec<Dismissal> {
        let withdrawal = |entry: &Entry| match &entry.state {
            State::Dismissed(decision) if decision.is_withdrawal() => {
                Some(Dismissal::of(&entry.finding, decision.clone()))
            }
            _ => None,
        };
        self.entries.iter().filter_map(withdrawal).collect()
    }

    pub fn dismiss(&mut self, dismissals: &[Dismissal]) {
        for entry in self.entries.iter_mut().filter(|entry| entry.state == State::Open) {
            if let Some(decision) = decision_on(&entry.finding, dismissals) {
                entry.state = State::Dismissed(decision);
            }
        }
    }
}
