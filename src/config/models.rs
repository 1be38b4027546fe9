//! The models that an operator names under `[models]`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::Cloud;

// `Default` is only the base of `named`, which also turns `stream` on.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    pub provider: Provider,
    /// The provider's id of the model.
    pub model: String,
    /// Also `api_key_file`. A server of your own may need none. Without one, a cloud's standard credentials are used.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub api_key: Option<SecretString>,
    /// Replaces the provider's own address. Required for `openai-compatible` and `azure`.
    #[schemars(with = "Option<String>")]
    pub base_url: Option<Url>,
    /// The cloud through which a coding CLI reaches its model.
    pub cloud: Option<Cloud>,
    /// The AWS region for Bedrock, or the location for Vertex.
    #[schemars(length(min = 1, max = 63))]
    pub region: Option<String>,
    /// The Google Cloud project for Vertex.
    #[schemars(length(min = 1, max = 200))]
    pub project: Option<String>,
    /// Sent with each request. The values are treated as secrets.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub headers: BTreeMap<String, SecretString>,
    /// Merged into the JSON body of each request, table by table.
    #[serde(default)]
    pub extra_body: Map<String, Value>,
    /// Keys to take out of each request's body before `extra_body` is merged. Dots lead into a table.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub remove_from_body: Vec<String>,
    /// The catalogue entry whose limits, prices and dialect this model has, where its own id does not tell.
    pub like: Option<String>,
    /// The model's maker, where its name does not tell.
    pub family: Option<String>,
    /// The size of the context window, where the built-in catalogue does not have it.
    #[schemars(range(min = 4096))]
    pub context_tokens: Option<u64>,
    /// The longest answer to ask for.
    #[schemars(range(min = 64))]
    pub max_output_tokens: Option<u64>,
    /// How much the model thinks before it answers.
    pub effort: Option<Effort>,
    /// Replaces `effort` in reviews of the named depths.
    #[serde(default)]
    pub effort_by_depth: EffortByDepth,
    /// Whether to ask for the reply as a stream.
    #[serde(default = "yes")]
    pub stream: bool,
    /// How long one call, or one run of a coding CLI, may take. An hour for a streamed call if absent, else ten
    /// minutes.
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: Option<u64>,
    /// How long a streamed call may stay silent. Ten minutes before its first event and five after, if absent.
    #[schemars(range(min = 1, max = 86_400))]
    pub idle_timeout_seconds: Option<u64>,
    /// The provider's rate limit, for input and output together. Learned from its replies if absent.
    #[schemars(range(min = 1000))]
    pub tokens_per_minute: Option<u64>,
    /// The name of the model that takes over after a refusal or a lasting outage.
    pub fallback: Option<String>,
    pub prices: Option<Prices>,
    /// A coding CLI's program, as a name on the `PATH` or an absolute path.
    pub command: Option<PathBuf>,
    /// The part of the review's budget that one run of a coding CLI reserves, and is stopped at. 0.1 if absent.
    #[schemars(range(min = 0.001, max = 0.9))]
    pub budget_share: Option<f64>,
    /// The API through which `pi` or a cloud reaches the model, where the model's name does not tell.
    pub api: Option<Api>,
}

impl ModelSettings {
    /// With every other setting at its default.
    pub fn named(provider: Provider, model: &str) -> Self {
        Self { provider, model: model.to_owned(), stream: yes(), ..Self::default() }
    }

    /// The API key without surrounding white space. A blank one counts as absent.
    pub fn key(&self) -> Option<&str> {
        self.api_key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty())
    }

    /// The cloud that serves the model, whether Tribunal or a coding CLI calls it.
    pub fn cloud(&self) -> Option<Cloud> {
        match self.provider {
            Provider::Bedrock => Some(Cloud::Bedrock),
            Provider::Vertex => Some(Cloud::Vertex),
            Provider::Azure => Some(Cloud::Azure),
            _ => self.cloud,
        }
    }

    /// The first setting that does not suit the provider, and what is wrong with it.
    pub(super) fn problem(&self) -> Option<(&'static str, &'static str)> {
        const CLI_ONLY: &str = "is only for claude-code, codex and pi";
        const NOT_FOR_CLI: &str = "is not for coding CLIs, which build their own requests";
        const USE_PROVIDER: &str =
            "is only for claude-code, codex and pi; otherwise name the cloud as `provider`";
        const USE_BASE_URL: &str =
            "is only for bedrock and vertex; any other provider's address goes in `base_url`";
        const USE_STREAM: &str = "must not set `stream`; use the model's own `stream` setting";
        let is_cli = self.provider.cli_kind().is_some();
        let has_several_apis =
            matches!(self.provider, Provider::Bedrock | Provider::Vertex | Provider::Azure | Provider::Pi);
        let has_regions = matches!(self.cloud(), Some(Cloud::Bedrock | Cloud::Vertex));
        let has_relative_command =
            self.command.as_ref().is_some_and(|path| path.is_relative() && path.components().count() != 1);
        let rules = [
            (self.command.is_some() && !is_cli, "command", CLI_ONLY),
            (has_relative_command, "command", "must be a name on the PATH, or an absolute path"),
            (self.budget_share.is_some() && !is_cli, "budget_share", CLI_ONLY),
            (self.cloud.is_some() && !is_cli, "cloud", USE_PROVIDER),
            (self.api.is_some() && !has_several_apis, "api", "is only for bedrock, vertex, azure and pi"),
            (self.region.is_some() && !has_regions, "region", USE_BASE_URL),
            (self.project.is_some() && self.cloud() != Some(Cloud::Vertex), "project", "is only for vertex"),
            (!self.extra_body.is_empty() && is_cli, "extra_body", NOT_FOR_CLI),
            (!self.remove_from_body.is_empty() && is_cli, "remove_from_body", NOT_FOR_CLI),
            (self.extra_body.contains_key("stream"), "extra_body", USE_STREAM),
        ];
        rules.into_iter().find_map(|(is_broken, key, problem)| is_broken.then_some((key, problem)))
    }
}

fn yes() -> bool {
    true
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EffortByDepth {
    pub quick: Option<Effort>,
    pub standard: Option<Effort>,
    pub deep: Option<Effort>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    #[default]
    Anthropic,
    Openai,
    OpenaiCompatible,
    Gemini,
    Bedrock,
    Vertex,
    Azure,
    ClaudeCode,
    Codex,
    Pi,
}

impl Provider {
    pub fn cli_kind(self) -> Option<CliKind> {
        match self {
            Self::ClaudeCode => Some(CliKind::ClaudeCode),
            Self::Codex => Some(CliKind::Codex),
            Self::Pi => Some(CliKind::Pi),
            Self::Anthropic | Self::Openai | Self::OpenaiCompatible | Self::Gemini => None,
            Self::Bedrock | Self::Vertex | Self::Azure => None,
        }
    }
}

/// A coding CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CliKind {
    ClaudeCode,
    Codex,
    Pi,
}

/// The HTTP API behind a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, Deserialize, JsonSchema)]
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
