//! Asks a model whether a push fixed the open findings. A fix is accepted only with evidence that code can check.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use minijinja::context;

use super::answers::{Verdict, VerdictAnswer};
use super::base_change::BaseChange;
use super::baseline;
use super::candidate::{FindingText, code_names, overlap};
use super::history::History;
use super::prompts::{self, excerpt, fence};
use super::session::Session;
use super::stage_runner::Request;
use super::work::Work;
use crate::agent::Interrupted;
use crate::domain::document::MAX_TEXT_BYTES;
use crate::domain::ledger::{Entry, FixEvidence, State};
use crate::domain::text::shorten;
use crate::domain::{Finding, Location, RepoPath, Sha, Stage};

const MAX_BASE_DIFF: usize = 8000;
const NO_EVIDENCE: &str = "A finding is fixed only by lines that changed since it was last confirmed, and \
                           `evidence` does not quote any. Quote them exactly, or confirm the finding.";

/// No model is called while the patch and the base are unchanged, so repeating a review never clears a finding. A new
/// base causes a recheck if it changed something that the finding mentions, or in a full review.
pub async fn recheck_findings(
    session: &Session,
    work: &Work,
    history: &mut History,
    base_changes: &HashMap<Sha, BaseChange<'_>>,
) -> Result<(), Interrupted> {
    let History { ledger, code_gone, .. } = history;
    let no_baseline = BTreeSet::new();
    let mut rechecks = Vec::new();
    for (index, entry) in ledger.entries.iter_mut().enumerate().filter(|(_, it)| it.state == State::Open) {
        let base_change = entry.base.as_ref().and_then(|base| base_changes.get(base));
        let related_diff = base_change.and_then(|it| it.diff_related_to(&entry.finding));
        let base_may_matter =
            related_diff.is_some() || base_change.is_some_and(|change| work.is_full || change.is_unknown());
        entry.cause_reverted |= names_a_revert(&entry.finding, work);
        let baseline = ledger.baselines.get(&entry.checked).unwrap_or(&no_baseline);
        // An excluded file, such as a lock file, can change without changing the patch id.
        let mut excluded = session.change().manifest().excluded.iter();
        let has_new_excluded_file =
            excluded.any(|file| baseline::has_new_file_change(session.change(), &file.path, baseline));
        if entry.checked != session.patch_id || base_may_matter || has_new_excluded_file {
            let code_is_gone = code_gone.contains(&index);
            let since = ChangesSinceCheck { code_is_gone, baseline, base_change, related_diff };
            rechecks.push(recheck(session, entry, since));
        }
    }
    try_join_all(rechecks).await.map(drop)
}

/// Whether the finding is about unchanged code, and names something that this push reverted.
fn names_a_revert(finding: &Finding, work: &Work) -> bool {
    !finding.location.touches_change
        && code_names(finding).into_iter().any(|name| work.reverted_names.contains(name))
}

/// What has happened since a finding was last confirmed.
struct ChangesSinceCheck<'a> {
    code_is_gone: bool,
    /// The fingerprints of the patch in which it was confirmed.
    baseline: &'a BTreeSet<u32>,
    base_change: Option<&'a BaseChange<'a>>,
    /// The part of the base's change that affects the finding.
    related_diff: Option<String>,
}

async fn recheck(
    session: &Session,
    entry: &mut Entry,
    since: ChangesSinceCheck<'_>,
) -> Result<(), Interrupted> {
    let ChangesSinceCheck { code_is_gone, baseline, base_change, related_diff } = since;
    let finding = &entry.finding;
    // Code that was only deleted leaves no line to quote as evidence.
    let around = baseline::fingerprints_around(session.change(), &finding.location);
    let replaced = around.iter().any(|fingerprint| entry.rewritten || !baseline.contains(fingerprint));
    // Neither does a cause in other code that the push reverted.
    let needs_no_evidence = code_is_gone && !replaced || entry.cause_reverted;
    let evidence = async |answer: &VerdictAnswer| {
        let evidence = answer.evidence.as_ref()?;
        session.locate(&evidence.path, &evidence.quote, evidence.start_line).await
    };
    let own_code = (!code_is_gone).then_some(&finding.location);
    let has_changed = async |by: &Location| {
        let is_own_code = own_code.is_some_and(|own| overlap(own, by));
        let by_the_author = baseline::has_new_line(session.change(), by, own_code, baseline)
            || baseline::was_reverted(session.change(), by, &finding.location, baseline);
        match base_change {
            Some(base) if !by_the_author && !is_own_code => base.touches(by).await,
            _ => by_the_author,
        }
    };
    let locate_fix = async |answer: &VerdictAnswer| {
        let by = evidence(answer).await?;
        has_changed(&by).await.then_some(by)
    };

    let names_changed_file = |answer: &VerdictAnswer| {
        let Some(evidence) = &answer.evidence else { return false };
        let path = RepoPath::new(evidence.path.trim());
        baseline::has_new_file_change(session.change(), &path, baseline)
            || base_change.is_some_and(|base| base.changes_without_lines(&path))
    };
    let has_evidence = async |answer: &VerdictAnswer| {
        needs_no_evidence || names_changed_file(answer) || locate_fix(answer).await.is_some()
    };

    let max_diff = MAX_BASE_DIFF.min(session.judge.max_prompt_bytes(Stage::Verifier) / 4);
    let text = prompts::RECHECK.fill(context! {
        claim => fence(&FindingText::from(finding).in_full()),
        base_changes => fence(&excerpt(&related_diff.unwrap_or_default(), max_diff)), gone => code_is_gone,
    });
    let base = session.base.as_ref().map_or("", Sha::as_str);
    let key = format!("recheck/{}/{}/{base}", finding.id, session.patch_id);
    let request = Request { stage: Stage::Verifier, label: format!("recheck {}", finding.id), key, text };
    let check = async |answer: VerdictAnswer| {
        let lacks_evidence = answer.verdict == Verdict::Rejected && !has_evidence(&answer).await;
        lacks_evidence.then(|| NO_EVIDENCE.to_owned())
    };
    let briefings = session.overviews(Stage::Verifier);
    let Some(answer) = session.judge.ask_first_fit(&briefings, request, check).await?.pop() else {
        return Ok(());
    };

    let is_fixed = answer.verdict == Verdict::Rejected && has_evidence(&answer).await;
    entry.cause_reverted = false;
    if is_fixed {
        entry.state = State::Fixed(FixEvidence {
            code_gone: code_is_gone,
            by: locate_fix(&answer).await,
            reason: shorten(answer.reason.trim(), MAX_TEXT_BYTES),
        });
        return Ok(());
    }
    let moved_to =
        if code_is_gone && answer.verdict == Verdict::Confirmed { evidence(&answer).await } else { None };
    entry.rewritten = code_is_gone && replaced && moved_to.is_none();
    if let Some(location) = moved_to {
        entry.finding.location = location;
    }
    entry.checked.clone_from(&session.patch_id);
    entry.base.clone_from(&session.base);
    Ok(())
}
