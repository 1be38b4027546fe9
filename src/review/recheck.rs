//! Asks whether a push fixed the open findings. Code decides what may count as a fix.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use minijinja::context;

use super::answers::{Verdict, VerdictAnswer};
use super::candidate::Statement;
use super::carry::Memory;
use super::prompts;
use super::session::Session;
use crate::agent::{Assignment, Interrupted};
use crate::change::Change;
use crate::domain::document::MAX_TEXT_BYTES;
use crate::domain::ledger::{Entry, FixEvidence, State};
use crate::domain::text::{digest, one_line, prefix, shorten};
use crate::domain::{FileDiff, Line, LineKind, Location, Side, Stage};

const NO_EVIDENCE: &str = "A finding is fixed only by lines that changed since it was last confirmed, and \
                           `evidence` does not quote any. Quote them exactly, or confirm the finding.";

/// Nothing is asked while the patch is the same, so asking again never clears a finding.
pub async fn open_findings(session: &Session, memory: &mut Memory) -> Result<(), Interrupted> {
    let Memory { ledger, gone } = memory;
    let none = BTreeSet::new();
    let entries = ledger.entries.iter_mut().enumerate();
    let due = entries.filter(|(_, entry)| entry.state == State::Open && entry.checked != session.patch_id);
    let rechecks: Vec<_> = due
        .map(|(index, entry)| {
            let baseline = ledger.baselines.get(&entry.checked).unwrap_or(&none);
            recheck(session, entry, gone.contains(&index), baseline)
        })
        .collect();
    try_join_all(rechecks).await.map(drop)
}

async fn recheck(
    session: &Session,
    entry: &mut Entry,
    gone: bool,
    baseline: &BTreeSet<u32>,
) -> Result<(), Interrupted> {
    let finding = &entry.finding;
    // Code that was simply taken out leaves no line to point to.
    let around = marks_around(session.change(), &finding.location);
    let replaced = around.iter().any(|mark| entry.rewritten || !baseline.contains(mark));
    let withdrawn = gone && !replaced;
    let evidence = async |answer: &VerdictAnswer| {
        let evidence = answer.evidence.as_ref()?;
        session.locate(&evidence.path, &evidence.quote, evidence.start_line).await
    };
    let own_code = (!gone).then_some(&finding.location);
    let fix = async |answer: &VerdictAnswer| {
        evidence(answer).await.filter(|by| has_new_line(session.change(), by, own_code, baseline))
    };

    let text = prompts::RECHECK.fill(context! { claim => Statement::from(finding).in_full(None), gone });
    let assignment = |briefing| Assignment {
        stage: Stage::Verifier,
        label: format!("recheck {}", finding.id),
        key: format!("recheck/{}/{}", finding.id, session.patch_id),
        briefing,
        text: text.clone(),
    };
    let check = async |answer: VerdictAnswer| {
        let unfounded = answer.verdict == Verdict::Rejected && !withdrawn && fix(&answer).await.is_none();
        unfounded.then(|| NO_EVIDENCE.to_owned())
    };
    let briefings = session.overviews(Stage::Verifier);
    let Some(answer) = session.judgement.ask_under(&briefings, assignment, check).await? else {
        return Ok(());
    };

    let (by, now) = (fix(&answer).await, evidence(&answer).await);
    if answer.verdict == Verdict::Rejected && (withdrawn || by.is_some()) {
        entry.state = State::Fixed(FixEvidence {
            code_gone: gone,
            by,
            reason: shorten(answer.reason.trim(), MAX_TEXT_BYTES),
        });
        return Ok(());
    }
    let moved_to = now.filter(|_| gone && answer.verdict == Verdict::Confirmed);
    entry.rewritten = gone && replaced && moved_to.is_none();
    if let Some(location) = moved_to {
        entry.finding.location = location;
    }
    entry.checked.clone_from(&session.patch_id);
    Ok(())
}

/// Whether `by` holds a line, outside the finding's own code, that the patch of `baseline` did not have.
fn has_new_line(
    change: &Change,
    by: &Location,
    own_code: Option<&Location>,
    baseline: &BTreeSet<u32>,
) -> bool {
    let within = |location: &Location, file: &FileDiff, line: &Line| {
        location.path == file.path
            && line.number(location.side).is_some_and(|number| location.lines.contains(number))
    };
    change.file(&by.path).is_some_and(|file| {
        marks(file).any(|(line, mark)| {
            within(by, file, line)
                && !own_code.is_some_and(|own| within(own, file, line))
                && !baseline.contains(&mark)
        })
    })
}

/// The marks of the definition that held `location`, or of its file if none did.
fn marks_around(change: &Change, location: &Location) -> Vec<u32> {
    let owner = location.symbol.as_deref().map(|symbol| change.lines_of(&location.path, symbol, Side::New));
    let is_inside = |line: &Line| {
        line.new.is_some_and(|number| owner.is_none_or(|lines| lines.is_some_and(|it| it.contains(number))))
    };
    let in_file = change.file(&location.path).into_iter().flat_map(marks);
    in_file.filter(|(line, _)| is_inside(line)).map(|(_, mark)| mark).collect()
}

pub fn baseline(change: &Change) -> BTreeSet<u32> {
    change.files().iter().flat_map(marks).map(|(_, mark)| mark).collect()
}

/// A fingerprint for each changed line and the line after it. It takes in the line before, so that deleting or
/// moving a line which the pull request had added shows too.
fn marks(file: &FileDiff) -> impl Iterator<Item = (&Line, u32)> {
    file.hunks.iter().flat_map(|hunk| {
        let before = std::iter::once(None).chain(hunk.lines.iter().map(Some));
        let pairs = hunk.lines.iter().zip(before);
        pairs.filter_map(|(line, before)| {
            let changed = before.into_iter().chain([line]).filter(|line| line.kind != LineKind::Context);
            let parts: Vec<_> =
                changed.map(|line| format!("{:?}{}", line.kind, one_line(&line.text))).collect();
            let digest = (!parts.is_empty())
                .then(|| digest(parts.iter().map(String::as_str).chain([file.path.as_str()])))?;
            Some((line, u32::from_str_radix(prefix(&digest, 8), 16).ok()?))
        })
    })
}
