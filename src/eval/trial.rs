//! What came of one case under one variant: its findings, and how they stand to the expected ones.

use serde::Serialize;

use super::matching::{self, Pair};
use crate::domain::case::{Case, Expected};
use crate::domain::text::count;
use crate::domain::verdict::Outcome;
use crate::domain::{Exhausted, Finding, Report, RoleUsage, Sha, Usage};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub name: String,
    pub status: Status,
    /// Why it was not reviewed.
    pub reason: Option<String>,
    /// Absent unless it was reviewed.
    pub outcome: Option<Outcome>,
    pub base: Option<Sha>,
    pub head: Option<Sha>,
    /// It was blocked, and nothing that was expected warrants that.
    pub false_block: bool,
    /// The confirmed findings that the change introduced.
    pub findings: Vec<Found>,
    pub expected: Vec<Sought>,
    pub usage: Usage,
    pub judge_usage: Usage,
    pub seconds: f64,
    #[serde(skip)]
    pub roles: Vec<RoleUsage>,
    #[serde(rename = "recalled")]
    pub is_recalled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Reviewed,
    Failed,
    /// The evaluation's budget did not reach it.
    NotRun,
}

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub finding: Finding,
    pub blocks: bool,
    /// The index of the expected finding that it is paired with.
    pub matches: Option<usize>,
    /// It would match, had another finding not done so.
    pub duplicate: bool,
}

#[derive(Serialize)]
pub struct Sought {
    #[serde(flatten)]
    pub expected: Expected,
    pub found: bool,
    /// Why no agent was given its file, if none was.
    pub unread: Option<String>,
}

impl Trial {
    pub fn failed(case: &Case, reason: String) -> Self {
        let sought = |expected: &Expected| Sought { expected: expected.clone(), found: false, unread: None };
        Self {
            name: case.name.clone(),
            status: Status::Failed,
            reason: Some(reason),
            outcome: None,
            base: None,
            head: None,
            false_block: false,
            findings: Vec::new(),
            expected: case.expected.iter().flatten().map(sought).collect(),
            usage: Usage::default(),
            judge_usage: Usage::default(),
            seconds: 0.0,
            roles: Vec::new(),
            is_recalled: false,
        }
    }

    pub fn not_run(case: &Case) -> Self {
        Self { status: Status::NotRun, ..Self::failed(case, Exhausted::Evaluation.to_string()) }
    }

    /// Such as "blocked, 2 findings".
    pub fn result(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        match (self.outcome, self.status) {
            (Some(outcome), _) => format!("{outcome}, {}", count(self.findings.len(), "finding")),
            (None, Status::NotRun) => format!("not run: {reason}"),
            (None, _) => format!("failed: {reason}"),
        }
    }

    /// `possible` pairs the `findings` of the report with the expected ones that they could stand for.
    pub fn scored(
        mut self,
        report: &Report,
        findings: &[&Finding],
        possible: &[Pair],
        is_labelled: bool,
    ) -> Self {
        let (pairs, gate, review) = (matching::largest(possible), report.gate, &report.review);
        for (index, finding) in findings.iter().enumerate() {
            let matches = pairs.iter().find(|pair| pair.0 == index).map(|pair| pair.1);
            let duplicate = matches.is_none() && possible.iter().any(|pair| pair.0 == index);
            self.findings.push(Found {
                finding: (*finding).clone(),
                blocks: gate.blocks(finding),
                matches,
                duplicate,
            });
        }
        for (index, Sought { expected, found, unread }) in self.expected.iter_mut().enumerate() {
            *found = pairs.iter().any(|pair| pair.1 == index);
            *unread = review.manifest.iter().all(|item| item.path != expected.path).then(|| {
                let excluded = review.excluded.iter().find(|it| it.path == expected.path);
                excluded.map_or("not part of the change".to_owned(), |it| format!("excluded: {}", it.reason))
            });
        }
        // A block for risk rests on all findings together, so any true one warrants it.
        let is_for_risk = !self.findings.iter().any(|found| found.blocks);
        let is_warranted = possible.iter().any(|&(finding, expected)| {
            let is_grave = self.expected[expected].expected.severity.is_none_or(|it| it >= gate.block_on);
            is_for_risk || (self.findings[finding].blocks && is_grave)
        });
        let false_block = is_labelled && report.outcome == Outcome::Blocked && !is_warranted;
        Self { status: Status::Reviewed, outcome: Some(report.outcome), false_block, ..self }
    }
}
