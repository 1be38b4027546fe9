//! Writes the results down: into the ledger for the next review, and into the report for people.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::candidate::{Candidate, PRE_AUDIT};
use super::discover::Discovery;
use super::history::History;
use super::session::Session;
use super::stage_runner::StageRunner;
use super::verify::{Decision, Outcome};
use super::work::Work;
use super::{Finished, Prepared, Refusal, baseline, guidance};
use crate::domain::ledger::{Dismissed, Entry, Fixed, State};
use crate::domain::text::{count, one_line, shorten};
use crate::domain::{
    Cause, Coverage, Finding, FindingId, Gap, Item, Rejected, Report, Review, Suspicion, Verification,
};
use crate::git::Checkout;

const MAX_STRENGTHS: usize = 3;
const MAX_OTHER_TITLES: usize = 10;

pub fn refused(checkout: &Checkout, Refusal { gap, gate }: Refusal) -> Finished {
    let review = Review { gaps: vec![gap], ..blank(checkout) };
    Finished { report: Report::new(review, gate), ledger: None, outage: None }
}

pub fn skipped(checkout: &Checkout, prepared: Prepared) -> Finished {
    let excluded = prepared.change.manifest().excluded.clone();
    let rules: BTreeSet<_> = excluded.iter().map(|file| file.reason.as_str()).collect();
    let rule = match rules.into_iter().collect::<Vec<_>>().join("; ") {
        rules if rules.is_empty() => "there is no difference from the base.".to_owned(),
        rules => format!("every changed file is excluded ({rules})."),
    };
    let review = Review { skipped: Some(rule), excluded, ..blank(checkout) };
    Finished { report: Report::new(review, prepared.policy.gate), ledger: None, outage: None }
}

pub fn finished(
    checkout: &Checkout,
    session: &Session,
    work: &Work,
    mut discovery: Discovery,
    decisions: Vec<Decision>,
    mut history: History,
) -> Finished {
    let Prepared { policy, change, gap, notices, .. } = &session.prepared;
    let model_notices: BTreeSet<_> = session.runners().flat_map(StageRunner::notices).collect();
    let mut review = Review {
        strategy: Some(work.plan.strategy),
        reason: work.plan.reason.clone(),
        depth: Some(work.depth),
        depth_reason: work.depth_reason.clone(),
        summarised: change.manifest().summarised.clone(),
        manifest: change.manifest().items.clone(),
        excluded: change.manifest().excluded.clone(),
        steering_files: guidance::steering_files(change),
        strengths: strengths(&discovery),
        gaps: gap.iter().cloned().chain(session.runners().flat_map(StageRunner::gaps)).collect(),
        notices: notices.iter().cloned().chain(session.briefer.notice()).chain(model_notices).collect(),
        stages: session.runners().flat_map(StageRunner::usage).collect(),
        roles: session.runners().flat_map(StageRunner::roles).collect(),
        seconds: session.started.elapsed().as_secs_f64(),
        ..blank(checkout)
    };
    review.usage = review.stages.iter().map(|stage| stage.usage).sum();

    for dropped in std::mem::take(&mut discovery.dropped) {
        if dropped.found_by.iter().any(|role| role == PRE_AUDIT) {
            let (path, title, reason) = (dropped.path.clone(), dropped.title.clone(), dropped.reason.clone());
            review.suspicions.push(Suspicion { path, title, confirmed: false, finding: None, reason });
        }
        review.rejected.push(dropped);
    }
    for decision in decisions {
        enter(decision, session, &mut history, &mut discovery, &mut review);
    }
    list_findings(&history, &mut review);
    cover(session, work, &discovery, &mut history, &mut review);
    save_baselines(session, &mut history);

    let outage = session.runners().filter_map(StageRunner::outage).max_by_key(|it| it.retry_after);
    Finished { report: Report::new(review, policy.gate), ledger: Some(history.ledger), outage }
}

fn blank(checkout: &Checkout) -> Review {
    Review { base: checkout.base().cloned(), head: checkout.head().cloned(), ..Review::default() }
}

