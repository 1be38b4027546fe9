//! The review as one Markdown document: a summary, five sections and a folded footer.

use super::dependencies::folded_table;
use super::finding::{details, fold, headline};
use super::next_steps::next_steps;
use super::sanitize::{Links, code_span, line, sanitize};
use super::summary::{self, SECTIONS};
use crate::domain::ledger::{Decision, Dismissed};
use crate::domain::text::{count, prefix, shorten};
use crate::domain::verdict::Mode;
use crate::domain::{Finding, FindingId, Place, RepoPath, Report, Severity};

#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub links: Option<&'a Links>,
    /// Findings that have an inline comment or were posted before, and so are only listed here.
    pub inline: &'a [FindingId],
    pub max_bytes: usize,
    pub medium: Medium,
}

/// Where the document is read, which decides where it says how to get past a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// At its end.
    Review,
    /// At its start.
    Check,
    /// At its end, and without commands, since no service would read them.
    Workflow,
    /// Nowhere, since there is no pull request to comment on.
    File,
}

/// How much is shown: bytes of each explanation, and entries of each list.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    pub text: usize,
    pub entries: usize,
}

/// Tried in order until the document fits. Explanations are shortened before any finding is left out.
const DETAILS: [Detail; 8] = [
    Detail { text: usize::MAX, entries: usize::MAX },
    Detail { text: 2000, entries: usize::MAX },
    Detail { text: 600, entries: usize::MAX },
    Detail { text: 200, entries: usize::MAX },
    Detail { text: 0, entries: usize::MAX },
    Detail { text: 0, entries: 60 },
    Detail { text: 0, entries: 15 },
    Detail { text: 0, entries: 2 },
];

/// Lists that are not findings never run longer than this.
const MAX_OTHER_ENTRIES: usize = 30;

/// Further suggestions are folded.
const MAX_SUGGESTIONS: usize = 5;

pub fn document(report: &Report, layout: Layout<'_>) -> String {
    let mut texts = DETAILS.into_iter().map(|detail| DocumentWriter { report, layout, detail }.write());
    let fitting = texts.find(|text| text.len() <= layout.max_bytes);
    fitting.unwrap_or_else(|| prefix(&summary::check_title(report), layout.max_bytes).to_owned())
}

struct DocumentWriter<'a> {
    report: &'a Report,
    layout: Layout<'a>,
    detail: Detail,
}

