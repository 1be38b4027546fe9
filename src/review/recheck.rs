//! Asks whether a push fixed the open findings. Code decides what may count as a fix.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use minijinja::context;

use super::answers::{Verdict, VerdictAnswer};
use super::base_change::{BaseChange, BaseChanges};
use super::baseline;
use super::candidate::{Statement, code_names, overlap};
use super::history::History;
use super::prompts::{self, excerpt, fence};
use super::session::Session;
use super::work::Work;
use crate::agent::{Assignment, Interrupted};
use crate::domain::document::MAX_TEXT_BYTES;
use crate::domain::ledger::{Entry, FixEvidence, State};
use crate::domain::text::shorten;
use crate::domain::{Finding, Location, RepoPath, Sha, Stage};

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
        let baseline = ledger.baselines.get(&entry.checked).unwrap_or(&none);
        // Such as a lock file, which is no part of the patch.
        let mut excluded = session.change().manifest().excluded.iter();
        let has_new_excluded_file =
            excluded.any(|file| baseline::has_new_file_change(session.change(), &file.path, baseline));
        if entry.checked != session.patch_id || base_may_matter || has_new_excluded_file {
            let since = Since { code_is_gone: gone.contains(&index), baseline, base_change, related_diff };
            rechecks.push(recheck(session, entry, since));
        }
    }
    try_join_all(rechecks).await.map(drop)
}

/// Whether the finding is about unchanged code, and names something that this push took back.
fn names_a_revert(finding: &Finding, work: &Work) -> bool {
    !finding.location.touches_change
        && code_names(finding).into_iter().any(|name| work.reverted_names.contains(name))
}

/// What has happened since a finding was last confirmed.
struct Since<'a> {
    code_is_gone: bool,
    /// The fingerprints of the patch in which it was confirmed.
    baseline: &'a BTreeSet<u32>,
    base_change: Option<&'a BaseChange<'a>>,
    /// The part of the base's change that bears on the finding.
    related_diff: String,
}

async fn recheck(session: &Session, entry: &mut Entry, since: Since<'_>) -> Result<(), Interrupted> {
    let Since { code_is_gone: gone, baseline, base_change, related_diff } = since;
    let finding = &entry.finding;
    // Code that was simply taken out leaves no line to point to.
    let around = baseline::fingerprints_around(session.change(), &finding.location);
    let replaced = around.iter().any(|fingerprint| entry.rewritten || !baseline.contains(fingerprint));
    // Neither does a cause in other code that the push took out.
    let needs_no_evidence = gone && !replaced || entry.cause_reverted;
    let evidence = async |answer: &VerdictAnswer| {
        let evidence = answer.evidence.as_ref()?;
        session.locate(&evidence.path, &evidence.quote, evidence.start_line).await
    };
    let own_code = (!gone).then_some(&finding.location);
    let has_changed = async |by: &Location| {
        let is_own_code = own_code.is_some_and(|own| overlap(own, by));
        let by_the_author = baseline::has_new_line(session.change(), by, own_code, baseline)
            || baseline::was_taken_back(session.change(), by, &finding.location, baseline);
        match base_change {
            Some(base) if !by_the_author && !is_own_code => base.touches(by).await,
            _ => by_the_author,
        }
    };
    let fix = async |answer: &VerdictAnswer| {
        let by = evidence(answer).await?;
        has_changed(&by).await.then_some(by)
    };

    let names_changed_file = |answer: &VerdictAnswer| {
        let Some(path) = answer.evidence.as_ref().map(|it| RepoPath::new(it.path.trim())) else {
            return false;
        };
        baseline::has_new_file_change(session.change(), &path, baseline)
            || base_change.is_some_and(|base| base.changes_without_lines(&path))
    };
    let is_founded = async |answer: &VerdictAnswer| {
        needs_no_evidence || names_changed_file(answer) || fix(answer).await.is_some()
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
        let unfounded = answer.verdict == Verdict::Rejected && !is_founded(&answer).await;
        unfounded.then(|| NO_EVIDENCE.to_owned())
    };
    let briefings = session.overviews(Stage::Verifier);
    let Some(answer) = session.judging.ask_under(&briefings, assignment, check).await?.pop() else {
        return Ok(());
    };

    let (by, now) = (fix(&answer).await, evidence(&answer).await);
    let is_fixed = answer.verdict == Verdict::Rejected && is_founded(&answer).await;
    entry.cause_reverted = false;
    if is_fixed {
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
