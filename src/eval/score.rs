//! Adds up the case results of one variant.

use std::collections::BTreeMap;

use serde::Serialize;

use super::case_result::{CaseResult, Status};
use super::rate::Score;
use super::spread::Spread;
use crate::domain::case::LinesFrom;
use crate::domain::proposal::Summary;
use crate::domain::verdict::Outcome;
use crate::domain::{Severity, Usage};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scorecard {
    pub(super) settings: String,
    /// Absent for changes with no labels.
    #[serde(flatten)]
    pub(super) score: Option<Score>,
    pub(super) by_severity: Vec<SeverityScore>,
    pub(super) duplicates: usize,
    pub(super) reviewed: usize,
    pub(super) failed: usize,
    pub(super) not_run: usize,
    pub(super) blocked: usize,
    pub(super) false_blocks: usize,
    pub(super) usage: Usage,
    pub(super) judge_usage: Usage,
    pub(super) seconds: f64,
    pub(super) agents: Vec<AgentScore>,
    /// Present if some cases are escaped bugs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) escaped: Option<EscapedScore>,
    pub(super) cases: Vec<CaseResult>,
    /// With `--repeat`. All the fields above are of the first run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) spread: Option<Spread>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) later_runs: Vec<Scorecard>,
}

/// Counts of the cases that are escaped bugs.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EscapedScore {
    /// Those that were reviewed. The counts below are among these.
    pub bugs: usize,
    /// A finding matches the label.
    pub caught: usize,
    /// That finding blocks the change.
    pub blocked: usize,
    /// Caught, but by a label that covers the whole change.
    pub caught_anywhere: usize,
    pub model_labelled: usize,
    /// The others, which failed or were not run.
    pub not_reviewed: usize,
}

/// Precision is of the findings that the review gave this severity, and recall of those labelled with it.
#[derive(Serialize)]
pub struct SeverityScore {
    /// Absent for the labels that name none.
    pub severity: Option<Severity>,
    #[serde(flatten)]
    pub score: Score,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentScore {
    pub name: String,
    pub findings: usize,
    /// Findings that no other role raised.
    pub unique: usize,
    /// Those of them that match an expected one.
    pub unique_right: usize,
    pub usage: Usage,
}

impl Scorecard {
    pub(super) fn of(settings: &str, cases: Vec<CaseResult>, is_labelled: bool) -> Self {
        let number = |test: &dyn Fn(&CaseResult) -> bool| cases.iter().filter(|result| test(result)).count();
        let sum = |part: fn(&CaseResult) -> Usage| cases.iter().map(part).sum();
        let severities =
            [Some(Severity::Critical), Some(Severity::Important), Some(Severity::Suggestion), None];
        let by_severity =
            severities.map(|severity| SeverityScore { severity, score: score(&cases, |it| it == severity) });
        Self {
            settings: settings.to_owned(),
            score: is_labelled.then(|| score(&cases, |_| true)),
            by_severity: by_severity
                .into_iter()
                .filter(|it| is_labelled && (it.severity.is_some() || it.score.expected > 0))
                .collect(),
            duplicates: cases.iter().flat_map(|result| &result.findings).filter(|it| it.duplicate).count(),
            reviewed: number(&|it| it.status == Status::Reviewed),
            failed: number(&|it| it.status == Status::Failed),
            not_run: number(&|it| it.status == Status::NotRun),
            blocked: number(&|it| it.outcome == Some(Outcome::Blocked)),
            false_blocks: number(&|it| it.false_block),
            usage: sum(|it| it.usage),
            judge_usage: sum(|it| it.judge_usage),
            seconds: cases.iter().map(|result| result.seconds).sum(),
            agents: agents(&cases),
            escaped: escaped(&cases),
            cases,
            spread: None,
            later_runs: Vec::new(),
        }
    }

    pub(super) fn with_later_runs(self, later_runs: Vec<Self>) -> Self {
        if later_runs.is_empty() {
            return self;
        }
        let card = Self { later_runs, ..self };
        let runs: Vec<_> = card.runs().map(|run| (run.score, run.cases.as_slice())).collect();
        Self { spread: Some(Spread::of(&runs)), ..card }
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.later_runs)
    }

    pub fn summary(&self) -> Summary {
        let [precision, recall, f1] =
            self.score.map_or([None; 3], |score| score.rates().map(|rate| rate.value));
        Summary {
            cases: self.reviewed + self.failed,
            failed: self.failed,
            precision,
            recall,
            f1,
            false_blocks: self.false_blocks,
            tokens: self.usage.tokens.total(),
            cost_usd: self.usage.cost_usd,
        }
    }
}

/// A failed case has found nothing of what was expected, so failing never raises recall.
fn score(cases: &[CaseResult], is_wanted: impl Fn(Option<Severity>) -> bool) -> Score {
    let mut counts = Score::default();
    for result in cases.iter().filter(|result| result.status != Status::NotRun) {
        for found in result.findings.iter().filter(|it| is_wanted(Some(it.finding.severity))) {
            counts.findings += 1;
            counts.right += usize::from(found.matches.is_some());
        }
        for expectation in result.expected.iter().filter(|it| is_wanted(it.expected.severity)) {
            counts.expected += 1;
            counts.found += usize::from(expectation.found);
        }
    }
    counts
}

fn escaped(cases: &[CaseResult]) -> Option<EscapedScore> {
    let mut score = EscapedScore::default();
    for result in cases {
        let Some(evidence) = &result.evidence else { continue };
        if result.status != Status::Reviewed {
            score.not_reviewed += 1;
            continue;
        }
        let is_caught = result.expected.iter().any(|it| it.found);
        score.bugs += 1;
        score.caught += usize::from(is_caught);
        score.blocked +=
            usize::from(result.findings.iter().any(|it| it.blocks && (it.matches.is_some() || it.duplicate)));
        score.caught_anywhere += usize::from(is_caught && evidence.lines_from == LinesFrom::WholeChange);
        score.model_labelled += usize::from(evidence.model.is_some());
    }
    (score.bugs + score.not_reviewed > 0).then_some(score)
}

fn agents(cases: &[CaseResult]) -> Vec<AgentScore> {
    let mut agents = BTreeMap::<&str, AgentScore>::new();
    for result in cases {
        result.roles.iter().for_each(|it| agents.entry(&it.role).or_default().usage += it.usage);
        for found in &result.findings {
            let is_unique = found.finding.found_by.len() == 1;
            for role in &found.finding.found_by {
                let agent = agents.entry(role).or_default();
                agent.findings += 1;
                agent.unique += usize::from(is_unique);
                agent.unique_right += usize::from(is_unique && found.matches.is_some());
            }
        }
    }
    // These never raise a finding.
    agents.retain(|name, _| !matches!(*name, "verifier" | "batch-verifier" | "consolidator"));
    agents.into_iter().map(|(name, agent)| AgentScore { name: name.to_owned(), ..agent }).collect()
}
