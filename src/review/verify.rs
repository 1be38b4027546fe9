//! Verification: a model with a fresh context tries to refute each finding, and settles its severity.

use futures::future::try_join_all;
use minijinja::context;

use super::answers::{Verdict, VerdictAnswer};
use super::candidate::{Candidate, Statement, overlap};
use super::carry::Memory;
use super::merge::{self, Group};
use super::prompts::{self, excerpt};
use super::session::Session;
use crate::agent::{Assignment, Interrupted};
use crate::domain::document::MAX_TEXT_BYTES;
use crate::domain::ledger::State;
use crate::domain::text::{digest, shorten};
use crate::domain::{Finding, FindingId, Stage, Verification};

/// What became of some candidates for one defect.
pub struct Ruling {
    pub members: Vec<Candidate>,
    /// The ledger's entry for the same defect, by index.
    pub known: Option<usize>,
    pub result: Ruled,
}

pub enum Ruled {
    /// The ledger already says as much.
    Repeated,
    Refuted(String),
    Stands(Box<Finding>),
}

pub async fn each(
    session: &Session,
    groups: Vec<Group>,
    memory: &Memory,
) -> Result<Vec<Ruling>, Interrupted> {
    let rulings = try_join_all(groups.into_iter().map(|group| rule_on(session, group, memory))).await?;
    Ok(rulings.into_iter().flatten().collect())
}

/// A wrong merge must not hide a defect. So when a group's first member falls, or turns out to be milder than
/// claimed, the members that make a graver claim about other lines get a verifier of their own.
async fn rule_on(session: &Session, group: Group, memory: &Memory) -> Result<Vec<Ruling>, Interrupted> {
    let entry = merge::entry(&group, memory);
    let Group { members: mut waiting, mut known } = group;
    let mut rulings = Vec::new();
    while let Some(first) = waiting.first().cloned() {
        let settled = entry.filter(|it| known.is_some() && (it.finding.counts() || it.state != State::Open));
        let result = match settled {
            Some(entry) if first.severity <= entry.finding.severity => Ruled::Repeated,
            _ => verify(session, &first).await?,
        };
        let spoken_for = |it: &Candidate| match &result {
            _ if overlap(&it.location, &first.location) => true,
            Ruled::Repeated => true,
            Ruled::Refuted(_) => false,
            Ruled::Stands(finding) if finding.standing == Verification::Unverified => true,
            Ruled::Stands(finding) => finding.counts() && it.severity <= finding.severity,
        };
        let (members, rest) = waiting.into_iter().partition(spoken_for);
        rulings.push(Ruling { members, known: known.take(), result });
        waiting = rest;
    }
    Ok(rulings)
}

async fn verify(session: &Session, candidate: &Candidate) -> Result<Ruled, Interrupted> {
    let Candidate { location, severity, title, body, fix, origin, .. } = candidate.clone();
    let policy = &session.prepared.policy;
    let guidance =
        excerpt(&policy.verifier_guidance.join("\n\n"), session.judgement.room(Stage::Verifier) / 8);
    let fix =
        fix.filter(|_| policy.suggest_fixes).and_then(|fix| session.change().checked_fix(&location, &fix));
    let claim = Statement::from(candidate).in_full(fix.as_deref());
    let assignment = |briefing| Assignment {
        stage: Stage::Verifier,
        label: format!("verifier {}:{} {}", location.path, location.lines, shorten(&title, 40)),
        key: format!("verifier/{}", digest([&claim, &guidance])),
        briefing,
        text: prompts::VERIFIER.fill(
            context! { claim => claim.as_str(), guidance => guidance.as_str(), has_fix => fix.is_some() },
        ),
    };
    let briefings: Vec<_> = [origin.briefing].into_iter().chain(session.overviews(Stage::Verifier)).collect();
    let answer = session.judgement.ask_under(&briefings, assignment, async |_: VerdictAnswer| None).await?;

    let verification =
        answer.as_ref().map(|answer| shorten(answer.reason.trim(), MAX_TEXT_BYTES)).unwrap_or_default();
    let standing = match answer.as_ref().map(|answer| answer.verdict) {
        Some(Verdict::Rejected) => return Ok(Ruled::Refuted(verification)),
        Some(Verdict::Confirmed) => Verification::Confirmed,
        Some(Verdict::Uncertain) => Verification::Uncertain,
        None => Verification::Unverified,
    };
    let answer = answer.as_ref();
    Ok(Ruled::Stands(Box::new(Finding {
        id: FindingId::of(&location.path, location.symbol.as_deref(), &location.quote, 0),
        severity: answer.and_then(|answer| answer.severity).unwrap_or(severity),
        pre_existing: !location.touches_change
            && answer.is_some_and(|answer| answer.pre_existing == Some(true)),
        fix: fix.filter(|_| {
            standing == Verification::Confirmed && answer.is_some_and(|it| it.fix_is_wrong != Some(true))
        }),
        found_by: Vec::new(),
        category: Default::default(),
        location,
        title,
        body,
        standing,
        verification,
    })))
}
