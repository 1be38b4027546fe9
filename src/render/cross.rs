//! A cross-review and a fix in Markdown. The command line prints the same words without the markup.

use super::document::Detail;
use super::finding::fold;
use super::sanitize::{code_block, code_span, fenced, is_hidden, line, sanitize};
use super::summary::{cost, price_warning};
use crate::domain::cross::{CrossReview, GateResult, GateState, Issue, ModelIdentity};
use crate::domain::fix::{Fix, FixOutcome};
use crate::domain::text::{count, shorten, suffix};
use crate::domain::verdict::Outcome;

/// With these limits, a report and its patch fit in one GitHub comment.
const MAX_REPORT_BYTES: usize = 24_000;
const MAX_PATCH_BYTES: usize = 32_000;
/// Bytes of each explanation and entries of each list, tried in order until a report fits.
const DETAILS: [(usize, usize); 4] = [(4000, 100), (600, 30), (0, 30), (0, 5)];

/// Where a report is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Comment,
    File,
}

pub fn cross_review(review: &CrossReview, destination: Destination) -> String {
    fit_to_limit(destination, |detail| {
        let headline = match review.outcome {
            Outcome::Passed => "passed".to_owned(),
            Outcome::Blocked if review.blocking.is_empty() => {
                "blocked by a red gate, so no reviewer was called".to_owned()
            }
            Outcome::Blocked => format!("blocked by {}", count(review.blocking.len(), "issue")),
            _ => "incomplete".to_owned(),
        };
        let of = review.head.as_ref().map(|head| format!(" of {}", head.short())).unwrap_or_default();
        let mut blocks = vec![format!("**Cross-review{of}: {headline}.**")];
        blocks.extend(review.incomplete_reason.as_deref().map(|obstacle| line(&shorten(obstacle, 3000))));
        blocks.extend(detail.issues("Blocking issues", &review.blocking));
        blocks.extend(detail.judgement(review));
        blocks.extend((review.usage.calls > 0).then(|| cost_line(&review.usage)));
        blocks.extend(price_warning(&review.stages, code_span));
        blocks
    })
}

/// `patch_place` says where the user can get a patch that has not become a commit.
pub fn fix(fix: &Fix, destination: Destination, patch_place: Option<&str>) -> String {
    let report = fit_to_limit(destination, |detail| {
        let mut blocks = vec![headline(fix, destination)];
        blocks.extend(fix.reason.as_deref().map(|reason| line(&shorten(reason, 3000))));
        if let Some(round) = fix.rounds.last() {
            blocks.push(sanitize(&shorten(&round.summary, detail.text.max(600)), None));
        }
        let findings = fix.findings.iter().map(super::finding::headline);
        let threads = (fix.threads > 0).then(|| count(fix.threads, "unresolved thread"));
        let heading = if fix.outcome == FixOutcome::Fixed { "Addressed" } else { "Still open" };
        blocks.extend(detail.list(heading, findings.chain(threads)));
        let open = fix.open_tasks().map(|task| detail.issue(&format!("{}: ", task.id), &task.issue));
        blocks.extend(detail.section("Blocking issues left", open.collect(), "\n\n"));
        let done = fix.fix_tasks.iter().filter(|task| task.done);
        let done = done.map(|task| format!("{}: {}", task.id, line(&task.issue.title)));
        blocks.extend(detail.list("Blocking issues resolved", done));
        blocks.extend(fix.combined_judgement().iter().flat_map(|review| detail.judgement(review)));
        blocks.extend(detail.list("Notes", fix.notices.iter().map(|notice| line(notice))));
        if fix.usage.calls > 0
            && let Some(by) = &fix.implementer
        {
            let rounds = count(fix.rounds.len(), "round");
            let cost = cost_line(&fix.usage);
            blocks.push(format!("Implemented by {}, in {rounds}. {cost}", model_identity(by)));
        }
        blocks.extend(price_warning(&fix.stages, code_span));
        blocks
    });
    if fix.patch.is_empty() || fix.commit.is_some() {
        return report;
    }
    let mut blocks = vec![report];
    if let Some(place) = patch_place.map(code_span) {
        blocks.push(format!("The patch is kept at {place}, for `git apply` from the repository's root."));
    }
    blocks.extend(patch_block(&fix.patch, destination));
    blocks.join("\n\n")
}

/// For a comment. A patch is only useful unmodified, so one that is too long or would need sanitizing is not shown.
pub(super) fn patch_block(patch: &str, destination: Destination) -> Option<String> {
    let is_harmless = !patch.contains(is_hidden) && !patch.contains("<!-- tribunal");
    let is_shown = destination == Destination::Comment && is_harmless && patch.len() <= MAX_PATCH_BYTES;
    is_shown.then(|| {
        fold(
            "The patch, for <code>git apply</code>",
            &fenced("diff", patch.strip_suffix('\n').unwrap_or(patch)),
        )
    })
}

