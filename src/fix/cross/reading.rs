//! One model's reading of a whole diff, in as many parts as its context needs.
//!
//! The first part raises every requirement that it does not meet, and each later part is asked about those that are
//! still unmet. So one is unmet in the end only if no part meets it.

use std::collections::BTreeSet;

use minijinja::context;

use super::evidence::{Evidence, Judgement, Weight};
use crate::agent::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{Assignment, Failure, Overflow, Runner};
use crate::change::{Change, Portion};
use crate::domain::Stage;
use crate::domain::cross::Issue;
use crate::domain::text::digest;

const MIN_PART_BYTES: usize = 1024;
const OBJECTION: &str = "These lack a quotation that is really there. After the first part, only the diff may be quoted. \
                         Give your whole answer again, with each quotation copied exactly, or without them if they do \
                         not hold:";

pub struct Reading<'a> {
    pub runner: &'a Runner,
    pub model: &'a str,
    pub change: &'a Change,
    pub contract: &'a str,
    pub language: Option<&'a str>,
}

#[derive(Default)]
pub struct Notes {
    pub issues: Vec<(Weight, Issue)>,
    pub dropped: Vec<String>,
    pub parts: usize,
    has_unfounded_blocker: bool,
}

impl Reading<'_> {
    pub async fn whole(&self) -> Result<Notes, Failure> {
        let room = self.runner.room(Stage::CrossReviewer);
        let items: Vec<_> = self.change.manifest().items.iter().map(|item| item.id).collect();
        let diff = self.change.portion(&items);
        // An eighth is for the list of other files, and another for the unmet requirements.
        let around = quote_lines(self.contract).len()
            + prompts::CROSS_BRIEFING.size()
            + prompts::CROSS_REVIEWER.size()
            + room / 4;
        let mut part_bytes = room.saturating_sub(around);
        let mut overflow = Overflow::TooLong;
        while part_bytes >= MIN_PART_BYTES {
            match self.in_parts(&diff.split(part_bytes), room / 8).await {
                Err(Failure::Overflow(latest)) => {
                    overflow = latest;
                    part_bytes = part_bytes.min(diff.size()) / 2;
                }
                result => return result,
            }
        }
        Err(Failure::Overflow(overflow))
    }

    async fn in_parts(&self, parts: &[Portion], list_bytes: usize) -> Result<Notes, Failure> {
        let evidence = Evidence::new(self.change, self.contract);
        let mut notes = Notes { parts: parts.len(), ..Notes::default() };
        let (mut raised, mut strays) = (BTreeSet::new(), Vec::new());
        for (number, part) in (1..).zip(parts) {
            let (unmet, mut kept): (Vec<_>, Vec<_>) =
                notes.issues.into_iter().partition(|(_, it)| it.place.is_none());
            let assignment = self.assignment(part, (number, parts.len()), &unmet, list_bytes);
            let objection = |answer: &Judgement| objection(&evidence, answer, number > 1);
            let answers = self.runner.run(assignment, async |answer| objection(&answer)).await?;
            let (Some(first), Some(last)) = (answers.first(), answers.last()) else {
                return Err(Failure::Overflow(Overflow::TooLong));
            };
            if answers.len() == 1 && objection(first).is_some() {
                return Err(unquoted());
            }
            notes.has_unfounded_blocker |= last
                .claims()
                .any(|(weight, claim)| weight == Weight::Blocking && evidence.issue(claim).is_none());
            let is_met = |nth| last.meets().iter().any(|met| met.requirement == nth && evidence.shows(met));
            kept.extend((1..).zip(unmet).filter(|(nth, _)| !is_met(*nth)).map(|(_, issue)| issue));
            for (weight, claim) in answers.iter().rev().flat_map(Judgement::claims) {
                match evidence.issue(claim) {
                    // The first part would have raised a requirement that it did not meet.
                    Some(issue) if issue.place.is_none() && number > 1 => strays.push(issue),
                    Some(issue) => add(&mut kept, weight, issue),
                    None if notes.dropped.contains(&claim.title()) => {}
                    None => notes.dropped.push(claim.title()),
                }
            }
            raised.extend(kept.iter().map(|(_, issue)| issue.title.clone()));
            notes.issues = kept;
        }
        for issue in strays.into_iter().filter(|issue| !raised.contains(&issue.title)) {
            add(&mut notes.issues, Weight::NonBlocking, issue);
        }
        notes.dropped.retain(|title| !raised.contains(title));
        // A reviewer that would block, and cannot say on what, has not signed off.
        let blocks = notes.issues.iter().any(|(weight, _)| *weight == Weight::Blocking);
        if notes.has_unfounded_blocker && !blocks { Err(unquoted()) } else { Ok(notes) }
    }

    fn assignment(
        &self,
        part: &Portion,
        (number, parts): (usize, usize),
        unmet: &[(Weight, Issue)],
        list_bytes: usize,
    ) -> Assignment {
        let (shown, manifest) = (part.paths(), self.change.manifest());
        let others = self.change.files().iter().map(|file| &file.path).filter(|path| !shown.contains(path));
        let others: String = others
            .chain(manifest.excluded.iter().map(|it| &it.path))
            .map(|path| format!("- {path}\n"))
            .collect();
        let unmet = (1..)
            .zip(unmet)
            .map(|(nth, (_, it))| format!("Requirement {nth}: {}\n{}", it.title, quote_lines(&it.quote)));
        let briefing = prompts::CROSS_BRIEFING.fill(context! {
            contract => fence(&quote_lines(self.contract)),
            other_files => fence(&excerpt(&others, list_bytes)),
            diff => fence(&part.diff()),
        });
        let text = prompts::CROSS_REVIEWER.fill(context! {
            part => number,
            parts,
            unmet => fence(&unmet.collect::<String>()),
            language => self.language,
        });
        Assignment {
            stage: Stage::CrossReviewer,
            handover: String::new(),
            label: if parts > 1 {
                format!("cross-reviewer (part {number} of {parts})")
            } else {
                "cross-reviewer".to_owned()
            },
            key: format!("cross-reviewer/{}", digest([self.model, &briefing, &text])),
            briefing: briefing.into(),
            text,
        }
    }
}

/// The same issue is kept once, at the greater weight.
fn add(issues: &mut Vec<(Weight, Issue)>, weight: Weight, issue: Issue) {
    match issues.iter_mut().find(|(_, earlier)| earlier.is_same(&issue)) {
        Some((earlier, _)) => *earlier = weight.max(*earlier),
        None => issues.push((weight, issue)),
    }
}

fn unquoted() -> Failure {
    Failure::Unusable(
        "the model did not correct a quotation that is in neither the diff nor the contract".to_owned(),
    )
}

fn objection(evidence: &Evidence<'_>, answer: &Judgement, is_later_part: bool) -> Option<String> {
    let is_faulty = |claim| evidence.issue(claim).is_none_or(|issue| is_later_part && issue.place.is_none());
    let issues = answer.claims().filter(|(_, claim)| is_faulty(claim)).map(|(_, claim)| claim.title());
    let met = answer
        .meets()
        .iter()
        .filter(|met| !evidence.shows(met))
        .map(|met| format!("requirement {}", met.requirement));
    let faults: String = issues.chain(met).map(|fault| format!("- {fault}\n")).collect();
    (!faults.is_empty()).then(|| format!("{OBJECTION}\n\n{}", fence(&excerpt(&faults, 4000))))
}
