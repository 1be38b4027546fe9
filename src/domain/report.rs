//! The whole result of a review. Its JSON form is what is stored, and what `--format json` prints.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::closed::{Dismissal, Dismissed, decision_on};
use super::verdict::{self, Conclusion, Gate, Mode, OnIncomplete, Outcome, Recommendation, ReviewEvent};
use super::{Finding, Hold, Review, Severity};

pub const SCHEMA_VERSION: u32 = 1;

/// A review together with the gate's judgement of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub schema_version: u32,
    pub outcome: Outcome,
    pub recommendation: Recommendation,
    pub risk_score: Option<f64>,
    /// The rules that the outcome was decided by.
    pub gate: Gate,
    #[serde(flatten)]
    pub review: Review,
}

impl Report {
    /// What GitHub is shown while this is a draft.
    pub fn draft_placeholder(&self) -> Self {
        Self::new(
            Review { head: self.review.head.clone(), waiting: Some(Hold::Draft), ..Review::default() },
            self.gate,
        )
    }

    pub fn new(review: Review, gate: Gate) -> Self {
        let outcome = gate.outcome(&review);
        Self {
            schema_version: SCHEMA_VERSION,
            outcome,
            recommendation: verdict::recommendation(outcome, &review),
            risk_score: verdict::risk(&review.findings),
            gate,
            review,
        }
    }

    /// The report as it stands after these dismissals, judged again by the same gate.
    pub fn dismiss(self, dismissals: &[Dismissal]) -> Self {
        let mut review = self.review;
        for finding in std::mem::take(&mut review.findings) {
            match decision_on(&finding, dismissals) {
                Some(decision) => review.dismissed.push(Dismissed { finding, decision }),
                None => review.findings.push(finding),
            }
        }
        Self::new(review, self.gate)
    }

    /// The findings that block the change, each by itself or together by their risk.
    pub fn blockers(&self) -> Vec<&Finding> {
        if self.outcome != Outcome::Blocked {
            return Vec::new();
        }
        let findings = self.review.findings.iter();
        let blocking: Vec<_> = findings.clone().filter(|finding| self.gate.blocks(finding)).collect();
        if blocking.is_empty() {
            findings.filter(|finding| finding.affects_verdict()).collect()
        } else {
            blocking
        }
    }

    /// The review to post, if any.
    pub fn event(&self) -> Option<ReviewEvent> {
        match (self.outcome, self.gate.mode) {
            (Outcome::Waiting | Outcome::Skipped | Outcome::Overridden, _) => None,
            (Outcome::Incomplete, _) if self.review.findings.is_empty() => None,
            (Outcome::Blocked, Mode::Blocking) => Some(ReviewEvent::RequestChanges),
            (Outcome::Passed, Mode::Blocking) if self.may_approve() => Some(ReviewEvent::Approve),
            _ => Some(ReviewEvent::Comment),
        }
    }

    pub fn conclusion(&self) -> Conclusion {
        match (self.outcome, self.gate.mode, self.gate.on_incomplete) {
            (_, Mode::Advisory, _) | (Outcome::Incomplete, _, OnIncomplete::Pass) => Conclusion::Neutral,
            (Outcome::Passed | Outcome::Overridden, ..) => Conclusion::Success,
            (Outcome::Blocked, ..) => Conclusion::Failure,
            (Outcome::Incomplete | Outcome::Waiting, ..) => Conclusion::ActionRequired,
            (Outcome::Skipped, ..) => Conclusion::Skipped,
        }
    }

    fn restores_serious_flaw(&self) -> bool {
        self.review.reverts.is_some()
            && self.review.findings.iter().any(|it| it.severity >= Severity::Important)
    }

    /// An approval vouches for the whole change, so nothing in it may be unread or able to steer the reviewer.
    fn may_approve(&self) -> bool {
        self.gate.approve
            && self.recommendation == Recommendation::Approve
            && self.review.excluded.is_empty()
            && self.review.lock_files.is_empty()
            && !self.restores_serious_flaw()
            && self.review.reviewer_config_files.is_empty()
    }
}
