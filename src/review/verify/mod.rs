//! Verification: a model with a fresh context tries to refute each finding, and settles its severity and wording.

mod batch;
mod citations;
mod verifier;

use futures::future::try_join_all;

use super::candidate::{Candidate, Statement};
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

/// A verifier's answer about a merged group.
enum Checked {
    Decided(Outcome),
    /// The group holds more than one defect.
    WronglyMerged,
}

/// A group that awaits its verifier.
struct Pending {
    group: Group,
    /// The decision, by index, on the group that these members were split from.
    split_from: Option<usize>,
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
    let mut pending: Vec<_> = groups.into_iter().map(|group| Pending { group, split_from: None }).collect();
    while !pending.is_empty() {
        let (mut due, mut candidates) = (Vec::new(), Vec::new());
        for Pending { group, split_from } in std::mem::take(&mut pending) {
            let Some(mut candidate) = group.merged(history) else { continue };
            let is_doubtful = candidate.severity >= serious && !candidate.merged_with.is_empty();
            if is_on_record(&group, history) && !is_doubtful {
                decisions.push(Decision {
                    members: group.members,
                    known: group.known,
                    outcome: Outcome::Repeated,
                });
                continue;
            }
            if let Some(Outcome::Stands(first)) = split_from.map(|index| &decisions[index].outcome) {
                candidate.merged_with.push(Statement::from(&**first).for_comparison());
            }
            due.push(Pending { group, split_from });
            candidates.push(candidate);
        }

        let results = verify_each(session, &candidates, serious).await?;
        for ((verified, candidate), checked) in due.into_iter().zip(&candidates).zip(results) {
            match checked {
                Checked::Decided(outcome) => {
                    pending.extend(decide(verified, candidate, outcome, &mut decisions))
                }
                Checked::WronglyMerged => {
                    let parts = verified.group.split(history).into_iter();
                    pending.extend(parts.map(|group| Pending { group, split_from: None }));
                }
            }
        }
    }
    Ok(decisions)
}

/// Records the outcome for a group, and returns the members that it leaves open.
fn decide(
    verified: Pending,
    candidate: &Candidate,
    outcome: Outcome,
    decisions: &mut Vec<Decision>,
) -> Option<Pending> {
    let Pending { group, split_from } = verified;
    let (members, rest): (Vec<_>, Vec<_>) =
        group.members.into_iter().partition(|member| settles(&outcome, candidate, member));
    let mut rest = Pending { group: Group { members: rest, known: group.known }, split_from };

    let first = split_from.map(|index| &mut decisions[index]);
    match (first, outcome) {
        // Both are one defect, for which the graver result speaks.
        (Some(first), Outcome::Stands(finding)) if finding.standing != Verification::Unverified => {
            first.members.extend(members);
            if matches!(&first.outcome, Outcome::Stands(earlier) if finding.gravity() > earlier.gravity()) {
                first.outcome = Outcome::Stands(finding);
            }
        }
        (_, outcome) => {
            if matches!(outcome, Outcome::Stands(_)) {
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

/// Whether the outcome for `verified` leaves nothing to ask about a member of its group.
fn settles(outcome: &Outcome, verified: &Candidate, member: &Candidate) -> bool {
    let has_its_words = member.title == verified.title && member.body == verified.body;
    has_its_words
        || member.repeats(&verified.into())
        || match outcome {
            Outcome::Repeated => true,
            Outcome::Refuted(_) => false,
            Outcome::Stands(finding) if finding.standing == Verification::Unverified => true,
            Outcome::Stands(finding) => finding.counts() && member.severity <= finding.severity,
        }
}

/// One result for each candidate, in their order. A merge of `serious` ones is never left to a batch.
async fn verify_each(
    session: &Session,
    candidates: &[Candidate],
    serious: Severity,
) -> Result<Vec<Checked>, Interrupted> {
    let is_for_batch = |it: &Candidate| {
        it.severity == Severity::Suggestion && (it.severity < serious || it.merged_with.is_empty())
    };
    let (suggestions, others): (Vec<_>, Vec<_>) =
        candidates.iter().enumerate().partition(|(_, it)| is_for_batch(it));
    let alone = others.into_iter().map(async |(index, candidate)| {
        Ok::<_, Interrupted>((index, verifier::verify(session, candidate).await?))
    });
    let (mut results, batched) =
        futures::try_join!(try_join_all(alone), batch::verify(session, suggestions))?;
    results.extend(batched);
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, checked)| checked).collect())
}
