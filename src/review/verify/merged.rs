//! A group of candidates as one claim for a verifier, who may find that the consolidator merged it wrongly.

use crate::domain::{Finding, Severity};
use crate::review::candidate::{Candidate, Statement};
use crate::review::history::History;
use crate::review::merge::Group;

/// Further parts of a group are shown by their titles.
const MAX_SHOWN_IN_FULL: usize = 8;

pub struct Merged {
    /// The best wording, with the highest severity, the first fix and every dispute of all members.
    pub candidate: Candidate,
    /// The member whose words those are.
    pub lead: Candidate,
    /// The highest severity among all that only a model holds to be one defect. Absent if there is no such merge.
    pub at_stake: Option<Severity>,
    /// What code can tell to be the same as the lead.
    own: Group,
    /// The rest, in the order in which the verifier is shown them.
    others: Vec<Group>,
}

impl Merged {
    /// `first` is the finding that this group's members were merged with before. Nothing if it has none.
    pub fn of(group: &Group, first: Option<&Finding>, history: &History) -> Option<Self> {
        let best = group.members.first()?;
        let fixer = group.members.iter().find(|member| member.fix.is_some()).unwrap_or(best);
        // The finding goes to where its fix applies. In another file, it needs that member's words too.
        let lead = if fixer.location.path == best.location.path { best } else { fixer };
        let mut candidate = Candidate { title: lead.title.clone(), body: lead.body.clone(), ..fixer.clone() };
        candidate.disputes = group.members.iter().flat_map(|member| member.disputes.clone()).collect();
        for member in &group.members {
            candidate.severity = candidate.severity.max(member.severity);
            candidate.category = candidate.category.min(member.category);
            candidate.is_outside_push &= member.is_outside_push;
        }

        let mut others = group.clone().into_exact_repeats(history);
        let has_lead = |part: &Group| part.members.iter().any(|member| member.repeats(&lead.into()));
        let own = others.remove(others.iter().position(has_lead)?);
        let statements = others.iter().filter_map(|part| part.statement(history));
        let statements: Vec<_> = statements.chain(first.map(Statement::from)).collect();
        let describe = |(index, statement): (usize, &Statement<'_>)| {
            if index < MAX_SHOWN_IN_FULL { statement.for_comparison() } else { statement.headline() + "\n" }
        };
        candidate.merged_with = statements.iter().enumerate().map(describe).collect();
        let at_stake = statements.iter().map(|it| it.severity.max(candidate.severity)).max();
        Some(Self { candidate, lead: lead.clone(), at_stake, own, others })
    }

    /// Whether the verifier's `numbers` include that of the `first` finding, which comes after the group's own parts.
    pub fn names_first(&self, numbers: &[usize]) -> bool {
        numbers.contains(&(self.others.len() + 1))
    }

    /// What stays together, and the parts with these numbers, counted from 1, each on its own.
    pub fn detach(self, numbers: &[usize]) -> (Group, Vec<Group>) {
        let (mut kept, mut detached) = (self.own, Vec::new());
        for (number, part) in (1..).zip(self.others) {
            if numbers.contains(&number) {
                detached.push(part);
            } else {
                kept.members.extend(part.members);
                kept.known = kept.known.or(part.known);
            }
        }
        (kept, detached)
    }
}