impl DocumentWriter<'_> {
    fn write(&self) -> String {
        let review = &self.report.review;
        let steps = next_steps(self.report, self.detail.entries, self.layout.medium != Medium::Workflow);
        let mut blocks = Vec::new();
        if self.layout.medium == Medium::Check {
            blocks.extend(steps.clone());
        }
        blocks.extend(self.opening());
        blocks.extend(self.preamble());
        if !review.findings.is_empty() {
            blocks.extend(self.sections());
        } else if review.is_complete() {
            let none = summary::no_findings(self.report);
            let (action, why) = summary::action(self.report);
            let why = if review.summarised.is_empty() && !review.has_unread_lock_file() {
                String::new()
            } else {
                format!(" {why}")
            };
            let verdict = format!("{none}. Recommended action: **{}**.{why}", action.to_lowercase());
            match blocks.as_mut_slice() {
                [summary] if review.summary.is_some() => *summary += &format!(" {verdict}"),
                _ => blocks.push(verdict),
            }
        }
        if matches!(self.layout.medium, Medium::Review | Medium::Workflow) {
            blocks.extend(steps);
        }
        if let Some(words) = &review.closing_words {
            blocks.push(sanitize(&shorten(words, self.detail.text.max(200)), self.layout.links));
        }
        if self.detail.text < usize::MAX {
            blocks.push("*Shortened to fit GitHub's size limit.*".to_owned());
        }
        blocks.extend(folded_table(review, self.detail.entries));
        blocks.extend(self.footer());
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n\n") + "\n"
    }

    fn opening(&self) -> Vec<String> {
        let review = &self.report.review;
        let mut blocks = Vec::from_iter(review.summary.as_deref().map(line));
        if !review.look_first.is_empty() {
            let place = |it: &Place| {
                format!("{}: {}", code_span(&format!("{}:{}", it.path, it.line)), line(&it.reason))
            };
            blocks.push(format!("Look first at:\n\n{}", self.list(review.look_first.iter().map(place))));
        }
        blocks
    }

    /// What a reader must know before the findings.
    fn preamble(&self) -> Vec<String> {
        let review = &self.report.review;
        let mut blocks = Vec::new();
        if self.report.gate.mode == Mode::Advisory {
            blocks.push("This review is advisory, and does not gate the merge.".to_owned());
        }
        if let Some(decision) = &review.overridden {
            blocks.push(format!("**Overridden** {}", describe_decision(decision)));
        } else if let Some(hold) = &review.waiting {
            blocks.push(line(&summary::hold(hold)));
        }
        blocks.extend(summary::revert(self.report));
        blocks.extend(review.skipped.iter().map(|rule| format!("Skipped: {}", line(rule))));
        if !review.gaps.is_empty() {
            blocks.push("**This review is incomplete.**".to_owned());
            blocks.push(self.list(review.gaps.iter().map(|gap| line(&shorten(&gap.detail, 1500)))));
        }
        blocks.extend(summary::retry(self.report));
        if !review.coverage.missed.is_empty() {
            blocks.push("Not reviewed:".to_owned());
            blocks.push(self.list(review.coverage.missed.iter().map(|item| code_span(&item.to_string()))));
        }
        blocks
    }

    fn sections(&self) -> Vec<String> {
        let review = &self.report.review;
        let mut blocks = Vec::new();
        for (severity, heading) in SECTIONS {
            let findings = summary::section(self.report, severity);
            blocks.push(format!("## {heading}"));
            if findings.is_empty() {
                blocks.push("None.".to_owned());
            } else if severity == Severity::Suggestion {
                blocks.extend(self.suggestions(findings));
            } else {
                blocks.extend(self.entries(&findings));
            }
        }
        let strengths = self.list(review.strengths.iter().map(|strength| match self.layout.links {
            Some(links) if links.has_typed_in(strength) => sanitize(strength, Some(links)),
            _ => line(strength),
        }));
        let strengths = if strengths.is_empty() { "None noted.".to_owned() } else { strengths };
        let (action, why) = summary::action(self.report);
        blocks.push(format!("## Strengths\n\n{strengths}\n\n## Recommended Action\n\n**{action}.** {why}"));
        blocks
    }

    /// The first new suggestions, and then a folded block with the rest and with those that were posted before.
    fn suggestions(&self, findings: Vec<&Finding>) -> Vec<String> {
        let (earlier, mut shown): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| self.layout.inline.contains(&finding.id));
        let mut folded = shown.split_off(shown.len().min(MAX_SUGGESTIONS));
        let kind = if folded.is_empty() { "earlier suggestion" } else { "more suggestion" };
        folded.extend(earlier);

        let mut blocks = self.entries(&shown);
        if !folded.is_empty() {
            let mut title = count(folded.len(), kind);
            let blockers = folded.iter().filter(|finding| self.report.gate.blocks(finding)).count();
            if blockers > 0 && self.report.gate.mode == Mode::Blocking {
                title += &format!(" ({blockers} blocking)");
            }
            blocks.push(fold(&title, &self.entries(&folded).join("\n\n")));
        }
        blocks
    }

    fn entries(&self, findings: &[&Finding]) -> Vec<String> {
        let mut blocks: Vec<_> =
            findings.iter().take(self.detail.entries).map(|finding| self.entry(finding)).collect();
        if findings.len() > blocks.len() {
            blocks.push(format!("And {} more.", findings.len() - blocks.len()));
        }
        blocks
    }

    fn entry(&self, finding: &Finding) -> String {
        if self.detail.text == 0 || self.layout.inline.contains(&finding.id) {
            format!("- {}", headline(finding))
        } else {
            format!("{}\n\n{}", headline(finding), details(finding, self.layout.links, self.detail.text))
        }
    }

    fn footer(&self) -> Vec<String> {
        let report = self.report;
        let review = &report.review;
        let mut facts: Vec<_> =
            review.head.iter().map(|head| format!("Commit: `{}`", head.short())).collect();
        facts.extend(summary::depth(report).map(|depth| format!("Depth: {}", line(&depth))));
        if let Some(strategy) = review.strategy {
            facts.push(format!("Reviewed {} ({})", summary::strategy(strategy), line(&review.reason)));
            facts.push(format!("Coverage: {}", summary::coverage(report)));
            facts.push(format!("Risk: {}", summary::risk(report)));
            facts.push(format!("Cost: {}", summary::cost(&review.usage).replace('$', "\\$")));
        }
        facts.extend(summary::price_warning(&review.stages, code_span));
        if !review.rejected.is_empty() {
            let rejected = count(review.rejected.len(), "possible finding");
            facts.push(format!("Rejected during verification: {rejected}"));
        }
        let dismissal =
            |it: &Dismissed| format!("{}, {}", headline(&it.finding), describe_decision(&it.decision));
        let (withdrawn, dismissed): (Vec<_>, Vec<_>) =
            review.dismissed.iter().partition(|it| it.decision.is_withdrawal());
        let file =
            |path: &RepoPath, reason: &str| format!("{}: {}", code_span(&path.to_string()), line(reason));
        let excluded = review.unread_files().into_iter().map(|(path, reason)| file(path, reason));
        let summarised = review.summarised.iter().map(|it| file(&it.path, &it.reason));
        let lists = [
            ("Fixed", self.list(review.fixed.iter().map(|it| headline(&it.finding)))),
            ("Dismissed", self.list(dismissed.into_iter().map(dismissal))),
            ("Withdrawn", self.list(withdrawn.into_iter().map(dismissal))),
            ("Not read", self.list(excluded)),
            ("Only summarised", self.list(summarised)),
            ("Notes", self.list(review.notices.iter().map(|notice| line(notice)))),
        ];

        let mut blocks: Vec<_> = facts.iter().map(|fact| format!("- {fact}")).collect();
        let lists = lists.iter().filter(|(_, list)| !list.is_empty());
        blocks.extend(lists.map(|(name, list)| format!("\n{name}:\n\n{list}")));
        if blocks.is_empty() { Vec::new() } else { vec![fold("About this review", &blocks.join("\n"))] }
    }

    fn list(&self, entries: impl ExactSizeIterator<Item = String>) -> String {
        let shown = self.detail.entries.min(MAX_OTHER_ENTRIES);
        let more =
            entries.len().checked_sub(shown).filter(|more| *more > 0).map(|more| format!("and {more} more"));
        entries.take(shown).chain(more).map(|entry| format!("- {entry}")).collect::<Vec<_>>().join("\n")
    }
}

/// Who, when and why.
fn describe_decision(decision: &Decision) -> String {
    format!("{}: {}", summary::closed_by(decision, line), line(&decision.reason))
}
