//! One finding in Markdown: as an inline comment, or as an entry of the document.

use super::sanitize::{Links, code_block, code_span, fenced, line, sanitize};
use super::summary::caveat;
use crate::domain::text::shorten;
use crate::domain::{Finding, Side, Verification};

const MAX_QUOTE_BYTES: usize = 1200;
const MAX_EVIDENCE_BYTES: usize = 2000;

pub fn inline_comment(finding: &Finding, links: &Links, max_bytes: usize) -> String {
    let rule = finding.rule.map(|rule| format!("{rule}, ")).unwrap_or_default();
    let head = format!("**{}** ({}, {rule}`{}`)", line(&finding.title), finding.severity, finding.id);
    // Sanitizing would change a suggestion's code, so one that looks like one of our hidden markers is left out.
    let fix = finding.fix.as_deref().filter(|fix| {
        finding.location.anchor == Some(finding.location.lines)
            && !(fix.contains("<!--") && fix.contains("tribunal"))
    });
    let whole = format!("{head}\n\n{}", sanitize(&finding.body, Some(links)));
    let evidence = sanitize(&shorten(&finding.verification, MAX_EVIDENCE_BYTES), Some(links));
    let evidence =
        if evidence.is_empty() { evidence } else { format!("\n\n{}", fold("Evidence", &evidence)) };
    let suggested =
        fix.map(|fix| format!("{whole}\n\n{}{evidence}", fenced("suggestion", fix.trim_end_matches('\n'))));
    let shorter = (0..)
        .map_while(|halvings| max_bytes.checked_shr(halvings))
        .map(|room| format!("{head}\n\n{}", sanitize(&shorten(&finding.body, room), Some(links))));
    suggested
        .into_iter()
        .chain([format!("{whole}{evidence}"), whole])
        .chain(shorter)
        .find(|text| text.len() <= max_bytes)
        .unwrap_or(head)
}

/// Title, place and id on one line.
pub fn headline(finding: &Finding) -> String {
    let location = &finding.location;
    let place = code_span(&format!("{}:{}", location.path, location.lines));
    let removed = if location.side == Side::Old { " before the change" } else { "" };
    let caveat = caveat(finding).map(|caveat| format!("{caveat}, ")).unwrap_or_default();
    format!("**{}** at {place}{removed} ({caveat}`{}`)", line(&finding.title), finding.id)
}

/// The quotation and the explanation, the latter from at most `max_bytes` of its text.
pub fn details(finding: &Finding, links: Option<&Links>, max_bytes: usize) -> String {
    let location = &finding.location;
    let language = location.path.extension().unwrap_or_default();
    let quote = shorten(&location.quote, MAX_QUOTE_BYTES.min(max_bytes));
    let mut parts = vec![code_block(language, &quote), sanitize(&shorten(&finding.body, max_bytes), links)];
    if finding.status == Verification::Uncertain {
        parts.push(format!("Open question: {}", line(&shorten(&finding.verification, max_bytes))));
    }
    if let Some(fix) = finding.fix.as_ref().filter(|fix| !fix.is_empty() && fix.len() <= max_bytes) {
        parts.push(format!("Possible fix:\n\n{}", code_block(language, fix)));
    }
    parts.join("\n\n")
}

pub fn fold(title: &str, markdown: &str) -> String {
    format!("<details>\n<summary>{title}</summary>\n\n{markdown}\n\n</details>")
}
