//! The review as plain text for a terminal or a CI log.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::sanitize::is_hidden;
use super::summary::{self, SECTIONS};
use super::table::aligned;
use crate::domain::{Finding, Report, Side, Verification};

/// `text` without the characters by which a model or a file's name could drive the terminal.
pub fn printable(text: &str) -> String {
    text.replace('\r', "").replace(is_hidden, "\u{fffd}")
}

/// Markdown that was written here, without its markup.
pub fn plain_text(markdown: &str) -> String {
    let (mut text, mut in_code) = (String::new(), false);
    let (mut rows, mut cell_start) = (Vec::<Vec<String>>::new(), 0);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow) => rows.push(Vec::new()),
            Event::Start(Tag::TableCell) => cell_start = text.len(),
            Event::End(TagEnd::TableCell) => {
                let cell = text.split_off(cell_start).replace('\u{200b}', "");
                rows.last_mut().into_iter().for_each(|row| row.push(cell.clone()));
            }
            Event::End(TagEnd::Table) => {
                text.extend(
                    aligned(&std::mem::take(&mut rows), "  ")
                        .iter()
                        .map(|line| format!("{}\n", line.trim_end())),
                );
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
    blocks.extend(list("Not read", review.excluded.iter().map(|it| format!("{}: {}", it.path, it.reason))));
    let summarised = review.summarised.iter().map(|it| format!("{}: {}", it.path, it.reason));
    blocks.extend(list("Only summarised", summarised));
    blocks.extend(list("Notes", review.notices.iter().cloned()));
    blocks.extend(summary::depth(report).map(|depth| indent("", &format!("Depth: {depth}."))));
    if let Some(strategy) = review.strategy {
        let (coverage, risk, cost) =
            (summary::coverage(report), summary::risk(report), summary::cost(&review.usage));
        blocks.push(format!("Strategy: {strategy}. Coverage: {coverage}. Risk: {risk}.\nCost: {cost}."));
    }
    blocks.extend(summary::price_warning(&review.stages, str::to_owned).map(|warning| indent("", &warning)));
    printable(&blocks.join("\n\n")) + "\n"
}

fn entry(finding: &Finding) -> String {
    let location = &finding.location;
    let caveat = summary::caveat(finding).map(|caveat| format!(" ({caveat})")).unwrap_or_default();
    let quote = indent(if location.side == Side::Old { "    - " } else { "    | " }, &location.quote);
    let mut text =
        format!("  {}:{}: {}{caveat}\n{quote}\n", location.path, location.lines.start, finding.title);
    text += &indent("    ", &finding.body);
    if finding.standing == Verification::Uncertain {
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

/// CI runners obey log lines that open with `::`, even after spaces.
fn indent(margin: &str, text: &str) -> String {
    let guard =
        |line: &str| if margin.trim().is_empty() && line.trim_start().starts_with("::") { "> " } else { "" };
    text.lines().map(|line| format!("{margin}{}{line}", guard(line))).collect::<Vec<_>>().join("\n")
}
