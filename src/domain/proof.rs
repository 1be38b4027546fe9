//! A proof: a test that a model wrote for a finding, and what running it showed.

use serde::{Deserialize, Serialize};
use strum::Display;
use utoipa::ToSchema;

use super::selection::Selection;
use super::text::count;
use super::{Category, Finding, FindingId, RepoPath, SCHEMA_VERSION, Sha, StageUsage, Usage};

/// For one command, or one review.
pub const MAX_PROOFS: usize = 10;

/// The report of one `prove`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProofReport {
    pub schema_version: u32,
    /// `reproduced` if any proof is, and `not-reproduced` if all are. Absent until the end, and with nothing to prove.
    pub outcome: Option<ProofResult>,
    /// Why it stopped before every finding had a result.
    pub reason: Option<String>,
    /// The commit that was tested. Absent with uncommitted work.
    pub head: Option<Sha>,
    pub proofs: Vec<Proof>,
    pub notices: Vec<String>,
    pub usage: Usage,
    pub stages: Vec<StageUsage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proof {
    /// The finding's id.
    pub id: FindingId,
    pub result: ProofResult,
    /// Why it is inconclusive.
    pub reason: Option<String>,
    /// The model's own account.
    pub summary: String,
    /// How many tests the model submitted.
    pub attempts: usize,
    /// The last of them, unless it was refused before it ran.
    pub test: Option<ProofTest>,
    /// For `git apply`: with `reproduced` the test and the fix, with `not-reproduced` the test, and otherwise empty.
    pub patch: String,
    /// The end of what the test printed on the head, or in the run that made the proof inconclusive.
    pub output: String,
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ProofResult {
    /// The test fails on the head, and passes with the fix.
    Reproduced,
    /// The test passes on the head.
    NotReproduced,
    Inconclusive,
}

impl ProofResult {
    pub fn words(self) -> String {
        self.to_string().replace('-', " ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProofTest {
    pub path: RepoPath,
    pub is_executable: bool,
    /// The whole file.
    pub content: String,
    /// For a file that the head has already: the edit to it, as a patch.
    pub diff: Option<String>,
}

impl Proof {
    /// One for which no test has run yet.
    pub fn new(finding: &Finding) -> Self {
        Self {
            id: finding.id.clone(),
            result: ProofResult::Inconclusive,
            reason: None,
            summary: String::new(),
            attempts: 0,
            test: None,
            patch: String::new(),
            output: String::new(),
            finding: finding.clone(),
        }
    }

    /// The test, if it reproduced this finding.
    pub fn failing_test_for(&self, finding: &Finding) -> Option<&ProofTest> {
        self.test.as_ref().filter(|_| self.result == ProofResult::Reproduced && self.id == finding.id)
    }
}

impl ProofReport {
    pub fn new(head: Option<Sha>) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            outcome: None,
            reason: None,
            head,
            proofs: Vec::new(),
            notices: Vec::new(),
            usage: Usage::default(),
            stages: Vec::new(),
        }
    }

    /// The findings that can be proved and have no proof here yet, most severe first. Each that is left out gets a notice.
    pub fn choose(&mut self, mut findings: Vec<Finding>, selection: &Selection) -> Vec<Finding> {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict_rank()));
        findings.retain(|finding| self.proofs.iter().all(|proof| proof.id != finding.id));
        let mut chosen = Vec::new();
        for finding in findings {
            let why_not = if finding.rule.is_some() {
                "a rule found it in a lock file, which no test can show".to_owned()
            } else if finding.category == Category::Improvement && !selection.names(&finding) {
                "it is an improvement, and names nothing that goes wrong".to_owned()
            } else if self.proofs.len() + chosen.len() >= MAX_PROOFS {
                format!("at most {} are proved at a time", count(MAX_PROOFS, "finding"))
            } else {
                chosen.push(finding);
                continue;
            };
            self.add_notice(format!("`{}` was left out: {why_not}.", finding.id));
        }
        chosen
    }

    pub fn add_notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    pub fn add_usage(&mut self, stages: Vec<StageUsage>) {
        for stage in stages {
            self.usage += stage.usage;
            match self.stages.iter_mut().find(|it| it.stage == stage.stage && it.model == stage.model) {
                Some(known) => {
                    known.usage += stage.usage;
                    known.seconds += stage.seconds;
                }
                None => self.stages.push(stage),
            }
        }
    }

    pub fn has(&self, result: ProofResult) -> bool {
        self.proofs.iter().any(|proof| proof.result == result)
    }

    /// Every finding that was chosen has its result.
    pub fn finished(self) -> Self {
        let by_weight = [ProofResult::Reproduced, ProofResult::Inconclusive, ProofResult::NotReproduced];
        Self { outcome: by_weight.into_iter().find(|result| self.has(*result)), ..self }
    }

    pub fn stopped(self, reason: impl Into<String>) -> Self {
        let outcome = if self.has(ProofResult::Reproduced) {
            ProofResult::Reproduced
        } else {
            ProofResult::Inconclusive
        };
        Self { outcome: Some(outcome), reason: Some(reason.into()), ..self }
    }
}
