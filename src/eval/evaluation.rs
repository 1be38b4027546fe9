//! The result of an evaluation, as `--format json` prints it.

use serde::Serialize;

use super::score::Scorecard;
use crate::domain::Usage;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    pub(super) schema_version: u32,
    pub(super) matching: Matching,
    /// The id of the model that compared meanings.
    pub(super) judge: Option<String>,
    /// What all variants and the judge used, which includes cases and calls that were cut off.
    pub(super) total_usage: Usage,
    /// What was charged to the budget: the worst case for a call that was cut off, and no dollars for an unknown price.
    pub(super) charged_tokens: u64,
    pub(super) charged_usd: f64,
    #[serde(flatten)]
    pub first: Scorecard,
    pub compared: Vec<Scorecard>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Matching {
    /// The changes have no labels.
    None,
    Location,
    LocationAndMeaning,
}

impl Evaluation {
    pub(super) fn cards(&self) -> impl Iterator<Item = &Scorecard> + Clone {
        std::iter::once(&self.first).chain(&self.compared)
    }

    /// Every case was reviewed to its end.
    pub fn is_complete(&self) -> bool {
        self.cards().flat_map(Scorecard::runs).all(|run| run.failed + run.not_run == 0)
    }
}
