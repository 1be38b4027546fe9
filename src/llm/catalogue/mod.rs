//! The limits, prices and dialects of known models: those in `models.toml`, and then those that rig lists.

mod id;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rig_core::catalog::{Catalog, ModelSpec};
use rig_core::providers::{anthropic, gemini, openai};
use serde::Deserialize;

use super::pricing::{LongPrompt, Pricing};
use crate::config::{Effort, Prices};
use id::ModelId;

pub const ANTHROPIC: &str = anthropic::ANTHROPIC.name;
pub const OPENAI: &str = openai::PROVIDER_NAME;
pub const GOOGLE: &str = gemini::PROVIDER_NAME;
pub const BEDROCK: &str = "aws_bedrock";

#[derive(Clone, Debug)]
pub struct Entry {
    /// Rig's name for the company that charges these prices.
    pub seller: &'static str,
    pub context_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub pricing: Option<Pricing>,
    pub dialect: Dialect,
}

/// What the catalogue knows about the requests that a model takes. Empty for an unknown model.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dialect {
    /// The vendor's own id of the model, such as `claude-sonnet-5-5` for `us.anthropic.claude-sonnet-5-5`.
    pub vendor_id: Option<String>,
    /// The efforts that it accepts, from low to high.
    pub efforts: Vec<Effort>,
    /// It caches only up to a `prompt_cache_breakpoint`, as OpenAI's models do from GPT-5.6 on.
    pub needs_cache_breakpoint: bool,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    anthropic: Vec<Row>,
    openai: Vec<Row>,
    google: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    ids: Vec<String>,
    context: u64,
    output: u64,
    prices: Prices,
    long_prompt: Option<LongPrompt>,
    #[serde(default)]
    efforts: Vec<Effort>,
    #[serde(default)]
    needs_cache_breakpoint: bool,
}

/// The three vendors' models, by their own ids.
static MODELS: LazyLock<BTreeMap<String, Entry>> = LazyLock::new(|| {
    let mut models = BTreeMap::new();
    for listed in Catalog::builtin().iter() {
        if [ANTHROPIC, OPENAI, GOOGLE].contains(&listed.provider.vendor()) {
            let mut entry = Entry::from(listed);
            entry.dialect.vendor_id = Some(listed.id.clone());
            models.insert(listed.id.clone(), entry);
        }
    }
    // A test proves that the file parses.
    let file: File = toml::from_str(include_str!("models.toml")).unwrap_or_default();
    for (vendor, rows) in [(ANTHROPIC, file.anthropic), (OPENAI, file.openai), (GOOGLE, file.google)] {
        for row in rows {
            models.extend(row.ids.iter().map(|id| (id.clone(), row.entry(vendor, id))));
        }
    }
    models
});

/// The vendor's entry for an id in any of its forms. An id in Bedrock's form has Bedrock's prices.
pub fn find(id: &str) -> Option<Entry> {
    let id = ModelId::parse(id);
    let mut entry = MODELS.get(&id.name).or_else(|| MODELS.get(id.undated()?))?.clone();
    if let Some(factor) = id.bedrock_price_factor {
        entry.seller = BEDROCK;
        entry.pricing = entry.pricing.map(|pricing| pricing.times(factor));
    }
    Some(entry)
}

/// What rig lists for one seller, such as OpenRouter or DeepSeek.
pub fn sold_by(seller: &str, id: &str) -> Option<Entry> {
    Catalog::builtin().find(rig_core::providers::registry::ProviderId::catalog(seller)?, id).map(Entry::from)
}

/// The entry that a `like` setting names: a vendor's id, or `SELLER/ID`.
pub fn named(like: &str) -> Option<Entry> {
    find(like).or_else(|| Catalog::builtin().resolve(like).map(Entry::from))
}

/// The name that `like` was most probably meant to be.
pub fn nearest(like: &str) -> Option<String> {
    let name = ModelId::parse(like).name;
    let vendor_entry = MODELS.keys().rev().map(|id| (strsim::levenshtein(&name, id), id.clone()));
    let others = Catalog::builtin().iter().map(|listed| {
        (strsim::levenshtein(&name, &listed.id), format!("{}/{}", listed.provider.vendor(), listed.id))
    });
    vendor_entry.chain(others).min_by_key(|(distance, _)| *distance).map(|(_, id)| id)
}

