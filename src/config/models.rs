//! The models that an operator names under `[models]`.

use std::path::PathBuf;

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
    /// How long one call, or one run of a coding CLI, may take.
    #[serde(default = "ten_minutes")]
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: u64,
    pub prices: Option<Prices>,
    /// A coding CLI's program, as a name on the `PATH` or an absolute path.
    pub command: Option<PathBuf>,
    /// The part of the review's budget that one run of a coding CLI reserves, and is stopped at. 0.1 if absent.
    #[schemars(range(min = 0.001, max = 0.9))]
    pub budget_share: Option<f64>,
    /// The API through which `pi` reaches its model, where the model's name does not tell.
    pub api: Option<Api>,
}

impl ModelSettings {
    /// Starts with the name of the setting that is out of place, and the end of its code span.
    pub(super) fn problem(&self) -> Option<&'static str> {
        let is_coder = self.provider.coder().is_some();
        match &self.command {
            Some(_) if !is_coder => Some("command` is only for claude-code, codex and pi"),
            Some(path) if path.is_relative() && path.components().count() != 1 => {
                Some("command` must be a name on the PATH, or an absolute path")
            }
            _ if self.budget_share.is_some() && !is_coder => {
                Some("budget_share` is only for claude-code, codex and pi")
            }
            _ if self.api.is_some() && self.provider != Provider::Pi => Some("api` is only for pi"),
            _ => None,
        }
    }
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
    ClaudeCode,
    Codex,
    Pi,
}

impl Provider {
    pub fn coder(self) -> Option<Coder> {
        match self {
            Self::ClaudeCode => Some(Coder::ClaudeCode),
            Self::Codex => Some(Coder::Codex),
            Self::Pi => Some(Coder::Pi),
            Self::Anthropic | Self::Openai | Self::OpenaiCompatible | Self::Gemini => None,
        }
    }
}

/// A coding CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coder {
    ClaudeCode,
    Codex,
    Pi,
}

/// The HTTP API behind a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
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
