//! One finding as a page shows it: its code with the lines around it, and where that is on GitHub.

use url::Url;

use crate::change::{Highlight, highlight};
use crate::domain::{Finding, Report, Side};

pub struct FindingCard {
    pub finding: Finding,
    pub lines: Vec<CodeLine>,
    /// The lines on GitHub, in the commit that has them.
    pub address: Option<String>,
    pub blocks: bool,
    pub is_omitted: bool,
    pub may_dismiss: bool,
}

pub struct CodeLine {
    pub number: u32,
    /// It is one of the finding's own lines.
    pub is_quoted: bool,
    pub pieces: Vec<(Highlight, String)>,
}

impl FindingCard {
    /// `repository` is its address on GitHub.
    pub fn new(finding: &Finding, report: &Report, repository: &str) -> Self {
        Self {
            lines: code_lines(finding, report),
            address: address(finding, report, repository),
            blocks: report.gate.blocks(finding),
            is_omitted: false,
            may_dismiss: false,
            finding: finding.clone(),
        }
    }
}

/// A report without an excerpt has only the quotation.
fn code_lines(finding: &Finding, report: &Report) -> Vec<CodeLine> {
    let location = &finding.location;
    let (first, code) = match report.review.excerpts.iter().find(|excerpt| excerpt.finding == finding.id) {
        Some(excerpt) => (excerpt.start_line, excerpt.code.as_str()),
        None => (location.lines.start, location.quote.trim_end()),
    };
    let empty_line = |number| {
        let is_quoted = (location.lines.start..=location.lines.end).contains(&number);
        CodeLine { number, is_quoted, pieces: Vec::new() }
    };
    let mut lines = Vec::new();
    let mut line = empty_line(first);
    for (highlight, text) in highlight(&location.path, code) {
        for (index, part) in text.split('\n').enumerate() {
            if index > 0 {
                let next = empty_line(line.number.saturating_add(1));
                lines.push(std::mem::replace(&mut line, next));
            }
            line.pieces.push((highlight, part.trim_end_matches('\r').to_owned()));
        }
    }
    lines.push(line);
    lines
}

fn address(finding: &Finding, report: &Report, repository: &str) -> Option<String> {
    let location = &finding.location;
    let commit = if location.side == Side::Old { &report.review.base } else { &report.review.head };
    let mut url = Url::parse(repository).ok()?;
    url.path_segments_mut()
        .ok()?
        .extend(["blob", commit.as_ref()?.as_str()])
        .extend(location.path.as_str().split('/'));
    Some(format!("{url}#L{}-L{}", location.lines.start, location.lines.end))
}