impl Row {
    fn entry(&self, vendor: &'static str, id: &str) -> Entry {
        Entry {
            seller: vendor,
            context_tokens: Some(self.context),
            output_tokens: Some(self.output),
            pricing: Some(Pricing { base: self.prices, long_prompt: self.long_prompt }),
            dialect: Dialect {
                vendor_id: Some(id.to_owned()),
                efforts: self.efforts.clone(),
                needs_cache_breakpoint: self.needs_cache_breakpoint,
            },
        }
    }
}

impl From<&ModelSpec> for Entry {
    fn from(listed: &ModelSpec) -> Self {
        let limit = |tokens: Option<u32>| tokens.filter(|tokens| *tokens > 0).map(u64::from);
        // Rig has zeros for models that are sold by subscription, which is not a price.
        let prices = listed.pricing.as_ref().filter(|prices| prices.input > 0.0 || prices.output > 0.0);
        let prices = prices.map(|prices| Prices {
            input: prices.input,
            output: prices.output,
            cache_read: prices.cache_read,
            cache_write: prices.cache_write,
        });
        // Rig also has a level below ours, which does not parse.
        let levels = listed.reasoning.levels.iter();
        let mut efforts: Vec<Effort> =
            levels.filter_map(|level| serde_json::from_value(level.as_str().into()).ok()).collect();
        efforts.sort();
        Self {
            seller: listed.provider.vendor(),
            context_tokens: limit(listed.context_window),
            output_tokens: limit(listed.max_output_tokens),
            pricing: prices.map(Pricing::flat),
            dialect: Dialect {
                vendor_id: None,
                efforts,
                needs_cache_breakpoint: listed.compat.prompt_cache_options,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_parses_and_lists_each_id_once() {
        let file: File = toml::from_str(include_str!("models.toml")).unwrap();
        let mut ids = std::collections::BTreeSet::new();
        for row in file.anthropic.iter().chain(&file.openai).chain(&file.google) {
            assert!(row.efforts.is_sorted(), "{:?}", row.ids);
            assert!(row.long_prompt.is_none_or(|long| long.prices.input > row.prices.input), "{:?}", row.ids);
            for id in &row.ids {
                assert!(ids.insert(id), "{id}");
                assert_eq!(find(id).unwrap().dialect.vendor_id.as_ref(), Some(id));
            }
        }
    }

    #[test]
    fn each_form_of_an_id_finds_the_makers_entry_at_its_sellers_price() {
        let arn = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-opus-5-6";
        let path = "projects/p/locations/global/publishers/google/models/gemini-3.1-pro-preview";
        for (id, vendor_id, input) in [
            ("claude-sonnet-5-6", "claude-sonnet-5-6", 2.0),
            ("claude-sonnet-5-6-20261221", "claude-sonnet-5-6", 2.0),
            ("claude-sonnet-5-6@default", "claude-sonnet-5-6", 2.0),
            ("claude-haiku-4-5@20251001", "claude-haiku-4-5-20251001", 1.0),
            ("anthropic/claude-sonnet-5.6", "claude-sonnet-5-6", 2.0),
            ("global.anthropic.claude-sonnet-5-6", "claude-sonnet-5-6", 2.0),
            ("us.anthropic.claude-sonnet-5-5", "claude-sonnet-5-5", 2.2),
            ("anthropic.claude-sonnet-5-5", "claude-sonnet-5-5", 2.2),
            ("us-gov.anthropic.claude-sonnet-5-5", "claude-sonnet-5-5", 2.4),
            ("us.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 5.5),
            ("bedrock/jp.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5-20251001", 1.1),
            (arn, "claude-opus-5-6", 4.4),
            ("us.openai.gpt-6.2-sol", "gpt-6.2-sol", 2.2),
            ("gpt-5.5-2026-04-23", "gpt-5.5", 5.0),
            ("models/gemini-3.8-flash", "gemini-3.8-flash", 0.75),
            (path, "gemini-3.1-pro-preview", 2.0),
        ] {
            let entry = find(id).unwrap_or_else(|| panic!("{id}"));
            assert_eq!(entry.dialect.vendor_id.as_deref(), Some(vendor_id));
            assert!((entry.pricing.unwrap().base.input - input).abs() < 1e-9, "{id}");
        }
    }

    #[test]
    fn a_newer_id_is_not_taken_for_an_older_one() {
        for id in [
            "claude-sonnet-5-7",
            "claude-sonnet-5-20",
            "claude-opus-5-6-fast",
            "us.anthropic.claude-sonnet-5-7-v1:0",
            "gpt-6.2-sol-pro",
            "gpt-6.2-sol-v2",
            "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3",
            "",
        ] {
            assert!(find(id).is_none(), "{id}");
        }
    }
}
