//! The verifier's assignment, and the finding that its verdict makes of a candidate.

use minijinja::context;

use super::{Outcome, VerifierResult, citations};
use crate::agent::{Answer, Interrupted};
use crate::domain::text::{digest, shorten};
use crate::domain::{Finding, FindingId, Location, Severity, Stage, Verification};
use crate::review::answers::{Verdict, VerdictAnswer};
use crate::review::candidate::{Candidate, bounded_body, bounded_title};
use crate::review::prompts::{self, excerpt, fence};
use crate::review::session::Session;
use crate::review::stage_runner::Request;
use crate::review::{legacy_keys, memory};

pub(super) async fn verify(session: &Session, candidate: &Candidate) -> Result<VerifierResult, Interrupted> {
    let Candidate { location, title, .. } = candidate;
    let label = format!("verifier {}:{} {}", location.path, location.lines, shorten(title, 40));
    let answer = ask(session, label, Subject::One(candidate), async |_: VerdictAnswer| None).await?.pop();
    let mut different = answer.as_ref().and_then(|it| it.different_defects.clone()).unwrap_or_default();
    different.retain(|number| (1..=candidate.merged_with.len()).contains(number));
    if !different.is_empty() {
        return Ok(VerifierResult::WronglyMerged(different));
    }
    Ok(VerifierResult::Decided(outcome(session, candidate, answer)))
}

pub enum Subject<'a> {
    One(&'a Candidate),
    /// Numbered from 1.
    Batch(&'a [&'a Candidate]),
}

/// Returns no answers on failure.
pub async fn ask<T: Answer, Objection: Future<Output = Option<String>> + Send>(
    session: &Session,
    label: String,
    subject: Subject<'_>,
    check: impl Fn(T) -> Objection + Send + Sync,
) -> Result<Vec<T>, Interrupted> {
    let (candidates, listing) = match subject {
        Subject::One(candidate) => (vec![candidate], candidate.for_verifier()),
        Subject::Batch(candidates) => {
            let entry = |(number, candidate): (usize, &&Candidate)| {
                let details = candidate.for_verifier();
                format!("[F{number}] {}\n", details.strip_prefix("Title: ").unwrap_or(&details))
            };
            (candidates.to_vec(), (1..).zip(candidates).map(entry).collect())
        }
    };
    let policy = &session.prepared.policy;
    let room = session.judge.max_prompt_bytes(Stage::Verifier);
    let lowest_blocking_severity =
        if policy.gate.max_risk.is_some() { Severity::Suggestion } else { policy.gate.block_on };
    let text = prompts::VERIFIER.fill(context! {
        is_batch => matches!(subject, Subject::Batch(_)),
        claims => fence(&listing),
        cited => fence(&citations::cited_lines(session, &candidates, room / 8).await),
        guidance => excerpt(&policy.verifier_guidance.join("\n\n"), room / 8),
        dismissals => fence(&memory::related_dismissals(session, &candidates, room / 8)),
        is_revert => session.reverts.is_some(),
        outside_push => candidates.iter().any(|it| it.is_outside_push),
        blocking => lowest_blocking_severity.to_string(),
        is_merged => matches!(subject, Subject::One(candidate) if !candidate.merged_with.is_empty()),
    });
    let origin = candidates.first().map(|candidate| &candidate.origin);
    let code_id = origin.map_or("", |origin| &origin.code_id);
    // The first is the one under which the candidates were raised, which the provider has cached.
    let mut briefings = Vec::from_iter(origin.map(|it| it.briefing.clone()));
    briefings.extend(session.overviews(Stage::Verifier));
    let legacy_key = match subject {
        Subject::One(candidate) => legacy_keys::verifier(session, candidate).await?,
        Subject::Batch(_) => None,
    };
    let key = legacy_key.unwrap_or_else(|| format!("verifier/{}", digest([&text, code_id])));
    session.judge.ask_first_fit(&briefings, Request { stage: Stage::Verifier, label, key, text }, check).await
}

/// Without an answer, the finding is kept as unverified.
pub fn outcome(session: &Session, candidate: &Candidate, answer: Option<VerdictAnswer>) -> Outcome {
    let Location { path, symbol, quote, .. } = &candidate.location;
    let mut finding = Finding {
        id: FindingId::of(path, symbol.as_deref(), quote, 0),
        location: candidate.location.clone(),
        severity: candidate.severity,
        category: candidate.category,
        title: candidate.title.clone(),
        body: candidate.body.clone(),
        status: Verification::Unverified,
        pre_existing: false,
        verification: String::new(),
        fix: None,
        found_by: Vec::new(),
        rule: None,
    };
    let Some(answer) = answer else { return Outcome::Upheld(finding.into()) };

    finding.verification = bounded_body(&answer.reason);
    finding.status = match answer.verdict {
        Verdict::Rejected => return Outcome::Refuted(finding.verification),
        Verdict::Confirmed => Verification::Confirmed,
        Verdict::Uncertain => Verification::Uncertain,
    };
    finding.severity = answer.severity.unwrap_or(finding.severity);
    let is_restored = session.is_restored(&candidate.location);
    finding.pre_existing = if is_restored {
        answer.pre_existing != Some(false)
    } else {
        !candidate.location.touches_change && answer.pre_existing == Some(true)
    };
    // Models fill in an empty string for what they mean to leave out.
    if let Some(title) = answer.title.filter(|title| !title.trim().is_empty()) {
        finding.title = bounded_title(&title);
    }
    if let Some(body) = answer.body.filter(|body| !body.trim().is_empty()) {
        finding.body = bounded_body(&body);
    }
    if let Some(fix) = &candidate.fix
        && answer.verdict == Verdict::Confirmed
        && answer.fix_is_wrong != Some(true)
        // Other changed lines can never be pre-existing, so the fix's wider range must not include any.
        && !(finding.pre_existing && fix.location.touches_change && !is_restored)
    {
        finding.location = fix.location.clone();
        finding.fix = Some(fix.code.clone());
    }
    Outcome::Upheld(finding.into())
}
