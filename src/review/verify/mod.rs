//! Verification: a model with a fresh context tries to refute each finding, and decides its severity and wording.

mod batch;
mod citations;
mod merged;
mod outcome;
mod verifier;

use futures::future::try_join_all;

pub use self::outcome::{Decision, Outcome};

use self::merged::MergedGroup;
use self::outcome::VerifierResult;
use super::candidate::Candidate;
use super::history::History;
use super::legacy_keys;
use super::merge::Group;
use super::session::Session;
use crate::agent::Interrupted;
use crate::domain::ledger::State;
use crate::domain::{Finding, Severity, Verification};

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

/// A wrong merge must not hide a defect. So a verifier may split a group, and if it refutes the lead, or rates it below
/// another member, the differently worded members are verified in turn.
pub async fn all(
    session: &Session,
    groups: Vec<Group>,
    history: &History,
) -> Result<Vec<Decision>, Interrupted> {
    let serious = session.prepared.policy.gate.block_on.min(Severity::Important);
    let mut decisions: Vec<Decision> = Vec::new();
    let mut pending: Vec<_> = groups.into_iter().map(Pending::new).collect();
    while !pending.is_empty() {
        let mut due = Vec::new();
        for Pending { group, split_from } in std::mem::take(&mut pending) {
            let first = split_from.and_then(|index| decisions[index].outcome.finding());
            let Some(merged) = MergedGroup::of(&group, first, history) else { continue };
            if is_already_reported(&group, history) && !merged.needs_checking(serious) {
                decisions.push(Decision { group, outcome: Outcome::Duplicate });
            } else {
                due.push((Pending { group, split_from }, merged));
            }
        }

        let results = verify_each(session, &due, serious).await?;
        for ((verified, merged), result) in due.into_iter().zip(results) {
            match result {
                VerifierResult::Decided(outcome) => {
                    pending.extend(decide(verified, &merged.lead, outcome, &mut decisions))
                }
                VerifierResult::WronglyMerged(numbers) => {
                    let split_from = if merged.includes_first(&numbers) { None } else { verified.split_from };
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
        group.members.into_iter().partition(|member| also_decides(&outcome, lead, member));
    let mut rest = Pending { group: Group { members: rest, ledger_index: group.ledger_index }, split_from };

    // Of two results for one defect, keep only the one that is at least as severe in every respect.
    let covers =
        |a: &Finding, b: &Finding| a.severity >= b.severity && (a.affects_verdict() || !b.affects_verdict());
    let earlier = split_from.and_then(|index| decisions[index].outcome.finding());
    let later = outcome.finding().filter(|finding| finding.status != Verification::Unverified);
    match (split_from, earlier.zip(later)) {
        (Some(index), Some((earlier, later))) if covers(earlier, later) => {
            decisions[index].group.members.extend(members)
        }
        (Some(index), Some((earlier, later))) if covers(later, earlier) => {
            decisions[index].group.members.extend(members);
            decisions[index].outcome = outcome;
        }
        _ => {
            if outcome.finding().is_some() {
                rest.group.ledger_index = None;
                rest.split_from = Some(decisions.len());
            }
            decisions.push(Decision { group: Group { members, ledger_index: group.ledger_index }, outcome });
        }
    }
    (!rest.group.members.is_empty()).then_some(rest)
}

/// Whether the ledger has the defect as confirmed or dismissed, at this severity or a higher one.
fn is_already_reported(group: &Group, history: &History) -> bool {
    group.entry(history).is_some_and(|entry| {
        let is_settled = match entry.state {
            State::Open => entry.finding.affects_verdict(),
            State::Dismissed(_) => !history.may_reopen(group.ledger_index),
            State::Fixed(_) => false,
        };
        is_settled && group.members.iter().all(|member| member.severity <= entry.finding.severity)
    })
}

/// Whether the outcome for a group's `lead` also decides `member`.
fn also_decides(outcome: &Outcome, lead: &Candidate, member: &Candidate) -> bool {
    member.duplicates(&lead.into())
        || match outcome {
            Outcome::Duplicate => true,
            Outcome::Refuted(_) => false,
            Outcome::Upheld(finding) if finding.status == Verification::Unverified => true,
            Outcome::Upheld(finding) => finding.affects_verdict() && member.severity <= finding.severity,
        }
}

/// One result for each group, in order.
async fn verify_each(
    session: &Session,
    due: &[(Pending, MergedGroup)],
    serious: Severity,
) -> Result<Vec<VerifierResult>, Interrupted> {
    let (mut suggestions, mut others) = (Vec::new(), Vec::new());
    for (index, (_, merged)) in due.iter().enumerate() {
        let candidate = &merged.candidate;
        let can_be_batched = candidate.severity == Severity::Suggestion
            && !merged.needs_checking(serious)
            && legacy_keys::verifier(session, candidate).await?.is_none();
        if can_be_batched { suggestions.push((index, candidate)) } else { others.push((index, candidate)) }
    }
    let alone = others.into_iter().map(async |(index, candidate)| {
        Ok::<_, Interrupted>((index, verifier::verify(session, candidate).await?))
    });
    let (mut results, batched) =
        futures::try_join!(try_join_all(alone), batch::verify(session, suggestions))?;
    results.extend(batched);
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