fn headline(fix: &Fix, destination: Destination) -> String {
    let branch = fix.branch.as_deref().map(code_span).unwrap_or_default();
    match (fix.outcome, fix.commit.as_ref().map(|commit| commit.short()), destination) {
        (FixOutcome::Fixed, Some(commit), Destination::Comment) => format!(
            "**Fixed in {commit}, on {branch}.** It is ready for a person to merge, once the checks on that commit have passed."
        ),
        (FixOutcome::Fixed, Some(commit), Destination::File) => {
            format!("**Fixed in {commit}, on the new branch {branch}.** It is ready for a person to merge.")
        }
        (FixOutcome::Fixed, None, _) => "**Fixed.** The patch is ready for a person to apply.".to_owned(),
        (.., Destination::Comment) => "**Nothing was pushed.**".to_owned(),
        (.., Destination::File) => "**No branch was made.**".to_owned(),
    }
}

fn fit_to_limit(destination: Destination, write: impl Fn(Detail) -> Vec<String>) -> String {
    let all = (destination == Destination::File).then_some((usize::MAX, usize::MAX));
    let mut report = String::new();
    for (text, entries) in all.into_iter().chain(DETAILS) {
        let mut blocks = write(Detail { text, entries });
        blocks.retain(|block| !block.is_empty());
        report = blocks.join("\n\n");
        if destination == Destination::File || report.len() <= MAX_REPORT_BYTES {
            break;
        }
    }
    report
}

impl Detail {
    /// All of a cross-review but its blocking issues.
    fn judgement(self, review: &CrossReview) -> Vec<String> {
        let mut blocks = self.gates(&review.gates);
        blocks.extend(self.issues("Follow-ups: non-blocking issues", &review.non_blocking));
        blocks.extend(self.issues("Follow-ups: suggestions", &review.suggestions));
        let notices = review.notices.iter().map(|it| line(&shorten(it, 600)));
        let dropped =
            review.dropped.iter().map(|title| format!("Dropped for an invented quotation: {}", line(title)));
        blocks.extend(self.list("Notes", notices.chain(dropped)));
        blocks.extend(review.reviewer.as_ref().map(|reviewer| {
            let families = Vec::from_iter(review.implementer.iter().map(|family| line(family))).join(" or ");
            let implementer = if families.is_empty() {
                "It is not known which model wrote the change, so any model may review it.".to_owned()
            } else {
                format!("The implementer's family is {families}.")
            };
            format!("Cross-reviewed by {}. {implementer}", model_identity(reviewer))
        }));
        blocks
    }

    fn gates(self, gates: &[GateResult]) -> Vec<String> {
        let (green, others): (Vec<_>, Vec<_>) = gates.iter().partition(|gate| gate.state == GateState::Green);
        let name = |gate: &GateResult| code_span(&shorten(&gate.name, 100));
        let others = others.iter().take(self.entries).map(|gate| {
            let state = if gate.state == GateState::Red { "Red" } else { "Not finished" };
            let end = suffix(&gate.output, self.text);
            let output =
                if end.is_empty() { String::new() } else { format!("\n\n{}", code_block("text", end)) };
            format!("{state}: {} ({}){output}", name(gate), line(&gate.detail))
        });
        let names: Vec<_> = green.iter().take(self.entries).map(|gate| name(gate)).collect();
        let green = (!names.is_empty()).then(|| format!("Green: {}.", names.join(", ")));
        others.chain(green).collect()
    }

    fn issues(self, heading: &str, issues: &[Issue]) -> Option<String> {
        self.section(heading, issues.iter().map(|issue| self.issue("", issue)).collect(), "\n\n")
    }

    fn issue(self, title_prefix: &str, issue: &Issue) -> String {
        let place = match &issue.place {
            Some(place) => format!("at {}", code_span(&format!("{}:{}", place.path, place.lines))),
            None => "from the contract".to_owned(),
        };
        let head = format!("**{title_prefix}{}**, {place}", line(&issue.title));
        if self.text == 0 {
            return head;
        }
        let quote = code_block("", &shorten(&issue.quote, self.text));
        format!("{head}\n\n{quote}\n\n{}", sanitize(&shorten(&issue.body, self.text), None))
    }

    fn list(self, heading: &str, entries: impl Iterator<Item = String>) -> Option<String> {
        self.section(heading, entries.map(|entry| format!("- {entry}")).collect(), "\n")
    }

    fn section(self, heading: &str, mut entries: Vec<String>, gap: &str) -> Option<String> {
        let more = entries.len().saturating_sub(self.entries);
        entries.truncate(self.entries);
        if more > 0 {
            entries.push(format!("And {more} more."));
        }
        (!entries.is_empty()).then(|| format!("### {heading}\n\n{}", entries.join(gap)))
    }
}

fn model_identity(by: &ModelIdentity) -> String {
    format!("{} ({})", code_span(&by.model), line(by.family.as_deref().unwrap_or("family unknown")))
}

pub(super) fn cost_line(usage: &crate::domain::Usage) -> String {
    format!("Cost: {}.", cost(usage).replace('$', "\\$"))
}
