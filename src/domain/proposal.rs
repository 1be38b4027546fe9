//! Changes to a repository's settings that `tribunal evolve` puts to a person.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    pub number: usize,
    pub kind: String,
    pub title: String,
    pub reason: String,
    /// Facts from the runs, worded by code.
    pub evidence: Vec<String>,
    /// The model's own estimate, from 0 to 1.
    pub confidence: f64,
    /// With it, reviews may report less.
    pub narrows: bool,
    pub diff: String,
    pub figures: Option<Figures>,
}

/// How a set of cases scored without a proposal, and with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub before: Summary,
    pub after: Summary,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// The cases that were scored, failed ones included.
    pub cases: usize,
    pub failed: usize,
    /// Each is absent where there is nothing to divide by.
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub false_blocks: usize,
    pub tokens: u64,
    pub cost_usd: Option<f64>,
}

impl Figures {
    /// Each measure's name, and its value before and after.
    pub fn rows(&self) -> Vec<[String; 3]> {
        let number = |value: Option<f64>| value.map_or("n/a".to_owned(), |value| format!("{value:.2}"));
        let row = |name: &str, value: &dyn Fn(&Summary) -> String| {
            [name.to_owned(), value(&self.before), value(&self.after)]
        };
        vec![
            row("Precision", &|it| number(it.precision)),
            row("Recall", &|it| number(it.recall)),
            row("F1", &|it| number(it.f1)),
            row("False blocks", &|it| it.false_blocks.to_string()),
            row("Failed cases", &|it| format!("{} of {}", it.failed, it.cases)),
            row("Cost", &|it| {
                it.cost_usd.map_or(format!("{} tokens", it.tokens), |usd| super::dollars(usd, false))
            }),
        ]
    }
}
