//! What is known about a model without asking it: its family, its limits and its prices.

use rig_core::catalog::{Catalog, ModelSpec};
use rig_core::providers::registry::ProviderId;
use rig_core::providers::{anthropic, gemini, openai};
use url::Url;

use super::endpoint::api;
use super::routing::ModelRouting;
use crate::config::{Api, Effort, ModelSettings, Prices, Provider, Settings};
use crate::domain::cross::Byline;
use crate::domain::{Spend, Stage, Tokens, family};

/// Fewer than source code averages with current tokenizers, so that estimates err high.
pub const BYTES_PER_TOKEN: usize = 3;

const DEFAULT_MODEL: &str = "claude-sonnet-5-5";
/// Assumed of a model that is newer than the catalogue.
const HOSTED_CONTEXT: u64 = 128_000;
/// Assumed of a model on a server that could be anything.
const UNKNOWN_CONTEXT: u64 = 32_000;
/// About what a model writes within the ten minutes that providers allow a call that is not streamed.
const LONGEST_ANSWER: u64 = 20_000;
const UNKNOWN_ANSWER: u64 = 8192;

pub fn estimate_tokens(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub model: String,
    /// The model's maker, in lower case.
    pub family: Option<String>,
    pub context_tokens: u64,
    /// The limit on an answer's length that a call usually asks for.
    pub max_output_tokens: u64,
    /// The limit that a call asks for after an answer was cut off. At least `max_output_tokens`.
    pub longest_output_tokens: u64,
    pub prices: Option<Prices>,
    pub dialect: Dialect,
}

/// What the catalogue knows about the requests that a model takes. Empty for an unknown model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect {
    /// The maker's own id of the model, such as `claude-sonnet-5-5` for `us.anthropic.claude-sonnet-5-5`.
    pub maker_id: Option<String>,
    /// The efforts that it accepts, from low to high.
    pub efforts: Vec<Effort>,
    /// It caches only up to a `prompt_cache_breakpoint`, as OpenAI's models do from GPT-5.6 on.
    pub needs_cache_breakpoint: bool,
}

impl Spec {
    /// The model that would serve `stage`. It needs no key, and with no model set it is the default one.
    pub fn for_stage(settings: &Settings, stage: Stage) -> Self {
        let cast =
            ModelRouting::of(settings).ok().and_then(|cast| settings.models.get(cast.for_stage(stage)));
        match cast.or_else(|| settings.models.values().next()) {
            Some(model) => Self::of(model),
            None => Self::of(&ModelSettings::named(Provider::Anthropic, DEFAULT_MODEL)),
        }
    }

    /// The model of another family that would sweep again in a deep review, if there is one.
    pub fn for_second_sweep(settings: &Settings) -> Option<Self> {
        settings.models.get(ModelRouting::of(settings).ok()?.second_sweep?).map(Self::of)
    }

    /// The catalogue's entry, with the operator's settings on top.
    pub(super) fn of(settings: &ModelSettings) -> Self {
        let sold = vendor(settings).and_then(|vendor| listed(vendor, &settings.model));
        // A gateway keeps a maker's limits, but sets prices of its own.
        let known = sold.or_else(|| {
            [anthropic::ANTHROPIC.name, openai::PROVIDER_NAME, gemini::PROVIDER_NAME]
                .into_iter()
                .find_map(|maker| listed(maker, &settings.model))
        });
        let assumed = match api(settings) {
            Api::OpenaiCompatible => UNKNOWN_CONTEXT,
            Api::Anthropic | Api::Openai | Api::Gemini => HOSTED_CONTEXT,
        };
        let context_tokens = settings
            .context_tokens
            .or_else(|| known?.context_window.filter(|tokens| *tokens > 0).map(u64::from))
            .unwrap_or(assumed);
        let longest = known.and_then(|known| known.max_output_tokens).filter(|tokens| *tokens > 0);
        let max_output_tokens = match settings.max_output_tokens {
            Some(tokens) => tokens.min(context_tokens / 2),
            None => longest.map_or(UNKNOWN_ANSWER, u64::from).min(LONGEST_ANSWER).min(context_tokens / 5),
        };
        Self {
            model: settings.model.clone(),
            family: family(settings),
            context_tokens,
            max_output_tokens,
            longest_output_tokens: max_output_tokens,
            dialect: Dialect::default(),
            prices: settings.prices.or_else(|| list_prices(sold?)),
        }
    }

