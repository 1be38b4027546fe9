//! What to say on GitHub about a report, within GitHub's limits.

use std::cmp::Reverse;

use super::history::{self, History};
use super::marker::Marker;
use crate::domain::command::Button;
use crate::domain::document::Document;
use crate::domain::text::{count, shorten};
use crate::domain::verdict::{Mode, Outcome, ReviewEvent};
use crate::domain::{Finding, FindingId, Hold, LineRange, Report, Severity, Side};
use crate::gate::Output;
use crate::github::InlineComment;
use crate::render::{self, Layout, Links, Medium};

/// GitHub counts characters in some places and bytes in others; this many bytes pass everywhere.
const MAX_BODY_BYTES: usize = 65_535;
/// A review is sent in one request, which GitHub ends after ten seconds.
const MAX_COMMENT_BYTES: usize = 16_000;
/// An explanation that a person wrote can take four bytes for each of its characters.
const MAX_EDITED_COMMENT_BYTES: usize = 40_000;
/// GitHub allows 255, and a check that several pull requests share starts with a number.
const MAX_TITLE_BYTES: usize = 230;
/// Kept free in the check's summary: half for notes on what GitHub refused, and half for the notes on a shared head
/// and on buttons.
const MAX_NOTES_BYTES: usize = 2000;
/// Any open thread can block a merge.
const MAX_INLINE_COMMENTS: usize = 20;

/// The record of what a review says takes nine bytes for each finding.
const MAX_RECORDED: usize = 2000;

#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) report: Report,
    pub(super) links: Links,
    pub(super) marker: Marker,
    /// What the person who posted the draft chose.
    chosen: Option<ReviewEvent>,
    /// Findings that are shown only in the check.
    omitted: Vec<FindingId>,
    medium: Medium,
}

#[derive(Clone, Debug)]
pub(super) struct PlannedReview {
    pub event: ReviewEvent,
    pub comments: Vec<InlineComment>,
    /// Goes with `comments`, and only names their findings.
    pub body: String,
    /// Has every finding in full, for when GitHub rejects the comments.
    pub whole_body: String,
}

impl Plan {
    /// `marker` stands for this review and no other, and is the same on every attempt to publish it.
    pub fn new(report: Report, links: Links, marker: &str) -> Self {
        Self {
            report,
            links,
            marker: Marker::review(marker),
            chosen: None,
            omitted: Vec::new(),
            medium: Medium::Review,
        }
    }

    /// For a review that CI posts, where no service reads commands.
    pub fn without_commands(self) -> Self {
        Self { medium: Medium::Workflow, ..self }
    }

    /// Of a draft, GitHub learns only that there is one.
    pub fn of(document: &Document, links: Links) -> Self {
        if document.is_draft {
            return Self::new(document.report.draft_placeholder(), links, &document.marker);
        }
        let omitted = document.report.review.findings.iter().filter(|finding| document.omits(finding));
        Self {
            chosen: document.posted.as_ref().map(|(_, event)| *event),
            omitted: omitted.map(|finding| finding.id.clone()).collect(),
            ..Self::new(document.edited_report(), links.with_typed(document), &document.marker)
        }
    }

    pub fn is_override(&self) -> bool {
        self.report.outcome == Outcome::Overridden
    }

    /// The review to post, if the report has news. GitHub lets nobody pass a verdict on their `own` pull request.
    pub(super) fn review(&self, history: &History, own: bool) -> Option<PlannedReview> {
        let event = self.event().map(|event| if own { ReviewEvent::Comment } else { event })?;
        let new: Vec<_> =
            self.report.review.findings.iter().filter(|finding| !history.covers(finding)).collect();
        if new.is_empty() && !history.needs(event) && self.chosen.is_none() {
            return None;
        }
        let unthreaded =
            new.into_iter().filter(|it| !history.has_thread_for(it) && !self.omitted.contains(&it.id));
        let (inline, comments): (Vec<_>, _) = inline_findings(unthreaded)
            .map(|(finding, anchor)| (finding, comment(finding, anchor, &self.links)))
            .unzip();
        Some(PlannedReview {
            event,
            comments,
            body: self.body(history, inline),
            whole_body: self.body(history, Vec::new()),
        })
    }

