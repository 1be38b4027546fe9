//! What to say on GitHub about a report, within GitHub's limits.

use std::cmp::Reverse;

use super::marker::Marker;
use crate::domain::gate::{Conclusion, Mode, Outcome, ReviewEvent};
use crate::domain::text::shorten;
use crate::domain::{Finding, FindingId, LineRange, Report, Severity, Side};
use crate::github::{CheckOutput, InlineComment};
use crate::render::{self, Layout, Links};

/// GitHub counts characters in some places and bytes in others; this many bytes pass everywhere.
const MAX_BODY_BYTES: usize = 65_535;
/// A review is sent in one request, which GitHub ends after ten seconds.
const MAX_COMMENT_BYTES: usize = 16_000;
const MAX_TITLE_BYTES: usize = 255;
/// Kept free in the check's summary for word of what GitHub refused.
const MAX_NOTES_BYTES: usize = 2000;
/// Any open thread can block a merge.
const MAX_INLINE_COMMENTS: usize = 20;

#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) marker: Marker,
    pub(super) review: Option<PlannedReview>,
    /// The App's earlier requests for changes no longer hold.
    pub(super) lifts_block: bool,
    pub(super) conclusion: Conclusion,
    check: CheckOutput,
}

#[derive(Clone, Debug)]
pub(super) struct PlannedReview {
    pub event: ReviewEvent,
    pub comments: Vec<InlineComment>,
    /// Goes with `comments`, and only names their findings.
    pub body: String,
    /// Has every finding in full, for when GitHub turns the comments down.
    pub whole_body: String,
}

impl Plan {
    /// `marker` stands for this review and no other, and is the same on every attempt to publish it.
    pub fn new(report: &Report, links: &Links, marker: &str) -> Self {
        let marker = Marker::review(marker);
        let document = |inline: &[FindingId], max_bytes| {
            render::document(report, Layout { links: Some(links), inline, max_bytes })
        };
        let review = report.event().map(|event| {
            let (inline, comments): (Vec<_>, _) = inline_findings(report)
                .map(|(finding, anchor)| (finding.id.clone(), comment(finding, anchor, links)))
                .unzip();
            PlannedReview {
                event,
                comments,
                body: marker.post(MAX_BODY_BYTES, |room| document(&inline, room)),
                whole_body: marker.post(MAX_BODY_BYTES, |room| document(&[], room)),
            }
        });
        Self {
            marker,
            review,
            // An incomplete review may just not have got as far as the blocker.
            lifts_block: matches!(report.outcome, Outcome::Passed | Outcome::Skipped)
                || report.gate.mode == Mode::Advisory,
            conclusion: report.conclusion(),
            check: CheckOutput {
                title: shorten(&render::check_title(report), MAX_TITLE_BYTES),
                summary: document(&[], MAX_BODY_BYTES - MAX_NOTES_BYTES),
            },
        }
    }

    pub(super) fn approves(&self) -> bool {
        self.review.as_ref().is_some_and(|review| review.event == ReviewEvent::Approve)
    }

    /// The check's text, led by `notes` on what could not be done.
    pub(super) fn check_output(&self, notes: &[String]) -> CheckOutput {
        let room = MAX_NOTES_BYTES / notes.len().max(1);
        let notes = notes.iter().map(|note| shorten(&render::inert(note, None), room.saturating_sub(2)));
        let parts: Vec<_> = notes.chain([self.check.summary.clone()]).collect();
        CheckOutput { title: self.check.title.clone(), summary: parts.join("\n\n") }
    }
}

fn inline_findings(report: &Report) -> impl Iterator<Item = (&Finding, LineRange)> {
    let mut anchored: Vec<_> = (report.review.findings.iter())
        .filter(|finding| finding.counts() && finding.severity >= Severity::Important)
        .filter_map(|finding| Some((finding, finding.location.anchor?)))
        .collect();
    anchored.sort_by_key(|(finding, _)| Reverse(finding.severity));
    anchored.into_iter().take(MAX_INLINE_COMMENTS)
}

fn comment(finding: &Finding, anchor: LineRange, links: &Links) -> InlineComment {
    let location = &finding.location;
    // GitHub puts a suggestion in the place of the commented lines, so they must be the lines that it is for.
    let applies = location.side == Side::New && anchor == location.lines;
    let shown = Finding { fix: finding.fix.clone().filter(|_| applies), ..finding.clone() };
    InlineComment {
        path: location.path.clone(),
        side: location.side,
        lines: anchor,
        body: Marker::finding(&finding.id)
            .post(MAX_COMMENT_BYTES, |room| render::inline_comment(&shown, links, room)),
    }
}

#[cfg(test)]
mod tests;
