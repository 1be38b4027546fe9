//! What a review may spend, and what it spent.

use std::ops::{Add, AddAssign, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A stage of the pipeline. Each can have a model of its own, and each has a line in the report.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    ToSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    PreAudit,
    Agents,
    Module,
    Integration,
    Consolidator,
    Verifier,
    CrossReviewer,
    Fixer,
}

impl Stage {
    pub const OF_A_REVIEW: [Self; 6] =
        [Self::PreAudit, Self::Agents, Self::Module, Self::Integration, Self::Consolidator, Self::Verifier];
}

/// The four counts do not overlap, whichever way a provider reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
}

impl Tokens {
    pub fn total(self) -> u64 {
        [self.input_tokens, self.cache_read_tokens, self.cache_write_tokens, self.output_tokens]
            .into_iter()
            .fold(0, u64::saturating_add)
    }
}

/// No count goes below zero.
impl Sub for Tokens {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_sub(other.input_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_sub(other.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_sub(other.cache_write_tokens),
            output_tokens: self.output_tokens.saturating_sub(other.output_tokens),
        }
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cache_read_tokens: self.cache_read_tokens.saturating_add(other.cache_read_tokens),
            cache_write_tokens: self.cache_write_tokens.saturating_add(other.cache_write_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub calls: u64,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Absent when the price of any call is unknown.
    pub cost_usd: Option<f64>,
    /// How many of the calls were cut off, or not counted by the provider. Their tokens and cost are estimates.
    #[serde(default)]
    pub estimated_calls: u64,
}

/// Who makes a call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spender {
    pub stage: Stage,
    /// The provider's id of the model.
    pub model: String,
    pub role: String,
}

/// A call that is about to be made.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedCall {
    pub spender: Spender,
    /// What budgets hold for it.
    pub worst_case: Spend,
    /// What people are shown if nothing more is ever heard of it.
    pub estimate: Usage,
}

impl Default for Usage {
    fn default() -> Self {
        Self { calls: 0, tokens: Tokens::default(), cost_usd: Some(0.0), estimated_calls: 0 }
    }
}

impl Usage {
    /// Such as "$3.33" or "about $3.33". Absent where a price is unknown.
    pub fn price(self) -> Option<String> {
        self.cost_usd.map(|usd| dollars(usd, self.estimated_calls > 0))
    }

    /// The cost, or the tokens where a price is unknown.
    pub fn brief(self) -> String {
        let about = if self.estimated_calls > 0 { "about " } else { "" };
        self.price().unwrap_or_else(|| format!("{about}{} tokens", self.tokens.total()))
    }

    /// Calls that were rejected before any billing cost nothing, whatever the model's price is.
    pub fn unpriced_calls(self) -> u64 {
        let is_billed = self.tokens.total() > 0 || self.estimated_calls > 0;
        if is_billed && self.cost_usd.is_none() { self.calls.max(1) } else { 0 }
    }
}

/// An amount as every page and report shows it. One that is above zero never reads as zero.
pub fn dollars(usd: f64, is_estimate: bool) -> String {
    match (usd > 0.0 && usd < 0.005, is_estimate) {
        (true, true) => "probably under $0.01".to_owned(),
        (true, false) => "under $0.01".to_owned(),
        (false, true) => format!("about ${usd:.2}"),
        (false, false) => format!("${usd:.2}"),
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        let is_priced = self.unpriced_calls() == 0 && other.unpriced_calls() == 0;
        self.cost_usd = is_priced.then_some(self.cost_usd.unwrap_or(0.0) + other.cost_usd.unwrap_or(0.0));
        self.calls += other.calls;
        self.estimated_calls += other.estimated_calls;
        self.tokens = self.tokens + other.tokens;
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageUsage {
    pub stage: Stage,
    pub model: String,
    #[serde(flatten)]
    pub usage: Usage,
    /// Wall-clock time during which at least one assignment of the stage was running.
    pub seconds: f64,
}

/// What one role used, such as an agent of the panel or the verifier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RoleUsage {
    pub role: String,
    #[serde(flatten)]
    pub usage: Usage,
}

/// An amount held against the ceilings. A call at an unknown price holds tokens only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spend {
    pub tokens: u64,
    pub micro_usd: u64,
}

