//! Records the results in the ledger, for the next review, and in the report.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::candidate::{Candidate, PRE_AUDIT};
use super::code_ids::CodeIds;
use super::dependencies::Dependencies;
use super::discover::Discovery;
use super::history::History;
use super::merge::Group;
use super::prepare::{Prepared, Refusal};
use super::rules::RuleFindings;
use super::session::Session;
use super::stage_runner::StageRunner;
use super::verify::{Decision, Outcome};
use super::work::Work;
use super::{Finished, baseline, excerpts, guidance, summary};
use crate::domain::ledger::{Dismissed, Entry, Fixed, State};
use crate::domain::text::{count, one_line, shorten};
use crate::domain::{
    Cause, Coverage, Finding, Gap, Item, Ledger, Rejected, Report, Review, Suspicion, Verification,
};
use crate::git::Checkout;

const MAX_STRENGTHS: usize = 3;
const MAX_OTHER_TITLES: usize = 10;

pub fn refused(checkout: &Checkout, Refusal { gap, gate }: Refusal) -> Finished {
    let review = Review { gaps: vec![gap], ..empty_review(checkout) };
    Finished { report: Report::new(review, gate), ledger: None, outage: None }
}

pub fn skipped(checkout: &Checkout, prepared: Prepared) -> Finished {
    let excluded = prepared.change.manifest().excluded.clone();
    let rules: BTreeSet<_> = excluded.iter().map(|file| file.reason.as_str()).collect();
    let rule = if rules.is_empty() {
        "there is no difference from the base.".to_owned()
    } else {
        format!("every changed file is excluded ({}).", Vec::from_iter(rules).join("; "))
    };
    let review = Review { skipped: Some(rule), excluded, ..empty_review(checkout) };
    Finished { report: Report::new(review, prepared.policy.gate), ledger: None, outage: None }
}

pub async fn finished(
    checkout: &Checkout,
    session: &Session,
    work: &Work,
    mut discovery: Discovery,
    decisions: Vec<Decision>,
    mut history: History,
) -> Finished {
    let Prepared { policy, change, gap, notice, .. } = &session.prepared;
    let mut notices = Vec::from_iter(notice.clone());
    notices.append(&mut history.notices);
    notices.extend(session.briefing_builder.notice());
    notices.extend(session.runners().flat_map(StageRunner::notices).collect::<BTreeSet<_>>());
    let mut review = Review {
        strategy: Some(work.plan.strategy),
        reason: work.plan.reason.clone(),
        depth: Some(work.depth),
        depth_reason: work.depth_reason.clone(),
        reverts: session.reverts.clone(),
        summarised: change.manifest().summarised.clone(),
        manifest: change.manifest().items.clone(),
        excluded: change.manifest().excluded.clone(),
        reviewer_config_files: guidance::changed_config_files(change),
        strengths: strengths(&discovery),
        gaps: gap.iter().cloned().chain(session.runners().flat_map(StageRunner::gaps)).collect(),
        notices,
        stages: session.runners().flat_map(|it| it.runner.usage()).collect(),
        roles: session.runners().flat_map(|it| it.runner.roles()).collect(),
        seconds: session.started.elapsed().as_secs_f64(),
        ..empty_review(checkout)
    };
    review.usage = review.stages.iter().map(|stage| stage.usage).sum();

    for dropped in std::mem::take(&mut discovery.dropped) {
        if dropped.found_by.iter().any(|role| role == PRE_AUDIT) {
            let Rejected { path, title, reason, .. } = dropped.clone();
            review.suspicions.push(Suspicion { path, title, confirmed: false, finding: None, reason });
        }
        review.rejected.push(dropped);
    }
    for decision in decisions {
        record_decision(decision, session, &mut history, &mut discovery, &mut review);
    }
    list_findings(&history, &mut review);
    review.excerpts = excerpts::of(session, &review.findings).await;
    record_coverage(session, work, &discovery, &mut history.ledger, &mut review);
    save_baselines(session, &mut history.ledger);
    save_code_ids(session, &mut history).await;
    summary::record(session, work, discovery.opening, &mut history.ledger, &mut review);

    let outage = session.runners().filter_map(StageRunner::outage).max_by_key(|it| it.retry_after);
    Finished { report: Report::new(review, policy.gate), ledger: Some(history.ledger), outage }
}

