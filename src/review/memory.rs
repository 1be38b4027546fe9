//! Applies the dismissals that the repository remembers from its pull requests.
//!
//! One covers a finding only if the code is the same, which code checks, and the defect is the same, which takes the same
//! text or a verifier's explicit verdict.

use std::cmp::Reverse;

use minijinja::context;

use super::answers::{BatchAnswer, Verdict, verdict_on};
use super::candidate::{Candidate, FindingText, have_similar_titles};
use super::code_ids::CodeIds;
use super::discover::Discovery;
use super::fitting::Fitting;
use super::history::History;
use super::prompts::{self, fence, quote_lines};
use super::session::Session;
use super::stage_runner::Request;
use crate::agent::Interrupted;
use crate::domain::ledger::{Basis, Decision, Entry, State};
use crate::domain::memory::{Memory, RememberedFinding};
use crate::domain::text::digest;
use crate::domain::{Finding, Stage};

/// Further claims on the same lines are verified as usual.
const MAX_COMPARED: usize = 10;
const MAX_RELATED: usize = 5;

/// Closes the open findings that were dismissed elsewhere. For new candidates, it puts the dismissal in the ledger under
/// their titles, so that they count as its duplicates unless they prove more severe.
pub async fn apply(
    session: &Session,
    discovery: &Discovery,
    history: &mut History,
) -> Result<(), Interrupted> {
    let mut ids = CodeIds::new(session);
    for (memory, remembered) in dismissals(session) {
        if history.already_reported().any(|(_, entry)| is_closed_by(entry, memory)) {
            continue;
        }
        // Asking again about an open finding would be a second chance to clear it.
        let is_new = history.ledger.compared_memory < Some(memory.id);
        let mut open = Vec::new();
        for (index, entry) in history.already_reported().filter(|(_, entry)| entry.state == State::Open) {
            let finding = &entry.finding;
            if finding.severity <= remembered.finding.severity
                && (is_new || has_same_text(&finding.into(), remembered))
                && ids.is_same_code(&finding.location, remembered).await
            {
                open.push((index, finding.clone()));
            }
        }
        let mut candidates = Vec::new();
        for candidate in &discovery.candidates {
            if ids.is_same_code(&candidate.location, remembered).await {
                candidates.push(candidate);
            }
        }

        let open_texts = open.iter().map(|(_, finding)| FindingText::from(finding));
        let claims: Vec<_> = open_texts.chain(candidates.iter().map(|it| FindingText::from(*it))).collect();
        let mut is_same = compare(session, memory, remembered, &claims).await?.into_iter();
        open.retain(|_| is_same.next() == Some(true));
        candidates.retain(|_| is_same.next() == Some(true));

        for (index, _) in &open {
            history.ledger.entries[*index].state = State::Dismissed(memory.later_decision());
        }
        let titles = candidates.iter().map(|candidate| candidate.title.clone());
        if let Some((index, _)) = open.first() {
            history.ledger.entries[*index].other_titles.extend(titles);
        } else if let Some(first) = candidates.first() {
            let id = history.unused_id(&first.location, &[]);
            let finding =
                Finding { id, location: first.location.clone(), fix: None, ..remembered.finding.clone() };
            let state = State::Dismissed(memory.later_decision());
            history.ledger.entries.push(Entry { state, ..session.new_entry(finding, titles.collect()) });
        }
    }
    if session.judge.gaps().is_empty() {
        history.ledger.compared_memory = session.memories.first().map(|memory| memory.id);
    }
    Ok(())
}

/// For a verifier: the dismissals of findings in the same file or with a similar title, the closest first.
pub fn related_dismissals(session: &Session, candidates: &[&Candidate], max_bytes: usize) -> String {
    let closeness = |finding: &Finding| {
        let to = |candidate: &&Candidate| {
            let (ours, theirs) = (&candidate.location, &finding.location);
            let same_file = ours.path == theirs.path;
            (
                have_similar_titles(&candidate.title, &finding.title),
                same_file && ours.symbol == theirs.symbol,
                same_file,
            )
        };
        candidates.iter().map(to).max().unwrap_or_default()
    };
    let mut related: Vec<_> =
        dismissals(session).filter(|(_, it)| closeness(&it.finding) != Default::default()).collect();
    related.sort_by_cached_key(|(_, it)| Reverse(closeness(&it.finding)));
    let entries = related.iter().take(MAX_RELATED).map(|(memory, it)| describe(memory, &it.finding));
    Fitting::of(entries, max_bytes).text
}

fn dismissals(session: &Session) -> impl Iterator<Item = (&Memory, &RememberedFinding)> {
    session.memories.iter().filter_map(|memory| Some((memory, memory.dismissed.as_ref()?)))
}

/// It has no line that starts with `Title:`, which marks the claim that a verifier is to judge.
fn describe(memory: &Memory, finding: &Finding) -> String {
    let text = FindingText::from(finding).for_comparison();
    let (code, reason) = (quote_lines(&finding.location.quote), quote_lines(&memory.decision.reason));
    format!("- {text}Its code:\n{code}Why it was dismissed:\n{reason}")
}

/// Whether the ledger has this dismissal already: from an earlier review, or since it was made on this pull request.
fn is_closed_by(entry: &Entry, memory: &Memory) -> bool {
    let is_its_finding = memory.dismissed.as_ref().is_some_and(|it| it.finding.id == entry.finding.id);
    match &entry.state {
        State::Dismissed(Decision { basis: Some(Basis::Remembered { entry, .. }), .. }) => {
            *entry == memory.id
        }
        State::Dismissed(decision) => is_its_finding && decision.by == memory.decision.by,
        State::Open | State::Fixed(_) => false,
    }
}

/// A title alone says too little: it fits a defect with another trigger just as well.
fn has_same_text(claim: &FindingText<'_>, remembered: &RememberedFinding) -> bool {
    let mut titles = remembered.other_titles.iter().chain([&remembered.finding.title]);
    claim.body == remembered.finding.body
        && titles.any(|title| title.to_lowercase() == claim.title.to_lowercase())
}

/// For each claim, whether it is the dismissed defect.
async fn compare(
    session: &Session,
    memory: &Memory,
    remembered: &RememberedFinding,
    claims: &[FindingText<'_>],
) -> Result<Vec<bool>, Interrupted> {
    let mut is_same: Vec<_> = claims.iter().map(|claim| has_same_text(claim, remembered)).collect();
    let asked: Vec<_> = (0..claims.len()).filter(|index| !is_same[*index]).take(MAX_COMPARED).collect();
    if asked.is_empty() {
        return Ok(is_same);
    }
    let entry = |(number, index): (usize, &usize)| {
        format!("[F{number}] {}\n{}", claims[*index].title, quote_lines(claims[*index].body))
    };
    let text = prompts::SAME_DEFECT.fill(context! {
        dismissed => fence(&describe(memory, &remembered.finding)),
        claims => fence(&(1..).zip(&asked).map(entry).collect::<String>()),
    });
    let label = format!("batch-verifier against remembered entry {}", memory.id);
    let request = Request { stage: Stage::Verifier, label, key: format!("memory/{}", digest([&text])), text };
    let briefings = session.overviews(Stage::Verifier);
    let answers = session.judge.ask_first_fit(&briefings, request, async |_: BatchAnswer| None).await?;
    for (number, index) in (1..).zip(asked) {
        is_same[index] = verdict_on(number, &answers).is_some_and(|it| it.verdict == Verdict::Rejected);
    }
    Ok(is_same)
}