    /// Findings that were `said` before, or that are `in_threads`, are only named. One that a person left out counts
    /// as said, so that no later review brings it up.
    pub(super) fn body(&self, history: &History, in_threads: Vec<&Finding>) -> String {
        let (old, new): (Vec<_>, Vec<_>) =
            self.report.review.findings.iter().partition(|finding| history.covers(finding));
        let tokens: Vec<_> = new.iter().take(MAX_RECORDED).map(|finding| history::token(finding)).collect();
        let named: Vec<_> = old.into_iter().chain(in_threads).map(|finding| finding.id.clone()).collect();
        let mut report = self.report.clone();
        report.review.findings.retain(|finding| !self.omitted.contains(&finding.id));
        let left_out =
            format!("Left out here, and shown in the check: {}.", count(self.omitted.len(), "finding"));
        report.review.notices.extend((!self.omitted.is_empty()).then_some(left_out));
        self.marker
            .saying(&tokens)
            .post(MAX_BODY_BYTES, |room| self.document(&report, self.medium, &named, room))
    }

    fn event(&self) -> Option<ReviewEvent> {
        self.chosen.or(self.report.event())
    }

    /// Whether the App's earlier requests for changes no longer hold. A report that never got as far as the
    /// ledger does not know.
    pub(super) fn lifts_block(&self) -> bool {
        let report = &self.report;
        match report.outcome {
            _ if self.chosen == Some(ReviewEvent::RequestChanges) => false,
            _ if report.gate.mode == Mode::Advisory => true,
            Outcome::Passed | Outcome::Skipped | Outcome::Overridden => true,
            Outcome::Incomplete => report.review.strategy.is_some(),
            Outcome::Blocked | Outcome::Waiting => false,
        }
    }

    pub(super) fn approves(&self) -> bool {
        self.event() == Some(ReviewEvent::Approve)
    }

    /// The check's text: `notes` on what could not be done, and then the whole report.
    pub fn check_output(&self, notes: &[String]) -> Output {
        let room = MAX_NOTES_BYTES / 2 / notes.len().max(1);
        let mut parts: Vec<_> =
            notes.iter().map(|note| shorten(&render::sanitize(note, None), room - 2)).collect();
        parts.push(self.document(&self.report, Medium::Check, &[], MAX_BODY_BYTES - MAX_NOTES_BYTES));
        let mut buttons = vec![Button::Review, Button::Full];
        if matches!(self.report.review.waiting, Some(Hold::Paused { .. })) {
            buttons.push(Button::Resume);
        }
        let title = shorten(&render::check_title(&self.report), MAX_TITLE_BYTES);
        Output { buttons, ..Output::new(title, parts.join("\n\n")) }
    }

    fn document(
        &self,
        report: &Report,
        medium: Medium,
        only_named: &[FindingId],
        max_bytes: usize,
    ) -> String {
        render::document(report, Layout { links: Some(&self.links), inline: only_named, max_bytes, medium })
    }
}

fn inline_findings<'a>(
    new: impl Iterator<Item = &'a Finding>,
) -> impl Iterator<Item = (&'a Finding, LineRange)> {
    let mut anchored: Vec<_> = new
        .filter(|finding| finding.affects_verdict() && finding.severity >= Severity::Important)
        .filter_map(|finding| Some((finding, finding.location.anchor?)))
        .collect();
    anchored.sort_by_key(|(finding, _)| (Reverse(finding.severity), finding.category));
    anchored.into_iter().take(MAX_INLINE_COMMENTS)
}

pub(super) fn comment(finding: &Finding, anchor: LineRange, links: &Links) -> InlineComment {
    let location = &finding.location;
    // GitHub puts a suggestion in the place of the commented lines, so they must be the lines that it is for.
    let applies = location.side == Side::New && anchor == location.lines;
    let shown = Finding { fix: finding.fix.clone().filter(|_| applies), ..finding.clone() };
    let max_bytes =
        (finding.body.len() + MAX_COMMENT_BYTES / 2).clamp(MAX_COMMENT_BYTES, MAX_EDITED_COMMENT_BYTES);
    InlineComment {
        path: location.path.clone(),
        side: location.side,
        lines: anchor,
        body: Marker::finding(&finding.id)
            .post(max_bytes, |room| render::inline_comment(&shown, links, room)),
    }
}

#[cfg(test)]
mod tests;
