//! The review in Notion's own dialect of Markdown, in which tags and braces have meanings that GitHub's lacks.

use super::sanitize::is_hidden;
use super::summary::{self, SECTIONS};
use crate::domain::document::Document;
use crate::domain::text::{one_line, shorten};

/// A request takes 1,000 blocks and 500 KB, and a finding is four blocks.
const MAX_FINDINGS: usize = 60;
const MAX_TEXT_BYTES: usize = 1800;

/// `address` is the pull request's.
pub fn notion_page(document: &Document, address: &str) -> String {
    let report = document.edited_report();
    let head = report.review.head.as_ref().map(|head| format!(", at {}", head.short())).unwrap_or_default();
    let mut blocks = vec![format!("[The pull request]({address}){head}, revision {}.", document.revision())];
    blocks.push(text(&summary::check_title(&report)));
    let findings: Vec<_> = report.review.findings.iter().filter(|finding| !document.omits(finding)).collect();
    for (severity, heading) in SECTIONS {
        blocks.push(format!("## {heading}"));
        let before = blocks.len();
        for finding in findings.iter().take(MAX_FINDINGS).filter(|finding| finding.severity == severity) {
            let place = format!("{}:{} ({})", finding.location.path, finding.location.lines, finding.id);
            let code = shorten(&finding.location.quote, MAX_TEXT_BYTES)
                .replace("```", "`\u{200b}``")
                .replace(is_hidden, "");
            blocks.extend([
                format!("### {}", text(&finding.title)),
                text(&place),
                format!("```\n{code}\n```"),
                text(&finding.body),
            ]);
        }
        if blocks.len() == before {
            blocks.push("None.".to_owned());
        }
    }
    if findings.len() > MAX_FINDINGS {
        blocks.push(format!("And {} more.", findings.len() - MAX_FINDINGS));
    }
    blocks.push("## Strengths".to_owned());
    blocks.extend(report.review.strengths.iter().map(|strength| format!("- {}", text(strength))));
    let (action, why) = summary::action(&report);
    blocks.push(format!("## Recommended Action\n\n**{action}.** {}", text(&why)));
    blocks.extend(report.review.closing_words.as_deref().map(text));
    blocks.join("\n\n")
}

/// One paragraph in which nothing is markup.
fn text(words: &str) -> String {
    let words = shorten(&one_line(words), MAX_TEXT_BYTES).replace(is_hidden, "");
    let escape = |(at, c): (usize, char)| {
        let is_special = "\\*~`$[]<>{}|^".contains(c) || at == 0 && "#-+!".contains(c);
        is_special.then_some('\\').into_iter().chain([c])
    };
    words.chars().enumerate().flat_map(escape).collect()
}
