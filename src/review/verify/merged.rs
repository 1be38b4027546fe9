//! Combines a group into one candidate for a verifier, who may find that the consolidator merged it wrongly.

use crate::domain::{Finding, Severity};
use crate::review::candidate::{Candidate, FindingText};
use crate::review::history::History;
use crate::review::merge::Group;

/// Further parts of a group are shown by their titles.
const MAX_SHOWN_IN_FULL: usize = 8;

pub struct MergedGroup {
    /// The best wording, with the highest severity, the first fix and every dispute of all members.
    pub candidate: Candidate,
    /// The member whose title and body are used.
    pub lead: Candidate,
    /// The highest severity among the findings that only a model merged. `None` if all are exact duplicates.
    highest_severity: Option<Severity>,
    /// The exact duplicates of the lead.
    own: Group,
    /// The rest, in the order in which the verifier is shown them.
    others: Vec<Group>,
}

impl MergedGroup {
    /// `first` is the finding that this group was split from, if any. Returns `None` for a group without members.
    pub fn of(group: &Group, first: Option<&Finding>, history: &History) -> Option<Self> {
        let best = group.members.first()?;
        let fixer = group.members.iter().find(|member| member.fix.is_some()).unwrap_or(best);
        // The finding is placed where its fix applies. If that is another file, that member's text is used too.
        let lead = if fixer.location.path == best.location.path { best } else { fixer };
        let mut candidate = Candidate { title: lead.title.clone(), body: lead.body.clone(), ..fixer.clone() };
        candidate.disputes = group.members.iter().flat_map(|member| member.disputes.clone()).collect();
        for member in &group.members {
            candidate.severity = candidate.severity.max(member.severity);
            candidate.category = candidate.category.min(member.category);
            candidate.is_outside_push &= member.is_outside_push;
        }

        let mut others = group.clone().into_exact_duplicates(history);
        let has_lead = |part: &Group| part.members.iter().any(|member| member.duplicates(&lead.into()));
        let own = others.remove(others.iter().position(has_lead)?);
        let texts = others.iter().filter_map(|part| part.text(history));
        let texts: Vec<_> = texts.chain(first.map(FindingText::from)).collect();
        let describe = |(index, text): (usize, &FindingText<'_>)| {
            if index < MAX_SHOWN_IN_FULL { text.for_comparison() } else { text.headline() + "\n" }
        };
        candidate.merged_with = texts.iter().enumerate().map(describe).collect();
        let highest_severity = texts.iter().map(|it| it.severity.max(candidate.severity)).max();
        Some(Self { candidate, lead: lead.clone(), highest_severity, own, others })
    }

    /// Whether a wrong merge could hide a finding that is this severe.
    pub fn needs_checking(&self, serious: Severity) -> bool {
        self.highest_severity >= Some(serious)
    }

    /// Whether the verifier's `numbers` include that of the `first` finding, which comes after the group's own parts.
    pub fn includes_first(&self, numbers: &[usize]) -> bool {
        numbers.contains(&(self.others.len() + 1))
    }

    /// Splits off the parts with these numbers, counted from 1. Returns the remaining group and the split-off parts.
    pub fn detach(self, numbers: &[usize]) -> (Group, Vec<Group>) {
        let mut kept = self.own;
        let mut detached = Vec::new();
        for (number, part) in (1..).zip(self.others) {
            if numbers.contains(&number) {
                detached.push(part);
            } else {
                kept.members.extend(part.members);
                kept.ledger_index = kept.ledger_index.or(part.ledger_index);
            }
        }
        (kept, detached)
    }
}
