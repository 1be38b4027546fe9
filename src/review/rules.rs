//! Findings that code raises by a rule. They are taken out of the ledger while the models work, so that no model can
//! merge, recheck or close one. Each review raises them afresh, and closes those whose cause has gone.

use std::collections::BTreeSet;

use crate::domain::ledger::{Dismissed, Entry, FixEvidence, Fixed, State};
use crate::domain::{FindingId, Ledger, RepoPath, Review};

const CAUSE_GONE: &str = "The rule no longer finds this in the change.";

pub struct RuleFindings {
    entries: Vec<Entry>,
    /// The causes that are in the change now.
    present: BTreeSet<String>,
}

impl RuleFindings {
    /// `has_checked` tells whether the rules could read a file. If not, its findings stay open.
    pub fn take_from(ledger: &mut Ledger, raised: &[Entry], has_checked: impl Fn(&RepoPath) -> bool) -> Self {
        let mut used_ids: BTreeSet<_> = ledger.entries.iter().map(|entry| entry.finding.id.clone()).collect();
        let mut entries: Vec<_> =
            ledger.entries.extract_if(.., |entry| entry.finding.rule.is_some()).collect();
        let present: BTreeSet<_> = raised.iter().map(|entry| entry.checked.clone()).collect();

        for entry in entries.iter_mut().filter(|it| it.state == State::Open && !present.contains(&it.checked))
        {
            entry.finding.location.anchor = None;
            if has_checked(&entry.finding.location.path) {
                entry.state =
                    State::Fixed(FixEvidence { code_gone: true, by: None, reason: CAUSE_GONE.to_owned() });
            }
        }
        for mut new in raised.iter().cloned() {
            if let Some(earlier) = entries.iter_mut().find(|entry| entry.checked == new.checked) {
                new.finding.id = earlier.finding.id.clone();
                earlier.finding = new.finding;
                if matches!(earlier.state, State::Fixed(_)) {
                    earlier.state = State::Open;
                }
                continue;
            }
            // An id is short enough to be forged, and another finding's would inherit its dismissal.
            let mut nth = 0;
            while !used_ids.insert(new.finding.id.clone()) {
                nth += 1;
                new.finding.id = FindingId::of(&new.finding.location.path, None, &new.checked, nth);
            }
            entries.push(new);
        }
        Self { entries, present }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add_to(self, review: &mut Review, ledger: &mut Ledger) {
        for Entry { finding, state, checked, .. } in self.entries.iter().cloned() {
            match state {
                State::Open => review.findings.push(finding),
                State::Fixed(evidence) => review.fixed.push(Fixed { finding, evidence }),
                State::Dismissed(_) if !self.present.contains(&checked) => {}
                State::Dismissed(decision) => review.dismissed.push(Dismissed { finding, decision }),
            }
        }
        ledger.entries.extend(self.entries);
    }
}
