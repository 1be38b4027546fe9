//! The review as a page in Notion.

mod markdown;

use self::markdown::{blocks, code_blocks, text};
use super::sanitize::Links;
use super::summary::{self, SECTIONS};
use crate::domain::document::Document;

/// A request takes 1,000 blocks and 500 KB. These leave room for what follows the findings.
const MAX_FINDING_BLOCKS: usize = 700;
const MAX_FINDING_BYTES: usize = 300_000;
const MAX_CLOSING_BLOCKS: usize = 200;

/// `address` is the pull request's.
pub fn notion_page(document: &Document, address: &str, links: Links) -> String {
    let links = &links.with_typed(document);
    let report = document.edited_report();
    let head = report.review.head.as_ref().map(|head| format!(", at {}", head.short())).unwrap_or_default();
    let mut page = vec![format!("[The pull request]({address}){head}, revision {}.", document.revision())];
    page.push(text(&summary::check_title(&report)));
    for (severity, heading) in SECTIONS {
        page.push(format!("## {heading}"));
        let findings =
            report.review.findings.iter().filter(|it| it.severity == severity && !document.omits(it));
        let before = page.len();
        let mut left_out = 0;
        for finding in findings {
            let place = format!("{}:{} ({})", finding.location.path, finding.location.lines, finding.id);
            let mut entry = vec![format!("### {}", text(&finding.title)), text(&place)];
            entry.extend(code_blocks("", &finding.location.quote));
            entry.extend(blocks(&finding.body, links));
            let bytes: usize = page.iter().chain(&entry).map(String::len).sum();
            if page.len() + entry.len() > MAX_FINDING_BLOCKS || bytes > MAX_FINDING_BYTES {
                left_out += 1;
            } else {
                page.extend(entry);
            }
        }
        if left_out > 0 {
            page.push(format!("And {left_out} more, for which a page has no room."));
        } else if page.len() == before {
            page.push("None.".to_owned());
        }
    }
    page.push("## Strengths".to_owned());
    page.extend(report.review.strengths.iter().flat_map(|strength| blocks(&format!("- {strength}"), links)));
    let (action, why) = summary::action(&report);
    page.push(format!("## Recommended Action\n\n**{action}.** {}", text(&why)));
    let closing = blocks(report.review.closing_words.as_deref().unwrap_or_default(), links);
    page.extend(closing.into_iter().take(MAX_CLOSING_BLOCKS));
    page.join("\n\n")
}