/// Adds what code found in the lock files, and judges the review again.
pub fn with_rules(finished: Finished, dependencies: Dependencies, rule_findings: RuleFindings) -> Finished {
    let Finished { report: Report { mut review, gate, .. }, mut ledger, outage } = finished;
    dependencies.add_to(&mut review);
    if let Some(ledger) = &mut ledger {
        rule_findings.add_to(&mut review, ledger);
    }
    sort_findings(&mut review);
    if !(review.findings.is_empty() && review.dismissed.is_empty() && review.gaps.is_empty()) {
        review.skipped = None;
    }
    if review.skipped.is_some() && !review.dependencies.is_empty() && review.unread_files().is_empty() {
        review.skipped = Some("only lock files changed, and no rule found anything in them.".to_owned());
    }
    Finished { report: Report::new(review, gate), ledger, outage }
}

fn empty_review(checkout: &Checkout) -> Review {
    Review { base: checkout.base().cloned(), head: checkout.head().cloned(), ..Review::default() }
}

fn strengths(discovery: &Discovery) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let strengths = discovery.strengths.iter().map(|strength| shorten(&one_line(strength), 400));
    strengths.filter(|it| !it.is_empty() && seen.insert(it.to_lowercase())).take(MAX_STRENGTHS).collect()
}

fn record_decision(
    decision: Decision,
    session: &Session,
    history: &mut History,
    discovery: &mut Discovery,
    review: &mut Review,
) {
    let Decision { group: Group { members, ledger_index }, outcome } = decision;
    let roles: BTreeSet<_> = members.iter().flat_map(Candidate::roles).cloned().collect();
    let found_by: Vec<_> = roles.into_iter().collect();

    let (finding, reason) = match outcome {
        Outcome::Duplicate => {
            let earlier = ledger_index.map(|index| &history.ledger.entries[index].finding);
            review.rejected.extend(earlier.and_then(|finding| rejected_duplicate(&members, finding)));
            (earlier.cloned(), "It repeats an earlier finding.".to_owned())
        }
        Outcome::Refuted(reason) => {
            review.rejected.extend(members.first().map(|first| first.rejected(reason.clone(), found_by)));
            (None, reason)
        }
        Outcome::Upheld(finding) if finding.status == Verification::Unverified => {
            discovery.unfinished.extend(members.iter().flat_map(|member| member.origin.items.iter()));
            discovery.needs_integration_review |= members.iter().any(|member| member.origin.items.is_empty());
            let finding =
                Finding { id: history.unused_id(&finding.location, &review.findings), found_by, ..*finding };
            let is_listed =
                ledger_index.is_some_and(|index| history.ledger.entries[index].state == State::Open);
            if !is_listed {
                review.findings.push(finding.clone());
            }
            (Some(finding), "Its verifier failed.".to_owned())
        }
        Outcome::Upheld(finding) => {
            let finding =
                Finding { id: history.unused_id(&finding.location, &review.findings), found_by, ..*finding };
            let reason = finding.verification.clone();
            let entry =
                session.new_entry(finding, members.iter().map(|member| member.title.clone()).collect());
            let title = entry.finding.title.clone();
            let finding = upsert_entry(entry, ledger_index, history);
            if finding.title != title {
                review.rejected.extend(rejected_duplicate(&members, &finding));
            }
            (Some(finding), reason)
        }
    };
    for Candidate { location, title, .. } in members.into_iter().filter(|member| member.role == PRE_AUDIT) {
        review.suspicions.push(Suspicion {
            path: location.path,
            title,
            confirmed: finding.as_ref().is_some_and(|finding| finding.status == Verification::Confirmed),
            finding: finding.as_ref().map(|finding| finding.id.clone()),
            reason: reason.clone(),
        });
    }
}

/// If only a model judged a candidate to be a duplicate, its text is kept among the rejected findings.
fn rejected_duplicate(members: &[Candidate], earlier: &Finding) -> Option<Rejected> {
    let member = members.iter().find(|member| !member.duplicates(&earlier.into()))?;
    let reason = format!("It repeats the earlier finding {}.", earlier.id);
    Some(member.rejected(reason, member.roles().cloned().collect()))
}