fn strengths(discovery: &Discovery) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let strengths = discovery.strengths.iter().map(|strength| shorten(&one_line(strength), 400));
    strengths.filter(|it| !it.is_empty() && seen.insert(it.to_lowercase())).take(MAX_STRENGTHS).collect()
}

fn enter(
    decision: Decision,
    session: &Session,
    history: &mut History,
    discovery: &mut Discovery,
    review: &mut Review,
) {
    let Decision { members, known, outcome } = decision;
    let roles: BTreeSet<_> = members.iter().flat_map(Candidate::roles).cloned().collect();
    let found_by: Vec<_> = roles.into_iter().collect();

    let (finding, reason) = match outcome {
        Outcome::Repeated => {
            let finding =
                known.and_then(|index| history.ledger.entries.get(index)).map(|it| it.finding.clone());
            review.rejected.extend(finding.iter().filter_map(|finding| reworded(&members, finding)));
            (finding, "It repeats an earlier finding.".to_owned())
        }
        Outcome::Refuted(reason) => {
            review.rejected.extend(members.first().map(|first| first.rejected(reason.clone(), found_by)));
            (None, reason)
        }
        Outcome::Stands(finding) if finding.standing == Verification::Unverified => {
            discovery.unsettled.extend(members.iter().flat_map(|member| member.origin.items.iter()));
            discovery.integration_owed |= members.iter().any(|member| member.origin.items.is_empty());
            let finding = Finding { id: unused_id(&finding, history, review), found_by, ..*finding };
            let is_listed = known.is_some_and(|index| history.ledger.entries[index].state == State::Open);
            if !is_listed {
                review.findings.push(finding.clone());
            }
            (Some(finding), "Its verifier failed.".to_owned())
        }
        Outcome::Stands(finding) => {
            let finding = Finding { id: unused_id(&finding, history, review), found_by, ..*finding };
            let reason = finding.verification.clone();
            let entry = Entry {
                other_titles: members.iter().map(|member| member.title.clone()).collect(),
                finding,
                state: State::Open,
                checked: session.patch_id.clone(),
                rewritten: false,
                cause_reverted: false,
                base: session.base.clone(),
            };
            let title = entry.finding.title.clone();
            let finding = add(entry, known, history);
            if finding.title != title {
                review.rejected.extend(reworded(&members, &finding));
            }
            (Some(finding), reason)
        }
    };
    review.suspicions.extend(members.into_iter().filter(|member| member.role == PRE_AUDIT).map(|member| {
        Suspicion {
            path: member.location.path,
            title: member.title,
            confirmed: finding.as_ref().is_some_and(|finding| finding.standing == Verification::Confirmed),
            finding: finding.as_ref().map(|finding| finding.id.clone()),
            reason: reason.clone(),
        }
    }));
}

/// Where only models hold a candidate to repeat an earlier finding, its words stay on record.
fn reworded(members: &[Candidate], earlier: &Finding) -> Option<Rejected> {
    let member = members.iter().find(|member| !member.repeats(&earlier.into()))?;
    let reason = format!("It repeats the earlier finding {}.", earlier.id);
    Some(member.rejected(reason, member.roles().cloned().collect()))
}

/// Enters a verified finding, and returns it as the ledger then has it. A defect has one entry and one id for good:
/// it opens again if it is back after a fix, or graver than it was when it was dismissed.
fn add(mut entry: Entry, known: Option<usize>, history: &mut History) -> Finding {
    let entries = &mut history.ledger.entries;
    if let Some(old) = known.and_then(|index| entries.get(index)) {
        let is_back = matches!(old.state, State::Fixed(_)) && entry.finding.counts();
        if !is_back && entry.finding.gravity() <= old.finding.gravity() {
            return old.finding.clone();
        }
        entry.finding.id = old.finding.id.clone();
        entry.other_titles.push(old.finding.title.clone());
        entry.other_titles.extend(old.other_titles.iter().cloned());
    }
    let mut seen = BTreeSet::from([entry.finding.title.clone()]);
    entry.other_titles.retain(|title| seen.insert(title.clone()));
    entry.other_titles.truncate(MAX_OTHER_TITLES);

    let finding = entry.finding.clone();
    match known {
        Some(index) => {
            entries[index] = entry;
            history.gone.remove(&index);
        }
        None => entries.push(entry),
    }
    finding
}

