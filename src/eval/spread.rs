//! How much the results of one variant differ between runs of the same cases.

use serde::Serialize;

use super::case_result::{CaseResult, Status};
use super::rate::Score;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spread {
    pub runs: usize,
    /// Each is absent if no run has a value for it.
    pub precision: Option<Variation>,
    pub recall: Option<Variation>,
    pub f1: Option<Variation>,
    /// The cases whose outcome, or whose labels that were found, are not the same in every run.
    pub unstable_cases: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Variation {
    mean: f64,
    min: f64,
    max: f64,
}

impl Variation {
    fn of(values: Vec<f64>) -> Option<Self> {
        Some(Self {
            mean: values.iter().sum::<f64>() / values.len() as f64,
            min: values.iter().copied().reduce(f64::min)?,
            max: values.iter().copied().reduce(f64::max)?,
        })
    }
}

impl std::fmt::Display for Variation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2} ({:.2} to {:.2})", self.mean, self.min, self.max)
    }
}

impl Spread {
    /// Takes each run's score and its results, which are of the same cases in the same order.
    pub fn of(runs: &[(Option<Score>, &[CaseResult])]) -> Self {
        let [precision, recall, f1] = [0, 1, 2].map(|rate| {
            Variation::of(runs.iter().filter_map(|(score, _)| (*score)?.rates()[rate].value).collect())
        });
        let first = runs.first().map(|(_, results)| *results).unwrap_or_default();
        let mut unstable_cases = Vec::new();
        for (index, result) in first.iter().enumerate() {
            let reviewed: Vec<_> = runs
                .iter()
                .filter_map(|(_, results)| results.get(index))
                .filter(|it| it.status == Status::Reviewed)
                .collect();
            if reviewed.windows(2).any(|pair| !agree(pair[0], pair[1])) {
                unstable_cases.push(result.name.clone());
            }
        }
        Self { runs: runs.len(), precision, recall, f1, unstable_cases }
    }
}

fn agree(a: &CaseResult, b: &CaseResult) -> bool {
    a.outcome == b.outcome && a.expected.iter().zip(&b.expected).all(|(a, b)| a.found == b.found)
}
