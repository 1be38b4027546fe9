//! The review as plain text for a terminal or a CI log.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::dependencies::{self, dependency_counts};
use super::sanitize::is_hidden;
use super::summary::{self, SECTIONS};
use super::table::aligned;
use crate::domain::pull_view::PullView;
use crate::domain::text::count;
use crate::domain::{Finding, Report, Side, Verification};

/// Replaces control characters, with which a model or a file name could send commands to the terminal.
pub fn printable(text: &str) -> String {
    text.replace('\r', "").replace(is_hidden, "\u{fffd}")
}

/// Converts Tribunal's own Markdown to plain text.
pub fn plain_text(markdown: &str) -> String {
    let mut text = String::new();
    let mut in_code = false;
    let mut rows = Vec::<Vec<String>>::new();
    let mut cell_start = 0;
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow) => rows.push(Vec::new()),
            Event::Start(Tag::TableCell) => cell_start = text.len(),
            Event::End(TagEnd::TableCell) => {
                let cell = text.split_off(cell_start).replace('\u{200b}', "");
                if let Some(row) = rows.last_mut() {
                    row.push(cell);
                }
            }
            Event::End(TagEnd::Table) => {
                for line in aligned(&std::mem::take(&mut rows), "  ") {
                    text += &format!("{}\n", line.trim_end());
                }
                text += "\n";
            }
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::Text(code) if in_code => text += &(indent("  | ", &code) + "\n"),
            Event::Text(words) | Event::Code(words) => text += &words,
            Event::Start(Tag::Item) => text += "- ",
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Item | TagEnd::List(_)) => text += "\n",
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_)) => text += "\n\n",
            Event::End(TagEnd::CodeBlock) => {
                text += "\n";
                in_code = false;
            }
            _ => {}
        }
    }
    printable(&indent("", &text)).replace('\u{200b}', "")
}

pub fn terminal(report: &Report) -> String {
    let review = &report.review;
    let mut blocks = vec![summary::check_title(report)];
    blocks.extend(review.summary.iter().map(|summary| indent("", summary)));
    blocks.extend(list(
        "Look first at",
        review.look_first.iter().map(|it| format!("{}:{}: {}", it.path, it.line, it.reason)),
    ));
    blocks.extend(summary::revert(report));
    blocks.extend(review.gaps.iter().map(|gap| indent("  ", &gap.detail)));
    blocks.extend(list("Not reviewed", review.coverage.missed.iter().map(ToString::to_string)));
    for (severity, heading) in SECTIONS {
        let entries: Vec<_> = summary::section(report, severity).into_iter().map(entry).collect();
        if !entries.is_empty() {
            blocks.push(heading.to_owned());
            blocks.extend(entries);
        }
    }
    if !review.findings.is_empty() || !review.summarised.is_empty() {
        blocks.extend(list("Strengths", review.strengths.iter().cloned()));
        let (action, why) = summary::action(report);
        blocks.push(format!("Recommended Action\n  {action}. {why}"));
    }
    if let Some(counts) = dependency_counts(review) {
        let rows = plain_text(&dependencies::listing(review, dependencies::MAX_ROWS));
        blocks.push(format!("Dependencies ({counts})\n{}", indent("  ", rows.trim_end())));
    }
    let unread = review.unread_files().into_iter().map(|(path, reason)| format!("{path}: {reason}"));
    blocks.extend(list("Not read", unread));
    let summarised = review.summarised.iter().map(|it| format!("{}: {}", it.path, it.reason));
    blocks.extend(list("Only summarised", summarised));
    blocks.extend(list("Notes", review.notices.iter().cloned()));
    blocks.extend(summary::depth(report).map(|depth| indent("", &format!("Depth: {depth}."))));
    if let Some(strategy) = review.strategy {
        let strategy = summary::strategy(strategy);
        let coverage = summary::coverage(report);
        let risk = summary::risk(report);
        let cost = summary::cost(&review.usage);
        blocks.push(format!("Reviewed {strategy}. Coverage: {coverage}. Risk: {risk}.\nCost: {cost}."));
    }
    blocks.extend(summary::price_warning(&review.stages, str::to_owned).map(|warning| indent("", &warning)));
    printable(&blocks.join("\n\n")) + "\n"
}

/// What `tribunal findings` prints.
pub fn pull_findings(view: &PullView) -> String {
    let pull = &view.summary;
    let state = match pull.outcome {
        Some(outcome) => format!("{outcome} at {}", pull.head.short()),
        None => format!("{} has no result yet", pull.head.short()),
    };
    let mut findings = count(view.findings.len(), "open finding");
    if let Some(reviewed) = view.reviewed_head.as_ref().filter(|reviewed| **reviewed != pull.head) {
        findings += &format!(" as of an earlier commit, {}", reviewed.short());
    }
    let mut blocks = vec![format!("{}#{}: {state}. {findings}.", pull.repo, pull.number)];
    for (severity, heading) in SECTIONS {
        let entries: Vec<_> = view.findings.iter().filter(|it| it.severity == severity).map(entry).collect();
        if !entries.is_empty() {
            blocks.push(heading.to_owned());
            blocks.extend(entries);
        }
    }
    printable(&blocks.join("\n\n"))
}

fn entry(finding: &Finding) -> String {
    let location = &finding.location;
    let caveat = summary::caveat(finding).map(|caveat| format!(" ({caveat})")).unwrap_or_default();
    let quote = indent(if location.side == Side::Old { "    - " } else { "    | " }, &location.quote);
    let mut text = format!(
        "  {}:{}: {}{caveat} [{}]\n{quote}\n",
        location.path, location.lines.start, finding.title, finding.id
    );
    text += &indent("    ", &finding.body);
    if finding.status == Verification::Uncertain {
        text += &format!("\n{}", indent("    ? ", &finding.verification));
    }
    if let Some(fix) = &finding.fix {
        text += &format!("\n    Possible fix:\n{}", indent("    + ", fix));
    }
    text
}

fn list(heading: &str, entries: impl Iterator<Item = String>) -> Option<String> {
    let lines: Vec<_> = entries.map(|entry| indent("  ", &entry)).collect();
    (!lines.is_empty()).then(|| format!("{heading}\n{}", lines.join("\n")))
}

/// Prefixes each line. CI runners execute log lines that start with `::`, even after spaces, so those get a `>`.
fn indent(line_prefix: &str, text: &str) -> String {
    let guard = |line: &str| {
        if line_prefix.trim().is_empty() && line.trim_start().starts_with("::") { "> " } else { "" }
    };
    text.lines().map(|line| format!("{line_prefix}{}{line}", guard(line))).collect::<Vec<_>>().join("\n")
}
