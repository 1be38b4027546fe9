//! Verification: a model with a fresh context tries to refute each finding, and settles its severity and wording.

mod batch;
mod citations;
mod verifier;

use futures::future::try_join_all;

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

/// A group that awaits its verifier.
struct Pending {
    group: Group,
    /// The decision, by index, on the group that these members were split from.
    split_from: Option<usize>,
}

/// A wrong merge must not hide a defect. So when a group's wording is refuted, or found milder than another member
/// claims, the members with other words are verified in turn.
pub async fn all(
    session: &Session,
    groups: Vec<Group>,
    history: &History,
) -> Result<Vec<Decision>, Interrupted> {
    let mut decisions: Vec<Decision> = Vec::new();
    let mut pending = Vec::new();
    for group in groups {
        if is_repeat(&group, history) {
            decisions.push(Decision {
                members: group.members,
                known: group.known,
                outcome: Outcome::Repeated,
            });
        } else {
            pending.push(Pending { group, split_from: None });
        }
    }

    while !pending.is_empty() {
        pending.retain(|it| !it.group.members.is_empty());
        let candidates: Vec<_> = pending.iter().filter_map(|it| it.group.merged()).collect();
        let outcomes = verify_each(session, &candidates).await?;
        let verified = std::mem::take(&mut pending).into_iter().zip(candidates).zip(outcomes);
        for ((Pending { group, split_from }, verified), outcome) in verified {
            let (members, rest): (Vec<_>, Vec<_>) =
                group.members.into_iter().partition(|member| settles(&outcome, &verified, member));
            let is_refuted = matches!(outcome, Outcome::Refuted(_));
            let same_defect = split_from.filter(|&index| adds_nothing(&outcome, &decisions[index].outcome));
            let index = match same_defect {
                Some(index) => {
                    decisions[index].members.extend(members);
                    index
                }
                None => {
                    decisions.push(Decision { members, known: group.known, outcome });
                    decisions.len() - 1
                }
            };
            if !rest.is_empty() {
                pending.push(if is_refuted {
                    Pending { group: Group { members: rest, known: group.known }, split_from }
                } else {
                    Pending { group: Group { members: rest, known: None }, split_from: Some(index) }
                });
            }
        }
    }
    Ok(decisions)
}

/// Whether the ledger has the defect as confirmed or dismissed, at this severity or a higher one.
fn is_repeat(group: &Group, history: &History) -> bool {
    group.entry(history).is_some_and(|entry| {
        let is_settled = match entry.state {
            State::Open => entry.finding.counts(),
            State::Dismissed(_) => true,
            State::Fixed(_) => false,
        };
        is_settled && group.members.iter().all(|member| member.severity <= entry.finding.severity)
    })
}

/// Whether the outcome for `verified` leaves nothing to ask about another member of its group.
fn settles(outcome: &Outcome, verified: &Candidate, member: &Candidate) -> bool {
    let has_same_words = member.location == verified.location && member.title == verified.title;
    has_same_words
        || member.repeats(&verified.into())
        || match outcome {
            Outcome::Repeated => true,
            Outcome::Refuted(_) => false,
            Outcome::Stands(finding) if finding.standing == Verification::Unverified => true,
            Outcome::Stands(finding) => finding.counts() && member.severity <= finding.severity,
        }
}

fn adds_nothing(later: &Outcome, first: &Outcome) -> bool {
    match (later, first) {
        (Outcome::Stands(later), Outcome::Stands(first)) => {
            later.standing != Verification::Unverified && later.gravity() <= first.gravity()
        }
        _ => false,
    }
}

/// One outcome for each candidate, in their order.
async fn verify_each(session: &Session, candidates: &[Candidate]) -> Result<Vec<Outcome>, Interrupted> {
    let (suggestions, serious): (Vec<_>, Vec<_>) =
        candidates.iter().enumerate().partition(|(_, it)| it.severity == Severity::Suggestion);
    let alone = serious.into_iter().map(async |(index, candidate)| {
        Ok::<_, Interrupted>((index, verifier::verify(session, candidate).await?))
    });
    let (mut outcomes, batched) =
        futures::try_join!(try_join_all(alone), batch::verify(session, suggestions))?;
    outcomes.extend(batched);
    outcomes.sort_by_key(|(index, _)| *index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}