    pub fn byline(&self) -> Byline {
        Byline { model: self.model.clone(), family: self.family.clone() }
    }

    /// In US dollars; absent if the price is unknown.
    pub fn cost(&self, tokens: Tokens) -> Option<f64> {
        let prices = self.prices?;
        let micro_usd = tokens.input_tokens as f64 * prices.input
            + tokens.cache_read_tokens as f64 * prices.cache_read.unwrap_or(prices.input)
            + tokens.cache_write_tokens as f64 * prices.cache_write.unwrap_or(prices.input * 1.25)
            + tokens.output_tokens as f64 * prices.output;
        Some(micro_usd / 1e6)
    }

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

pub(super) fn family(settings: &ModelSettings) -> Option<String> {
    if let Some(family) = &settings.family {
        return Some(family::named(family));
    }
    family::of_model(&settings.model).map(str::to_owned)
}

/// The catalogue's name for whoever sends the bill.
fn vendor(settings: &ModelSettings) -> Option<&'static str> {
    match api(settings) {
        Api::Anthropic => Some(anthropic::ANTHROPIC.name),
        Api::Openai => Some(openai::PROVIDER_NAME),
        Api::Gemini => Some(gemini::PROVIDER_NAME),
        Api::OpenaiCompatible => {
            let ours = settings.base_url.as_ref().filter(|url| url.scheme() == "https")?.origin();
            openai::wire::all()
                .find(|dialect| Url::parse(dialect.base_url).is_ok_and(|theirs| theirs.origin() == ours))
                .map(|dialect| dialect.name)
        }
    }
}

fn listed(vendor: &str, model: &str) -> Option<&'static ModelSpec> {
    Catalog::builtin().find(ProviderId::catalog(vendor)?, model.trim_start_matches("models/"))
}

/// The catalogue has zeros for models that are sold by subscription, which is not a price.
fn list_prices(listed: &ModelSpec) -> Option<Prices> {
    let prices = listed.pricing.as_ref().filter(|prices| prices.input > 0.0 || prices.output > 0.0)?;
    Some(Prices {
        input: prices.input,
        output: prices.output,
        cache_read: prices.cache_read,
        cache_write: prices.cache_write,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(provider: &str, model: &str, more: &str) -> Spec {
        Spec::of(&toml::from_str(&format!("provider = '{provider}'\nmodel = '{model}'\n{more}")).unwrap())
    }

    #[test]
    fn the_catalogue_knows_each_makers_models() {
        for (provider, model) in
            [("anthropic", DEFAULT_MODEL), ("openai", "gpt-6.1-sol"), ("gemini", "models/gemini-3.8-flash")]
        {
            let spec = spec(provider, model, "");
            assert!(spec.context_tokens >= 1_000_000 && spec.prices.is_some(), "{spec:?}");
        }
    }

    #[test]
    fn an_unknown_model_has_no_price_and_a_cautious_context() {
        let local = spec("openai-compatible", "house-model", "base_url = 'http://localhost:8080'");
        assert_eq!((local.context_tokens, local.max_output_tokens), (32_000, 6400));
        assert_eq!(local.cost(Tokens::default()), None);
        assert_eq!(spec("anthropic", "claude-next", "").prices, None);
    }

    #[test]
    fn a_gateway_has_the_makers_limits_but_not_its_prices() {
        let gateway = spec("openai-compatible", DEFAULT_MODEL, "base_url = 'https://gateway.example.com'");
        assert_eq!((gateway.context_tokens, gateway.prices), (1_000_000, None));
    }

    #[test]
    fn settings_win_but_an_answer_leaves_room_for_the_question() {
        let more = "context_tokens = 8000\nmax_output_tokens = 9000\nprices = { input = 4, output = 20 }";
        let spec = spec("anthropic", DEFAULT_MODEL, more);
        assert_eq!((spec.context_tokens, spec.max_output_tokens), (8000, 4000));
        assert_eq!(spec.worst_case(1_000_000, 100_000), Spend::new(1_100_000, 7.0));
    }

    #[test]
    fn the_name_tells_the_family() {
        for (model, family) in [
            ("us.anthropic.claude-opus-5-5", Some("anthropic")),
            ("o3-mini", Some("openai")),
            ("Qwen/Qwen3-Coder-30B", Some("alibaba")),
            ("DeepSeek-R1-Distill-Llama-70B", Some("deepseek")),
            ("ollama/house-model", None),
        ] {
            assert_eq!(spec("openai", model, "").family.as_deref(), family, "{model}");
        }
    }
}
