//! Asks whether a push fixed the open findings. Code decides what may count as a fix.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use minijinja::context;

use super::answers::{Verdict, VerdictAnswer};
use super::base_change::{BaseChange, BaseChanges};
use super::candidate::{Statement, overlap};
use super::history::History;
use super::prompts::{self, excerpt, fence};
use super::session::Session;
use super::work::Work;
use crate::agent::{Assignment, Interrupted};
use crate::change::Change;
use crate::change::context::identifiers;
use crate::domain::document::MAX_TEXT_BYTES;
use crate::domain::ledger::{Entry, FixEvidence, State};
use crate::domain::text::{one_line, short_digest, shorten};
use crate::domain::{FileDiff, Finding, Line, LineKind, Location, RepoPath, Sha, Side, Stage};

const MAX_BASE_DIFF: usize = 8000;
const NO_EVIDENCE: &str = "A finding is fixed only by lines that changed since it was last confirmed, and \
                           `evidence` does not quote any. Quote them exactly, or confirm the finding.";

/// Nothing is asked while the patch and the base are the same, so asking again never clears a finding. A base that
/// has moved is a reason to ask if it changed something that the finding names, or in a full review.
pub async fn open_findings(
    session: &Session,
    work: &Work,
    history: &mut History,
    base_changes: &BaseChanges<'_>,
) -> Result<(), Interrupted> {
    let History { ledger, gone } = history;
    let none = BTreeSet::new();
    let mut rechecks = Vec::new();
    for (index, entry) in ledger.entries.iter_mut().enumerate().filter(|(_, it)| it.state == State::Open) {
        let base_change = base_changes.since(entry);
        let related_diff = base_change.map(|it| it.diff_related_to(&entry.finding)).unwrap_or_default();
        let base_may_matter =
            !related_diff.is_empty() || base_change.is_some_and(|change| work.is_full || change.is_unknown());
        entry.cause_reverted |= names_a_revert(&entry.finding, work);
        if entry.checked != session.patch_id || base_may_matter {
            let baseline = ledger.baselines.get(&entry.checked).unwrap_or(&none);
            let since = Since { code_is_gone: gone.contains(&index), baseline, base_change, related_diff };
            rechecks.push(recheck(session, entry, since));
        }
    }
    try_join_all(rechecks).await.map(drop)
}

/// Whether the finding is about unchanged code, and names something that this push took back.
fn names_a_revert(finding: &Finding, work: &Work) -> bool {
    let texts = [&finding.location.quote, &finding.title, &finding.body, &finding.verification];
    let mut words = texts.into_iter().flat_map(|text| identifiers(text));
    !finding.location.touches_change && words.any(|word| work.reverted_names.contains(word))
}

/// What has happened since a finding was last confirmed.
struct Since<'a> {
    code_is_gone: bool,
    /// The marks of the patch in which it was confirmed.
    baseline: &'a BTreeSet<u32>,
    base_change: Option<&'a BaseChange<'a>>,
    /// The part of the base's change that bears on the finding.
    related_diff: String,
}

async fn recheck(session: &Session, entry: &mut Entry, since: Since<'_>) -> Result<(), Interrupted> {
    let Since { code_is_gone: gone, baseline, base_change, related_diff } = since;
    let finding = &entry.finding;
    // Code that was simply taken out leaves no line to point to.
    let around = marks_around(session.change(), &finding.location);
    let replaced = around.iter().any(|mark| entry.rewritten || !baseline.contains(mark));
    // Neither does a cause in other code that the push took out.
    let withdrawn = gone && !replaced || entry.cause_reverted;
    let evidence = async |answer: &VerdictAnswer| {
        let evidence = answer.evidence.as_ref()?;
        session.locate(&evidence.path, &evidence.quote, evidence.start_line).await
    };
    let own_code = (!gone).then_some(&finding.location);
    let has_changed = async |by: &Location| {
        let is_own_code = own_code.is_some_and(|own| overlap(own, by));
        let by_the_author = has_new_line(session.change(), by, own_code, baseline)
            || was_taken_back(session.change(), by, &finding.location, baseline);
        match base_change {
            Some(base) if !by_the_author && !is_own_code => base.touches(by).await,
            _ => by_the_author,
        }
    };
    let fix = async |answer: &VerdictAnswer| {
        let by = evidence(answer).await?;
        has_changed(&by).await.then_some(by)
    };

    let text = prompts::RECHECK.fill(context! {
        claim => fence(&Statement::from(finding).in_full()),
        base_changes => fence(&excerpt(&related_diff, MAX_BASE_DIFF.min(session.judging.room(Stage::Verifier) / 4))),
        gone,
    });
    let base = session.base.as_ref().map_or("", Sha::as_str);
    let assignment = |briefing| Assignment {
        stage: Stage::Verifier,
        handover: String::new(),
        label: format!("recheck {}", finding.id),
        key: format!("recheck/{}/{}/{base}", finding.id, session.patch_id),
        briefing,
        text: text.clone(),
    };
    let check = async |answer: VerdictAnswer| {
        let unfounded = answer.verdict == Verdict::Rejected && !withdrawn && fix(&answer).await.is_none();
        unfounded.then(|| NO_EVIDENCE.to_owned())
    };
    let briefings = session.overviews(Stage::Verifier);
    let Some(answer) = session.judging.ask_under(&briefings, assignment, check).await?.pop() else {
        return Ok(());
    };

    let (by, now) = (fix(&answer).await, evidence(&answer).await);
    entry.cause_reverted = false;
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
    entry.base.clone_from(&session.base);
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

/// Whether the pull request edited the definition around `by` in the patch of `baseline`, and now no longer does, or
/// does so in another way. Restored code is no added line, so it has no mark of its own.
fn was_taken_back(change: &Change, by: &Location, own_code: &Location, baseline: &BTreeSet<u32>) -> bool {
    let symbol = by.symbol.as_deref();
    let was_edited = baseline.contains(&place_mark(&by.path, symbol));
    let mut items = change.manifest().items.iter();
    match items.find(|item| item.lines > 0 && item.path == by.path && item.symbol.as_deref() == symbol) {
        None => was_edited,
        Some(item) => {
            let is_own_definition = by.path == own_code.path && by.symbol == own_code.symbol;
            was_edited && !is_own_definition && !baseline.contains(&short_digest([item.patch_id.as_str()]))
        }
    }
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
    let lines = change.files().iter().flat_map(marks).map(|(_, mark)| mark);
    let edited = change.manifest().items.iter().filter(|item| item.lines > 0);
    let items = edited
        .flat_map(|it| [place_mark(&it.path, it.symbol.as_deref()), short_digest([it.patch_id.as_str()])]);
    lines.chain(items).collect()
}

fn place_mark(path: &RepoPath, symbol: Option<&str>) -> u32 {
    short_digest(["item", path.as_str(), symbol.unwrap_or_default()])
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
            if parts.is_empty() {
                return None;
            }
            Some((line, short_digest(parts.iter().map(String::as_str).chain([file.path.as_str()]))))
        })
    })
}
