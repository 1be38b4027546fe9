//! What tokens cost at one model's prices.

use serde::Deserialize;

use crate::config::Prices;
use crate::domain::Tokens;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pricing {
    pub base: Prices,
    pub long_prompt: Option<LongPrompt>,
}

/// The prices of every token of a call whose prompt has more than `above` tokens, cached ones included.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LongPrompt {
    pub above: u64,
    pub prices: Prices,
}

impl Pricing {
    pub fn flat(base: Prices) -> Self {
        Self { base, long_prompt: None }
    }

    pub fn times(self, factor: f64) -> Self {
        let scale = |prices: Prices| Prices {
            input: prices.input * factor,
            output: prices.output * factor,
            cache_read: prices.cache_read.map(|price| price * factor),
            cache_write: prices.cache_write.map(|price| price * factor),
        };
        let long_prompt = self.long_prompt.map(|long| LongPrompt { prices: scale(long.prices), ..long });
        Self { base: scale(self.base), long_prompt }
    }

    /// In US dollars. The average prompt of the calls decides which prices apply.
    pub fn cost(self, tokens: Tokens, calls: u64) -> f64 {
        let prompt = Tokens { output_tokens: 0, ..tokens }.total() / calls.max(1);
        let prices = match self.long_prompt {
            Some(long) if prompt > long.above => long.prices,
            _ => self.base,
        };
        let micro_usd = tokens.input_tokens as f64 * prices.input
            + tokens.cache_read_tokens as f64 * prices.cache_read.unwrap_or(prices.input)
            + tokens.cache_write_tokens as f64 * prices.cache_write.unwrap_or(prices.input * 1.25)
            + tokens.output_tokens as f64 * prices.output;
        micro_usd / 1e6
    }
}
