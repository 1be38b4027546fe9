//! The models that an operator names under `[models]`.

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub provider: Provider,
    /// The provider's id of the model.
    pub model: String,
    /// Also `api_key_file`. A server of your own may need none.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub api_key: Option<SecretString>,
    /// Replaces the provider's own address. Required for `openai-compatible`.
    #[schemars(with = "Option<String>")]
    pub base_url: Option<Url>,
    /// The model's maker, where its name does not tell.
    pub family: Option<String>,
    /// The size of the context window, where the built-in catalogue does not have it.
    #[schemars(range(min = 4096))]
    pub context_tokens: Option<u64>,
    /// The longest answer to ask for.
    #[schemars(range(min = 64))]
    pub max_output_tokens: Option<u64>,
    /// How long one call may take.
    #[serde(default = "ten_minutes")]
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: u64,
    pub prices: Option<Prices>,
}

fn ten_minutes() -> u64 {
    600
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    Anthropic,
    Openai,
    OpenaiCompatible,
    Gemini,
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    #[schemars(range(min = 0))]
    pub input: f64,
    #[schemars(range(min = 0))]
    pub output: f64,
    /// The input price if absent.
    #[schemars(range(min = 0))]
    pub cache_read: Option<f64>,
    /// 1.25 times the input price if absent.
    #[schemars(range(min = 0))]
    pub cache_write: Option<f64>,
}
