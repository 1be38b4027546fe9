//! The result of one case under one variant: its findings, and which expected ones they match.

use serde::{Deserialize, Serialize};

use super::matching::{self, Pair};
use crate::domain::case::{Case, Evidence, Expected};
use crate::domain::text::count;
use crate::domain::verdict::Outcome;
use crate::domain::{Exhausted, Finding, Report, RoleUsage, Sha, Usage};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CaseResult {
    pub name: String,
    pub status: Status,
    /// Why it was not reviewed.
    pub reason: Option<String>,
    /// Absent unless it was reviewed.
    pub outcome: Option<Outcome>,
    pub base: Option<Sha>,
    pub head: Option<Sha>,
    /// It was blocked, and no expected finding justifies that.
    pub false_block: bool,
    /// The confirmed findings that the change introduced.
    pub findings: Vec<ScoredFinding>,
    pub expected: Vec<ScoredExpectation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    pub usage: Usage,
    pub judge_usage: Usage,
    pub seconds: f64,
    #[serde(skip)]
    pub roles: Vec<RoleUsage>,
    #[serde(rename = "recalled")]
    pub is_cached: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Reviewed,
    #[default]
    Failed,
    /// The evaluation's budget ran out before this case.
    NotRun,
}

#[derive(Serialize)]
pub struct ScoredFinding {
    #[serde(flatten)]
    pub finding: Finding,
    pub blocks: bool,
    /// The index of the expected finding that it is paired with.
    pub matches: Option<usize>,
    /// It would match, had another finding not done so.
    pub duplicate: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ScoredExpectation {
    #[serde(flatten)]
    pub expected: Expected,
    pub found: bool,
    /// Why no agent was given its file, if none was.
    pub unread: Option<String>,
}

impl CaseResult {
    /// A case that has found nothing yet. It counts as failed until it is scored.
    pub fn unscored(case: &Case) -> Self {
        let expectation = |expected| ScoredExpectation { expected, found: false, unread: None };
        let expected = case.expected.iter().flatten().cloned().map(expectation).collect();
        Self { name: case.name.clone(), expected, evidence: case.evidence.clone(), ..Self::default() }
    }

    pub fn failed(case: &Case, reason: String) -> Self {
        Self { reason: Some(reason), ..Self::unscored(case) }
    }

    pub fn not_run(case: &Case) -> Self {
        Self { status: Status::NotRun, ..Self::failed(case, Exhausted::Evaluation.to_string()) }
    }

    /// Such as "blocked, 2 findings".
    pub fn summary(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        match (self.outcome, self.status) {
            (Some(outcome), _) => format!("{outcome}, {}", count(self.findings.len(), "finding")),
            (None, Status::NotRun) => format!("not run: {reason}"),
            (None, _) => format!("failed: {reason}"),
        }
    }

    /// `possible` lists each pair of a finding and an expected one that could match.
    pub fn scored(
        mut self,
        report: &Report,
        findings: &[&Finding],
        possible: &[Pair],
        is_labelled: bool,
    ) -> Self {
        let Report { gate, review, .. } = report;
        let pairs = matching::maximum_matching(possible);
        for (index, &finding) in findings.iter().enumerate() {
            let matches = pairs.iter().find(|pair| pair.0 == index).map(|pair| pair.1);
            let duplicate = matches.is_none() && possible.iter().any(|pair| pair.0 == index);
            let blocks = gate.blocks(finding);
            self.findings.push(ScoredFinding { finding: finding.clone(), blocks, matches, duplicate });
        }
        for (index, ScoredExpectation { expected, found, unread }) in self.expected.iter_mut().enumerate() {
            *found = pairs.iter().any(|pair| pair.1 == index);
            *unread = review.manifest.iter().all(|item| item.path != expected.path).then(|| {
                let excluded = review.excluded.iter().find(|it| it.path == expected.path);
                excluded.map_or("not part of the change".to_owned(), |it| format!("excluded: {}", it.reason))
            });
        }
        // A block for risk depends on all findings together, so any correct one justifies it.
        let is_for_risk = !self.findings.iter().any(|found| found.blocks);
        let is_justified = possible.iter().any(|&(finding, expected)| {
            let is_severe_enough =
                self.expected[expected].expected.severity.is_none_or(|it| it >= gate.block_on);
            is_for_risk || (self.findings[finding].blocks && is_severe_enough)
        });
        let false_block = is_labelled && report.outcome == Outcome::Blocked && !is_justified;
        Self { status: Status::Reviewed, outcome: Some(report.outcome), false_block, ..self }
    }
}