/// An id is never given to a second defect, since threads and dismissals go by it.
fn unused_id(finding: &Finding, history: &History, review: &Review) -> FindingId {
    let earlier = history.ledger.entries.iter().map(|entry| &entry.finding);
    let used: BTreeSet<_> = earlier.chain(&review.findings).map(|it| &it.id).collect();
    let at = &finding.location;
    let mut ids = (0..=used.len()).map(|nth| FindingId::of(&at.path, at.symbol.as_deref(), &at.quote, nth));
    ids.find(|id| !used.contains(id)).unwrap_or_else(|| finding.id.clone())
}

fn list_findings(history: &History, review: &mut Review) {
    for (index, Entry { finding, state, .. }) in history.ledger.entries.iter().cloned().enumerate() {
        match state {
            State::Open => review.findings.push(finding),
            State::Fixed(evidence) => review.fixed.push(Fixed { finding, remedy: evidence }),
            State::Dismissed(_) if history.gone.contains(&index) => {}
            State::Dismissed(decision) => review.dismissed.push(Dismissed { finding, decision }),
        }
    }
    let place = |it: &Finding| (it.location.path.clone(), it.location.lines.start);
    review.findings.sort_by_cached_key(|it| (Reverse(it.severity), !it.counts(), it.category, place(it)));
}

/// Coverage, as code has checked it. Only items that need nothing more are remembered as covered.
fn cover(session: &Session, work: &Work, discovery: &Discovery, history: &mut History, review: &mut Review) {
    let items = &session.change().manifest().items;
    let for_models: BTreeSet<_> = work.division.thorough.iter().chain(&work.division.quick).collect();
    let (covered, missed): (Vec<&Item>, _) =
        items.iter().partition(|it| !for_models.contains(&it.id) || discovery.covers(it.id));

    if !discovery.forgetful.is_empty() {
        let agents = discovery.forgetful.iter().cloned().collect::<Vec<_>>().join(", ");
        let named: Vec<_> = missed.iter().take(5).map(|item| format!("`{item}`")).collect();
        let more = if missed.len() > named.len() {
            format!(" and {}", count(missed.len() - 5, "other item"))
        } else {
            String::new()
        };
        let detail = format!("{agents}: asked twice, and gave no report on {}{more}.", named.join(", "));
        review.gaps.push(Gap { cause: Cause::MissedItems, detail });
    }
    let settled = covered.iter().filter(|item| !discovery.unsettled.contains(&item.id));
    history.ledger.covered = settled.map(|item| item.patch_id.clone()).collect();
    let is_unfinished = !missed.is_empty() || !discovery.unsettled.is_empty();
    history.ledger.unreviewed_changes =
        if is_unfinished { work.indirect_changes.clone() } else { String::new() };
    history.ledger.items.clone_from(&work.snapshot);
    (history.ledger.base, history.ledger.head) = (review.base.clone(), review.head.clone());
    history.ledger.integration_owed = discovery.integration_owed;
    review.coverage = Coverage {
        total: items.len(),
        covered: covered.len(),
        carried: work.carried,
        missed: missed.into_iter().cloned().collect(),
    };
}

fn save_baselines(session: &Session, history: &mut History) {
    let ledger = &mut history.ledger;
    // A fixed finding keeps its baseline, since it opens again if the fix is taken back.
    let needed: BTreeSet<_> = ledger.entries.iter().map(|entry| &entry.checked).collect();
    ledger.baselines.retain(|patch_id, _| needed.contains(patch_id));
    // Excluded files are no part of the patch's id, so its baseline is renewed, unless a recheck is still owed.
    let may_write = session.judging.gaps().is_empty() || !ledger.baselines.contains_key(&session.patch_id);
    if needed.contains(&session.patch_id) && may_write {
        ledger.baselines.insert(session.patch_id.clone(), baseline::of(session.change()));
    }
}
