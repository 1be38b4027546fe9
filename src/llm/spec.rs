//! What is known about a model without asking it: its family, its limits and its prices.

use rig_core::providers::openai;
use url::Url;

use super::catalogue::{self, Dialect, Entry};
use super::pricing::Pricing;
use super::provider::api;

use crate::config::{Api, Cloud, ModelSettings, Settings};
use crate::domain::cross::ModelIdentity;
use crate::domain::text::prefix;
use crate::domain::{Spend, Tokens, family};

/// Fewer than source code averages with current tokenizers, so that estimates err high.
pub const BYTES_PER_TOKEN: usize = 3;

/// Assumed of a model that is newer than the catalogue.
const HOSTED_CONTEXT: u64 = 128_000;
/// Assumed of a model on a server that could be anything.
const UNKNOWN_CONTEXT: u64 = 32_000;
/// The output limits assumed in the same two cases.
const HOSTED_OUTPUT: u64 = 32_000;
const UNKNOWN_OUTPUT: u64 = 8192;
/// Thinking counts against the limit, and so needs more room than any answer does.
const DEFAULT_STREAMED_OUTPUT: u64 = 64_000;
const MAX_STREAMED_OUTPUT: u64 = 128_000;
/// About what a model writes within the ten minutes that providers allow a call that is not streamed.
const MAX_UNSTREAMED_OUTPUT: u64 = 20_000;
/// Vertex's price outside its global endpoint, relative to the vendor's.
const VERTEX_REGIONAL_FACTOR: f64 = 1.1;
/// How much of a mistyped id is compared with the known ones.
const MAX_ID_BYTES: usize = 200;

pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub model: String,
    /// The model's vendor, in lower case.
    pub family: Option<String>,
    pub context_tokens: u64,
    /// The limit on an answer's length that a call usually asks for.
    pub max_output_tokens: u64,
    /// The limit that a call asks for after an answer was cut off. At least `max_output_tokens`.
    pub longest_output_tokens: u64,
    pub prices: Option<Pricing>,
    pub dialect: Dialect,
}

impl Spec {
    /// The catalogue's entry, with the operator's settings on top.
    pub(super) fn of(settings: &ModelSettings) -> Self {
        let entry = entry(settings);
        let known = entry.as_ref();
        let (assumed_context, assumed_output) = match api(settings) {
            Api::OpenaiCompatible => (UNKNOWN_CONTEXT, UNKNOWN_OUTPUT),
            Api::Anthropic | Api::Openai | Api::Gemini => (HOSTED_CONTEXT, HOSTED_OUTPUT),
        };
        let context_tokens =
            settings.context_tokens.or_else(|| known?.context_tokens).unwrap_or(assumed_context);
        let own_limit = known.and_then(|known| known.output_tokens).unwrap_or(assumed_output);
        let (usual_cap, longest_cap) = if settings.stream {
            (DEFAULT_STREAMED_OUTPUT, MAX_STREAMED_OUTPUT)
        } else {
            (MAX_UNSTREAMED_OUTPUT, MAX_UNSTREAMED_OUTPUT)
        };
        let usual = settings.max_output_tokens.unwrap_or(own_limit.min(usual_cap).min(context_tokens / 5));
        let longest = settings.max_output_tokens.unwrap_or(own_limit.min(longest_cap));
        Self {
            model: settings.model.clone(),
            family: family(settings),
            context_tokens,
            max_output_tokens: usual.min(context_tokens / 2),
            longest_output_tokens: longest.min(context_tokens / 2),
            prices: settings.prices.map(Pricing::flat).or_else(|| known?.pricing),
            dialect: entry.map(|entry| entry.dialect).unwrap_or_default(),
        }
    }

    pub fn model_identity(&self) -> ModelIdentity {
        ModelIdentity { model: self.model.clone(), family: self.family.clone() }
    }

    /// What one call cost, in US dollars; absent if the price is unknown.
    pub fn cost(&self, tokens: Tokens) -> Option<f64> {
        self.cost_of_calls(tokens, 1)
    }

    /// The same for the sum of several calls. Long prompts can cost more, so the number matters.
    pub fn cost_of_calls(&self, tokens: Tokens, calls: u64) -> Option<f64> {
        self.prices.map(|prices| prices.cost(tokens, calls))
    }

