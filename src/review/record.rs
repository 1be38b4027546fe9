//! Writes the results down: into the ledger for the next review, and into the report for people.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::candidate::PRE_AUDIT;
use super::carry::{Memory, Work};
use super::discover::Harvest;
use super::session::Session;
use super::verify::{Ruled, Ruling};
use super::{Finished, Prepared, Refusal, guidance, recheck};
use crate::domain::ledger::{Dismissed, Entry, Fixed, State};
use crate::domain::text::{count, one_line, shorten};
use crate::domain::{
    Cause, Coverage, Finding, FindingId, Gap, Item, Report, Review, Suspicion, Verification,
};
use crate::git::Checkout;

const MAX_STRENGTHS: usize = 3;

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
    mut harvest: Harvest,
    rulings: Vec<Ruling>,
    mut memory: Memory,
) -> Finished {
    let Prepared { policy, change, gap, notices, .. } = &session.prepared;
    let (discovery, judgement) = (&session.discovery, &session.judgement);
    let mut review = Review {
        strategy: Some(work.plan.strategy),
        reason: work.plan.reason.clone(),
        manifest: change.manifest().items.clone(),
        excluded: change.manifest().excluded.clone(),
        steering_files: guidance::steering_files(change),
        strengths: strengths(&harvest),
        gaps: gap.iter().cloned().chain(discovery.gaps()).chain(judgement.gaps()).collect(),
        notices: notices.iter().cloned().chain(session.briefer.notice()).collect(),
        stages: [discovery.usage(), judgement.usage()].concat(),
        roles: [discovery.roles(), judgement.roles()].concat(),
        seconds: session.started.elapsed().as_secs_f64(),
        ..blank(checkout)
    };
    review.usage = review.stages.iter().map(|stage| stage.usage).sum();

    for dropped in std::mem::take(&mut harvest.dropped) {
        if dropped.found_by.iter().any(|role| role == PRE_AUDIT) {
            let (path, title, reason) = (dropped.path.clone(), dropped.title.clone(), dropped.reason.clone());
            review.suspicions.push(Suspicion { path, title, confirmed: false, finding: None, reason });
        }
        review.rejected.push(dropped);
    }
    for ruling in rulings {
        enter(ruling, &session.patch_id, &mut memory, &mut harvest, &mut review);
    }
    list_findings(&memory, &mut review);
    cover(session, work, &harvest, &mut memory, &mut review);
    keep_baselines(session, &mut memory);

    let outage =
        [discovery.outage(), judgement.outage()].into_iter().flatten().max_by_key(|it| it.retry_after);
    Finished { report: Report::new(review, policy.gate), ledger: Some(memory.ledger), outage }
}

fn blank(checkout: &Checkout) -> Review {
    Review { base: checkout.base().cloned(), head: checkout.head().cloned(), ..Review::default() }
}

fn strengths(harvest: &Harvest) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let strengths = harvest.strengths.iter().map(|strength| shorten(&one_line(strength), 400));
    strengths.filter(|it| !it.is_empty() && seen.insert(it.to_lowercase())).take(MAX_STRENGTHS).collect()
}

