//! What the App has said on a pull request already.
//!
//! It is read from the App's own reviews rather than from the database, because a review and the record of it are
//! then one write, and no crash can come between them.

use std::collections::BTreeSet;

use super::marker::Marker;
use crate::domain::verdict::ReviewEvent;
use crate::domain::{Finding, Severity};
use crate::github::{OwnReview, ReviewState};

#[derive(Debug, Default)]
pub struct History {
    any_review: bool,
    tokens: BTreeSet<String>,
    blocks: bool,
    approves: bool,
}

impl History {
    pub fn of(reviews: &[OwnReview]) -> Self {
        let mut history = Self::default();
        for review in reviews.iter().filter(|review| review.state != ReviewState::Pending) {
            history.blocks |= review.state == ReviewState::ChangesRequested;
            history.approves |= review.state == ReviewState::Approved;
            if let Some(tokens) = review.body.as_deref().and_then(Marker::findings_of_review) {
                history.any_review = true;
                history.tokens.extend(tokens.map(str::to_owned));
            }
        }
        history
    }

    /// A finding is posted again only if it has become more severe, or has been confirmed since.
    pub fn covers(&self, finding: &Finding) -> bool {
        self.weight(finding) >= Some(weight(finding))
    }

    /// Whether the finding was posted in a way that may have given it a thread.
    pub fn has_thread_for(&self, finding: &Finding) -> bool {
        self.weight(finding) >= Some(IMPORTANT)
    }

    /// Whether a review with this event would change anything, even with no new finding.
    pub fn needs(&self, event: ReviewEvent) -> bool {
        match event {
            ReviewEvent::RequestChanges => !self.blocks,
            ReviewEvent::Approve => !self.approves,
            ReviewEvent::Comment => !self.any_review,
        }
    }

    fn weight(&self, finding: &Finding) -> Option<u8> {
        (0..=CRITICAL).rev().find(|weight| self.tokens.contains(&format!("{}:{weight}", finding.id)))
    }
}

const IMPORTANT: u8 = 2;
const CRITICAL: u8 = 3;

fn weight(finding: &Finding) -> u8 {
    match finding.severity {
        _ if !finding.affects_verdict() => 0,
        Severity::Suggestion => 1,
        Severity::Important => IMPORTANT,
        Severity::Critical => CRITICAL,
    }
}

/// How a review's marker records that it says `finding`.
pub fn token(finding: &Finding) -> String {
    format!("{}:{}", finding.id, weight(finding))
}