    /// What one call counts against the budgets.
    pub fn spend(&self, tokens: Tokens) -> Spend {
        Spend::new(tokens.total(), self.cost(tokens).unwrap_or(0.0))
    }

    /// The most that a call can spend, whatever the cache does and however long the answer is.
    pub fn worst_case(&self, input: u64, max_output: u64) -> Spend {
        let answer = Tokens { output_tokens: max_output, ..Tokens::default() };
        [
            Tokens { input_tokens: input, ..answer },
            Tokens { cache_read_tokens: input, ..answer },
            Tokens { cache_write_tokens: input, ..answer },
        ]
        .into_iter()
        .map(|tokens| self.spend(tokens))
        .max_by_key(|spend| spend.micro_usd)
        .unwrap_or_default()
    }
}

/// A sentence for each model whose price is unknown.
pub fn price_warnings(settings: &Settings) -> Vec<String> {
    let unpriced = settings.models.iter().filter(|(_, model)| Spec::of(model).prices.is_none());
    let warning = |(name, model): (&String, &ModelSettings)| {
        format!(
            "the price of {} is unknown, so budgets in dollars do not limit it; set `prices` or `like` in \
             [models.{name}]",
            model.model
        )
    };
    unpriced.map(warning).collect()
}

/// The error starts with the name of the setting.
pub(super) fn check_like(settings: &ModelSettings) -> Result<(), String> {
    match &settings.like {
        Some(like) if catalogue::named(like).is_none() => {
            let nearest = catalogue::nearest(prefix(like, MAX_ID_BYTES)).unwrap_or_default();
            Err(format!("like names {like:?}, which is not in the catalogue; the nearest is {nearest:?}"))
        }
        _ => Ok(()),
    }
}

pub(super) fn family(settings: &ModelSettings) -> Option<String> {
    if let Some(family) = &settings.family {
        return Some(family::named(family));
    }
    let of_like = settings.like.as_deref().and_then(family::of_model);
    of_like.or_else(|| family::of_model(&settings.model)).map(str::to_owned)
}

fn entry(settings: &ModelSettings) -> Option<Entry> {
    if let Some(like) = &settings.like {
        return catalogue::named(like);
    }
    let seller = seller(settings);
    let resold = seller.and_then(|seller| catalogue::sold_by(seller, &settings.model));
    let Some(vendor_entry) = catalogue::find(&settings.model) else {
        return resold.or_else(|| catalogue::sold_by(catalogue::BEDROCK, &settings.model));
    };
    let is_regional = settings.region.as_deref().is_some_and(|region| region != "global");
    if settings.cloud() == Some(Cloud::Vertex) && is_regional {
        let pricing = vendor_entry.pricing.map(|pricing| pricing.times(VERTEX_REGIONAL_FACTOR));
        return Some(Entry { pricing, ..vendor_entry });
    }
    // Otherwise a cloud charges the vendor's prices, on whichever of its routes.
    if settings.cloud().is_some()
        || vendor_entry.seller == catalogue::BEDROCK
        || Some(vendor_entry.seller) == seller
    {
        return Some(vendor_entry);
    }
    // A gateway keeps the vendor's limits, but sets prices of its own. Rig lists no prices for long prompts, so one
    // that charges the vendor's base prices is taken to charge those too.
    let base = |pricing: Option<Pricing>| pricing.map(|pricing| (pricing.base.input, pricing.base.output));
    let resold_pricing = resold.and_then(|resold| resold.pricing);
    if base(resold_pricing) == base(vendor_entry.pricing) {
        return Some(vendor_entry);
    }
    Some(Entry { pricing: resold_pricing, ..vendor_entry })
}

/// The catalogue's name for the company that bills the calls.
fn seller(settings: &ModelSettings) -> Option<&'static str> {
    match api(settings) {
        Api::Anthropic => Some(catalogue::ANTHROPIC),
        Api::Openai => Some(catalogue::OPENAI),
        Api::Gemini => Some(catalogue::GOOGLE),
        Api::OpenaiCompatible => {
            let ours = settings.base_url.as_ref().filter(|url| url.scheme() == "https")?.origin();
            openai::wire::all()
                .find(|dialect| Url::parse(dialect.base_url).is_ok_and(|theirs| theirs.origin() == ours))
                .map(|dialect| dialect.name)
        }
    }
}

#[cfg(test)]
mod tests;
