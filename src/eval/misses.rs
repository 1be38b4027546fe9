//! Reads what the reviews missed from a saved evaluation, for `evolve`.

use serde::Deserialize;

use super::case_result::{ScoredExpectation, Status};
use crate::domain::case::{Evidence, Miss};

/// The part of `eval --format json` that is needed.
#[derive(Deserialize)]
pub struct SavedEvaluation {
    cases: Vec<SavedCase>,
}

#[derive(Deserialize)]
struct SavedCase {
    name: String,
    status: Status,
    expected: Vec<ScoredExpectation>,
    evidence: Option<Evidence>,
}

impl SavedEvaluation {
    /// A case that failed or did not run says nothing about the reviewers.
    pub fn misses(self) -> Vec<Miss> {
        let mut misses = Vec::new();
        for case in self.cases.into_iter().filter(|case| case.status == Status::Reviewed) {
            for ScoredExpectation { expected, unread, .. } in case.expected.into_iter().filter(|it| !it.found)
            {
                misses.push(Miss {
                    case: case.name.clone(),
                    expected,
                    evidence: case.evidence.clone(),
                    unread,
                });
            }
        }
        misses
    }
}