impl Spend {
    pub fn new(tokens: u64, usd: f64) -> Self {
        Self { tokens, micro_usd: (usd * 1e6).ceil() as u64 }
    }

    pub fn usd(self) -> f64 {
        self.micro_usd as f64 / 1e6
    }

    pub fn fits(self, ceiling: Self) -> bool {
        self.tokens <= ceiling.tokens && self.micro_usd <= ceiling.micro_usd
    }

    /// The higher of each figure.
    pub fn max(self, other: Self) -> Self {
        Self { tokens: self.tokens.max(other.tokens), micro_usd: self.micro_usd.max(other.micro_usd) }
    }
}

impl std::ops::Mul<u64> for Spend {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self { tokens: self.tokens.saturating_mul(times), micro_usd: self.micro_usd.saturating_mul(times) }
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_add(other.tokens),
            micro_usd: self.micro_usd.saturating_add(other.micro_usd),
        }
    }
}

/// Days are UTC days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ceilings {
    pub review: Spend,
    /// For all jobs on one pull request together.
    pub pull_day: Spend,
    pub repository_day: Spend,
    pub service_day: Spend,
}

/// What has been spent or reserved under each of the [`Ceilings`].
pub struct SpendTotals {
    pub review: Spend,
    pub pull_day: Spend,
    pub repository_day: Spend,
    pub service_day: Spend,
}

impl Ceilings {
    /// The pull request's comes last, since raising it is no help while another is reached too.
    pub fn first_exceeded_by(&self, totals: &SpendTotals) -> Option<Exhausted> {
        let limits = [
            (totals.review, self.review, Exhausted::Review),
            (totals.repository_day, self.repository_day, Exhausted::RepositoryDay),
            (totals.service_day, self.service_day, Exhausted::ServiceDay),
            (totals.pull_day, self.pull_day, Exhausted::PullDay { ceiling: self.pull_day }),
        ];
        limits.into_iter().find(|(total, ceiling, _)| !total.fits(*ceiling)).map(|(.., exhausted)| exhausted)
    }
}

/// The ceiling that refused a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exhausted {
    #[error("the review's budget has no room for the next call (budget.max_tokens, budget.max_usd)")]
    Review,
    #[error("the coding CLI was stopped at its share of the budget (budget_share)")]
    Share,
    #[error(
        "this pull request's budget for today, ${:.2}, has no room for the next call; raise \
         budget.pull_daily_usd, or wait until 00:00 UTC",
        .ceiling.usd()
    )]
    PullDay { ceiling: Spend },
    #[error("the repository's budget for today is used up (budget.daily_tokens, budget.daily_usd)")]
    RepositoryDay,
    #[error(
        "the service's budget for today is used up (limits.service_daily_tokens, limits.service_daily_usd)"
    )]
    ServiceDay,
    #[error("the evaluation's budget is used up (--max-usd, --max-tokens)")]
    Evaluation,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(input_tokens: u64, cost_usd: Option<f64>, estimated_calls: u64) -> Usage {
        Usage { calls: 1, tokens: Tokens { input_tokens, ..Tokens::default() }, cost_usd, estimated_calls }
    }

    #[test]
    fn a_sum_is_unknown_only_if_a_call_at_an_unknown_price_was_billed() {
        let brief = |other| [call(10, Some(3.33), 0), other].into_iter().sum::<Usage>().brief();
        assert_eq!(brief(call(0, None, 0)), "$3.33");
        assert_eq!(brief(call(5, Some(1.0), 1)), "about $4.33");
        assert_eq!(brief(call(5, None, 0)), "15 tokens");
        assert_eq!(brief(call(5, None, 1)), "about 15 tokens");
    }

    #[test]
    fn a_tiny_cost_is_not_zero() {
        assert_eq!(call(1, Some(1e-6), 0).brief(), "under $0.01");
        assert_eq!(call(1, Some(0.005), 0).brief(), "$0.01");
    }
}
