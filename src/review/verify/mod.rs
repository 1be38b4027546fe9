//! Verification: a model with a fresh context tries to refute each finding, and settles its severity and wording.

mod batch;
mod citations;
mod merged;
mod verifier;

use futures::future::try_join_all;

use self::merged::Merged;
use super::candidate::Candidate;
use super::history::History;
use super::merge::Group;
use super::session::Session;
use crate::agent::Interrupted;
use crate::domain::ledger::State;
use crate::domain::{Finding, Severity, Verification};

/// What became of some candidates for one defect.
pub struct Decision {
    pub members: Vec<Candidate>,
    /// The ledger's entry for the same defect, by index.
    pub known: Option<usize>,
    pub outcome: Outcome,
}

pub enum Outcome {
    /// The ledger already says as much.
    Repeated,
    Refuted(String),
    Stands(Box<Finding>),
}

impl Outcome {
    fn finding(&self) -> Option<&Finding> {
        match self {
            Self::Stands(finding) => Some(finding),
            Self::Repeated | Self::Refuted(_) => None,
        }
    }
}

struct Claim {
    candidate: Candidate,
    suits_a_batch: bool,
}

/// A verifier's answer about a merged group.
enum Checked {
    Decided(Outcome),
    /// The numbers of the group's parts that are different defects.
    WronglyMerged(Vec<usize>),
}

/// A group that awaits its verifier.
struct Pending {
    group: Group,
    /// The decision, by index, on the group that these members were split from.
    split_from: Option<usize>,
}

impl Pending {
    fn new(group: Group) -> Self {
        Self { group, split_from: None }
    }
}

/// A wrong merge must not hide a defect. So a verifier may take a group apart, and when a group's wording is refuted,
/// or found milder than another member claims, the members with other words are verified in turn.
pub async fn all(
    session: &Session,
    groups: Vec<Group>,
    history: &History,
) -> Result<Vec<Decision>, Interrupted> {
    let serious = session.prepared.policy.gate.block_on.min(Severity::Important);
    let mut decisions: Vec<Decision> = Vec::new();
    let mut pending: Vec<_> = groups.into_iter().map(Pending::new).collect();
    while !pending.is_empty() {
        let (mut due, mut claims) = (Vec::new(), Vec::new());
        for Pending { group, split_from } in std::mem::take(&mut pending) {
            let first = split_from.and_then(|index| decisions[index].outcome.finding());
            let Some(merged) = Merged::of(&group, first, history) else { continue };
            let merge_needs_checking = merged.at_stake >= Some(serious);
            if is_on_record(&group, history) && !merge_needs_checking {
                decisions.push(Decision {
                    members: group.members,
                    known: group.known,
                    outcome: Outcome::Repeated,
                });
                continue;
            }
            let suits_a_batch = merged.candidate.severity == Severity::Suggestion && !merge_needs_checking;
            claims.push(Claim { candidate: merged.candidate.clone(), suits_a_batch });
            due.push((Pending { group, split_from }, merged));
        }

        let results = verify_each(session, &claims).await?;
        for ((verified, merged), checked) in due.into_iter().zip(results) {
            match checked {
                Checked::Decided(outcome) => {
                    pending.extend(decide(verified, &merged.lead, outcome, &mut decisions))
                }
                Checked::WronglyMerged(numbers) => {
                    let split_from = if merged.names_first(&numbers) { None } else { verified.split_from };
                    let (group, detached) = merged.detach(&numbers);
                    pending.push(Pending { group, split_from });
                    pending.extend(detached.into_iter().map(Pending::new));
                }
            }
        }
    }
    Ok(decisions)
}

/// Records the outcome for a group, and returns the members that it leaves open.
fn decide(
    verified: Pending,
    lead: &Candidate,
    outcome: Outcome,
    decisions: &mut Vec<Decision>,
) -> Option<Pending> {
    let Pending { group, split_from } = verified;
    let (members, rest): (Vec<_>, Vec<_>) =
        group.members.into_iter().partition(|member| settles(&outcome, lead, member));
    let mut rest = Pending { group: Group { members: rest, known: group.known }, split_from };

    // Of two results for one defect, the one that is graver in every respect speaks for both.
    let covers = |a: &Finding, b: &Finding| a.severity >= b.severity && (a.counts() || !b.counts());
    let earlier = split_from.and_then(|index| decisions[index].outcome.finding());
    let later = outcome.finding().filter(|finding| finding.standing != Verification::Unverified);
    match (split_from, earlier.zip(later)) {
        (Some(index), Some((earlier, later))) if covers(earlier, later) => {
            decisions[index].members.extend(members)
        }
        (Some(index), Some((earlier, later))) if covers(later, earlier) => {
            decisions[index].members.extend(members);
            decisions[index].outcome = outcome;
        }
        _ => {
            if outcome.finding().is_some() {
                (rest.group.known, rest.split_from) = (None, Some(decisions.len()));
            }
            decisions.push(Decision { members, known: group.known, outcome });
        }
    }
    (!rest.group.members.is_empty()).then_some(rest)
}

/// Whether the ledger has the defect as confirmed or dismissed, at this severity or a higher one.
fn is_on_record(group: &Group, history: &History) -> bool {
    group.entry(history).is_some_and(|entry| {
        let is_settled = match entry.state {
            State::Open => entry.finding.counts(),
            State::Dismissed(_) => true,
            State::Fixed(_) => false,
        };
        is_settled && group.members.iter().all(|member| member.severity <= entry.finding.severity)
    })
}

/// Whether the outcome for a group's `lead` leaves nothing to ask about a member.
fn settles(outcome: &Outcome, lead: &Candidate, member: &Candidate) -> bool {
    member.repeats(&lead.into())
        || match outcome {
            Outcome::Repeated => true,
            Outcome::Refuted(_) => false,
            Outcome::Stands(finding) if finding.standing == Verification::Unverified => true,
            Outcome::Stands(finding) => finding.counts() && member.severity <= finding.severity,
        }
}

/// One result for each claim, in their order.
async fn verify_each(session: &Session, claims: &[Claim]) -> Result<Vec<Checked>, Interrupted> {
    let (mut suggestions, mut others) = (Vec::new(), Vec::new());
    for (index, Claim { candidate, suits_a_batch }) in claims.iter().enumerate() {
        if *suits_a_batch { suggestions.push((index, candidate)) } else { others.push((index, candidate)) }
    }
    let alone = others.into_iter().map(async |(index, candidate)| {
        Ok::<_, Interrupted>((index, verifier::verify(session, candidate).await?))
    });
    let (mut results, batched) =
        futures::try_join!(try_join_all(alone), batch::verify(session, suggestions))?;
    results.extend(batched);
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, checked)| checked).collect())
}