/// Adds or updates the ledger entry for a verified finding, and returns the stored finding. A defect keeps its entry
/// and id. It reopens if it returns after a fix or a withdrawal, or is more severe than when it was dismissed.
fn upsert_entry(mut entry: Entry, ledger_index: Option<usize>, history: &mut History) -> Finding {
    let may_reopen = history.may_reopen(ledger_index);
    let entries = &mut history.ledger.entries;
    if let Some(old) = ledger_index.and_then(|index| entries.get(index)) {
        let is_back = (may_reopen || matches!(old.state, State::Fixed(_))) && entry.finding.affects_verdict();
        if !is_back && entry.finding.verdict_rank() <= old.finding.verdict_rank() {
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
    match ledger_index {
        Some(index) => {
            entries[index] = entry;
            history.code_gone.remove(&index);
        }
        None => entries.push(entry),
    }
    finding
}

fn list_findings(history: &History, review: &mut Review) {
    for (index, Entry { finding, state, .. }) in history.ledger.entries.iter().cloned().enumerate() {
        match state {
            State::Open => review.findings.push(finding),
            State::Fixed(evidence) => review.fixed.push(Fixed { finding, evidence }),
            State::Dismissed(_) if history.code_gone.contains(&index) => {}
            State::Dismissed(decision) => review.dismissed.push(Dismissed { finding, decision }),
        }
    }
    sort_findings(review);
}

fn sort_findings(review: &mut Review) {
    let place = |it: &Finding| (it.location.path.clone(), it.location.lines.start);
    let order = |it: &Finding| (Reverse(it.severity), !it.affects_verdict(), it.category, place(it));
    review.findings.sort_by_cached_key(order);
}

/// Computes coverage. Only items whose every step succeeded are stored as covered.
fn record_coverage(
    session: &Session,
    work: &Work,
    discovery: &Discovery,
    ledger: &mut Ledger,
    review: &mut Review,
) {
    let items = &session.change().manifest().items;
    let for_models: BTreeSet<_> = work.by_depth.thorough.iter().chain(&work.by_depth.quick).collect();
    let (covered, missed): (Vec<&Item>, _) =
        items.iter().partition(|it| !for_models.contains(&it.id) || discovery.covers(it.id));

    if !discovery.agents_that_skipped_items.is_empty() {
        let agents = discovery.agents_that_skipped_items.iter().cloned().collect::<Vec<_>>().join(", ");
        let named: Vec<_> = missed.iter().take(5).map(|item| format!("`{item}`")).collect();
        let mut list = named.join(", ");
        if missed.len() > named.len() {
            list += &format!(" and {}", count(missed.len() - named.len(), "other item"));
        }
        let detail = format!("{agents}: asked twice, and gave no report on {list}.");
        review.gaps.push(Gap { cause: Cause::MissedItems, detail });
    }
    let complete = covered.iter().filter(|item| !discovery.unfinished.contains(&item.id));
    ledger.covered = complete.map(|item| item.patch_id.clone()).collect();
    let is_unfinished = !missed.is_empty() || !discovery.unfinished.is_empty();
    ledger.unreviewed_changes = if is_unfinished { work.indirect_changes.clone() } else { String::new() };
    ledger.items.clone_from(&work.snapshot);
    ledger.base.clone_from(&review.base);
    ledger.head.clone_from(&review.head);
    ledger.needs_integration_review = discovery.needs_integration_review;
    review.coverage = Coverage {
        total: items.len(),
        covered: covered.len(),
        carried: work.carried,
        missed: missed.into_iter().cloned().collect(),
    };
}

/// A dismissal has no checkout, so it is remembered by what the last review recorded here.
async fn save_code_ids(session: &Session, history: &mut History) {
    let mut ids = CodeIds::new(session);
    for (index, entry) in history.ledger.entries.iter_mut().enumerate() {
        let is_needed = !history.code_gone.contains(&index) && !matches!(entry.state, State::Fixed(_));
        entry.code = if is_needed { ids.of(&entry.finding.location).await } else { None };
    }
}

fn save_baselines(session: &Session, ledger: &mut Ledger) {
    // A fixed finding keeps its baseline, since it opens again if the fix is reverted.
    let needed: BTreeSet<_> = ledger.entries.iter().map(|entry| &entry.checked).collect();
    ledger.baselines.retain(|patch_id, _| needed.contains(patch_id));
    // The patch id ignores excluded files, so its baseline is rewritten, unless a failed recheck must still use the old
    // one.
    let may_write = session.judge.gaps().is_empty() || !ledger.baselines.contains_key(&session.patch_id);
    if needed.contains(&session.patch_id) && may_write {
        ledger.baselines.insert(session.patch_id.clone(), baseline::compute(session.change()));
    }
}
