//! One model's cross-review of a whole diff, in as many parts as its context needs.
//!
//! The first part raises every requirement that it does not meet, and each later part is asked about those that are
//! still unmet. So one is unmet in the end only if no part meets it.

use std::collections::BTreeSet;

use minijinja::context;

use super::answer::{CrossReviewAnswer, IssueLevel, QuoteChecker};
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

pub struct CrossReviewer<'a> {
    pub runner: &'a Runner,
    pub model: &'a str,
    pub change: &'a Change,
    pub contract: &'a str,
    pub language: Option<&'a str>,
}

#[derive(Default)]
pub struct RaisedIssues {
    pub issues: Vec<(IssueLevel, Issue)>,
    pub dropped: Vec<String>,
    pub parts: usize,
}

impl CrossReviewer<'_> {
    pub async fn review(&self) -> Result<RaisedIssues, Failure> {
        let room = self.runner.max_prompt_bytes(Stage::CrossReviewer);
        let items: Vec<_> = self.change.manifest().items.iter().map(|item| item.id).collect();
        let diff = self.change.portion(&items);
        // An eighth is for the list of other files, and another for the unmet requirements.
        let overhead = quote_lines(self.contract).len()
            + prompts::CROSS_BRIEFING.size()
            + prompts::CROSS_REVIEWER.size()
            + room / 4;
        let mut part_bytes = room.saturating_sub(overhead);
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

    async fn in_parts(&self, parts: &[Portion], list_bytes: usize) -> Result<RaisedIssues, Failure> {
        let quotes = QuoteChecker::new(self.change, self.contract);
        let mut found = RaisedIssues { parts: parts.len(), ..RaisedIssues::default() };
        let mut has_unquoted_blocker = false;
        let mut raised = BTreeSet::new();
        let mut late_contract_issues = Vec::new();
        for (number, part) in (1..).zip(parts) {
            let (unmet, mut kept): (Vec<_>, Vec<_>) =
                found.issues.into_iter().partition(|(_, it)| it.place.is_none());
            let assignment = self.assignment(part, (number, parts.len()), &unmet, list_bytes);
            let objection = |answer: &CrossReviewAnswer| objection(&quotes, answer, number > 1);
            let answers = self.runner.run(assignment, async |answer| objection(&answer)).await?;
            let (Some(first), Some(last)) = (answers.first(), answers.last()) else {
                return Err(Failure::Overflow(Overflow::TooLong));
            };
            if answers.len() == 1 && objection(first).is_some() {
                return Err(invalid_quotation());
            }
            has_unquoted_blocker |= last
                .issues()
                .any(|(level, raw)| level == IssueLevel::Blocking && quotes.issue(raw).is_none());
            let is_met =
                |nth| last.meets().iter().any(|met| met.requirement == nth && quotes.is_in_diff(met));
            kept.extend((1..).zip(unmet).filter(|(nth, _)| !is_met(*nth)).map(|(_, issue)| issue));
            for (level, raw) in answers.iter().rev().flat_map(CrossReviewAnswer::issues) {
                match quotes.issue(raw) {
                    // The first part would have raised a requirement that it did not meet.
                    Some(issue) if issue.place.is_none() && number > 1 => late_contract_issues.push(issue),
                    Some(issue) => add(&mut kept, level, issue),
                    None if found.dropped.contains(&raw.title()) => {}
                    None => found.dropped.push(raw.title()),
                }
            }
            raised.extend(kept.iter().map(|(_, issue)| issue.title.clone()));
            found.issues = kept;
        }
        for issue in late_contract_issues.into_iter().filter(|issue| !raised.contains(&issue.title)) {
            add(&mut found.issues, IssueLevel::NonBlocking, issue);
        }
        found.dropped.retain(|title| !raised.contains(title));
        // A reviewer that raised a blocker without a valid quotation has not approved the change.
        let blocks = found.issues.iter().any(|(level, _)| *level == IssueLevel::Blocking);
        if has_unquoted_blocker && !blocks { Err(invalid_quotation()) } else { Ok(found) }
    }

    fn assignment(
        &self,
        part: &Portion,
        (number, parts): (usize, usize),
        unmet: &[(IssueLevel, Issue)],
        list_bytes: usize,
    ) -> Assignment {
        let shown = part.paths();
        let others = self.change.files().iter().map(|file| &file.path).filter(|path| !shown.contains(path));
        let excluded = self.change.manifest().excluded.iter().map(|it| &it.path);
        let others: String = others.chain(excluded).map(|path| format!("- {path}\n")).collect();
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
        let suffix = if parts > 1 { format!(" (part {number} of {parts})") } else { String::new() };
        Assignment {
            stage: Stage::CrossReviewer,
            shared_notes: String::new(),
            label: format!("cross-reviewer{suffix}"),
            key: format!("cross-reviewer/{}", digest([self.model, &briefing, &text])),
            briefing: briefing.into(),
            text,
        }
    }
}

/// A repeated issue is kept once, at the higher level.
fn add(issues: &mut Vec<(IssueLevel, Issue)>, level: IssueLevel, issue: Issue) {
    match issues.iter_mut().find(|(_, earlier)| earlier.is_same(&issue)) {
        Some((earlier, _)) => *earlier = level.max(*earlier),
        None => issues.push((level, issue)),
    }
}

fn invalid_quotation() -> Failure {
    Failure::Unusable(
        "the model did not correct a quotation that is in neither the diff nor the contract".to_owned(),
    )
}

fn objection(quotes: &QuoteChecker<'_>, answer: &CrossReviewAnswer, is_later_part: bool) -> Option<String> {
    let is_invalid = |raw| quotes.issue(raw).is_none_or(|issue| is_later_part && issue.place.is_none());
    let issues = answer.issues().filter(|(_, raw)| is_invalid(raw)).map(|(_, raw)| raw.title());
    let met = answer.meets().iter().filter(|met| !quotes.is_in_diff(met));
    let met = met.map(|met| format!("requirement {}", met.requirement));
    let problems: String = issues.chain(met).map(|problem| format!("- {problem}\n")).collect();
    (!problems.is_empty()).then(|| format!("{OBJECTION}\n\n{}", fence(&excerpt(&problems, 4000))))
}