fn enter(ruling: Ruling, patch_id: &str, memory: &mut Memory, harvest: &mut Harvest, review: &mut Review) {
    let Ruling { members, known, result } = ruling;
    let roles: BTreeSet<_> = members.iter().map(|member| member.role.clone()).collect();
    let found_by: Vec<_> = roles.into_iter().collect();

    let (finding, reason) = match result {
        Ruled::Repeated => {
            let finding =
                known.and_then(|index| memory.ledger.entries.get(index)).map(|it| it.finding.clone());
            (finding, "It repeats an earlier finding.".to_owned())
        }
        Ruled::Refuted(reason) => {
            review.rejected.extend(members.first().map(|first| first.rejected(reason.clone(), found_by)));
            (None, reason)
        }
        Ruled::Stands(finding) if finding.standing == Verification::Unverified => {
            harvest.unsettled.extend(members.iter().flat_map(|member| member.origin.items.iter()));
            harvest.integration_owed |= members.iter().any(|member| member.origin.items.is_empty());
            let finding = Finding { id: unused_id(&finding, memory, review), found_by, ..*finding };
            review.findings.extend(known.is_none().then(|| finding.clone()));
            (Some(finding), "Its verifier failed.".to_owned())
        }
        Ruled::Stands(finding) => {
            let finding = Finding { id: unused_id(&finding, memory, review), found_by, ..*finding };
            let reason = finding.verification.clone();
            (Some(add(finding, known, patch_id, memory)), reason)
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

/// Enters a verified finding, and returns it as the ledger then has it. A known one can only get graver.
fn add(finding: Finding, known: Option<usize>, patch_id: &str, memory: &mut Memory) -> Finding {
    let gravity = |finding: &Finding| (finding.counts(), finding.severity);
    let entries = &mut memory.ledger.entries;
    let (slot, finding) = match known.and_then(|index| Some((index, entries.get(index)?))) {
        Some((_, old)) if gravity(&finding) <= gravity(&old.finding) => return old.finding.clone(),
        Some((index, old)) if old.state == State::Open => {
            (Some(index), Finding { id: old.finding.id.clone(), ..finding })
        }
        // The dismissal was of something milder, or the entry with this id is closed and its defect is back.
        _ => (entries.iter().position(|entry| entry.finding.id == finding.id), finding),
    };
    let entry = Entry {
        finding: finding.clone(),
        state: State::Open,
        checked: patch_id.to_owned(),
        rewritten: false,
    };
    match slot {
        Some(index) => {
            entries[index] = entry;
            memory.gone.remove(&index);
        }
        None => entries.push(entry),
    }
    finding
}

fn unused_id(finding: &Finding, memory: &Memory, review: &Review) -> FindingId {
    let live = memory.ledger.entries.iter().filter(|entry| !matches!(entry.state, State::Fixed(_)));
    let used: BTreeSet<_> =
        live.map(|entry| &entry.finding).chain(&review.findings).map(|it| &it.id).collect();
    let at = &finding.location;
    let mut ids = (0..=used.len()).map(|nth| FindingId::of(&at.path, at.symbol.as_deref(), &at.quote, nth));
    ids.find(|id| !used.contains(id)).unwrap_or_else(|| finding.id.clone())
}

fn list_findings(memory: &Memory, review: &mut Review) {
    for (index, Entry { finding, state, .. }) in memory.ledger.entries.iter().cloned().enumerate() {
        match state {
            State::Open => review.findings.push(finding),
            State::Fixed(remedy) => review.fixed.push(Fixed { finding, remedy }),
            State::Dismissed(_) if memory.gone.contains(&index) => {}
            State::Dismissed(decision) => review.dismissed.push(Dismissed { finding, decision }),
        }
    }
    let place = |it: &Finding| (it.location.path.clone(), it.location.lines.start);
    review.findings.sort_by_cached_key(|it| (Reverse(it.severity), !it.counts(), place(it)));
}

/// Coverage, as code has checked it. Only items that need nothing more are remembered as covered.
fn cover(session: &Session, work: &Work, harvest: &Harvest, memory: &mut Memory, review: &mut Review) {
    let items = &session.change().manifest().items;
    let due: BTreeSet<_> = work.items.iter().collect();
    let (covered, missed): (Vec<&Item>, _) =
        items.iter().partition(|it| !due.contains(&it.id) || harvest.covers(it.id));

    if !harvest.forgetful.is_empty() {
        let agents = harvest.forgetful.iter().cloned().collect::<Vec<_>>().join(", ");
        let named: Vec<_> = missed.iter().take(5).map(|item| format!("`{item}`")).collect();
        let more = if missed.len() > named.len() {
            format!(" and {}", count(missed.len() - 5, "other item"))
        } else {
            String::new()
        };
        let detail = format!("{agents}: asked twice, and gave no report on {}{more}.", named.join(", "));
        review.gaps.push(Gap { cause: Cause::MissedItems, detail });
    }
    let settled = covered.iter().filter(|item| !harvest.unsettled.contains(&item.id));
    memory.ledger.covered = settled.map(|item| item.patch_id.clone()).collect();
    memory.ledger.integration_owed = harvest.integration_owed;
    review.coverage = Coverage {
        total: items.len(),
        covered: covered.len(),
        carried: work.carried,
        missed: missed.into_iter().cloned().collect(),
    };
}

fn keep_baselines(session: &Session, memory: &mut Memory) {
    let ledger = &mut memory.ledger;
    // A fixed finding keeps its baseline, since it opens again if the fix is taken back.
    let needed: BTreeSet<_> = ledger.entries.iter().map(|entry| &entry.checked).collect();
    ledger.baselines.retain(|patch_id, _| needed.contains(patch_id));
    if needed.contains(&session.patch_id) {
        ledger
            .baselines
            .entry(session.patch_id.clone())
            .or_insert_with(|| recheck::baseline(session.change()));
    }
}
