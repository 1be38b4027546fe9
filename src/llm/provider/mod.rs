//! The providers, one file each: the address of a model, the header that takes its key, and for a cloud its standard
//! credentials.

mod azure;
mod bedrock;
mod cache;
mod credential;
mod entra;
mod error;
mod plain;
mod route;
mod vertex;

use crate::config::{Api, Cloud, ModelSettings, Provider};
use crate::domain::family;
pub use bedrock::is_mantle;
pub use credential::Credential;
pub use error::{CredentialError, Help};
pub use route::{CloudProvider, Route};
pub use vertex::VERTEX_DEFAULT_REGION;

/// The error starts with the name of the setting that is wrong.
pub fn route(settings: &ModelSettings, api: Api, client: &reqwest::Client) -> Result<Route, String> {
    match settings.cloud() {
        None => plain::route(settings, api),
        Some(Cloud::Bedrock) => bedrock::route(settings, api),
        Some(Cloud::Vertex) => vertex::route(settings, api),
        Some(Cloud::Azure) => azure::route(settings, api, client),
    }
}

/// The wire format in which a model is called.
pub fn api(settings: &ModelSettings) -> Api {
    if let Some(api) = settings.api {
        return api;
    }
    match (settings.provider, settings.cloud()) {
        (Provider::Anthropic | Provider::ClaudeCode, _) => Api::Anthropic,
        (Provider::Openai | Provider::Codex, _) => Api::Openai,
        (Provider::Gemini, _) => Api::Gemini,
        (Provider::OpenaiCompatible, _) => Api::OpenaiCompatible,
        (_, None) => vendor_api(settings),
        (_, Some(Cloud::Azure)) => {
            azure::api_in_url(settings).unwrap_or_else(|| api_on(Cloud::Azure, settings))
        }
        (_, Some(cloud)) => api_on(cloud, settings),
    }
}

fn model_name(settings: &ModelSettings) -> &str {
    settings.like.as_deref().unwrap_or(&settings.model)
}

fn vendor_api(settings: &ModelSettings) -> Api {
    match family::of_model(model_name(settings)) {
        Some("anthropic") => Api::Anthropic,
        Some("openai") => Api::Openai,
        Some("google") => Api::Gemini,
        _ => Api::OpenaiCompatible,
    }
}

/// The clouds serve open-weight models over Chat Completions, whoever made them.
fn api_on(cloud: Cloud, settings: &ModelSettings) -> Api {
    let name = model_name(settings).to_lowercase();
    match vendor_api(settings) {
        Api::Openai if name.contains("gpt-oss") => Api::OpenaiCompatible,
        Api::Gemini if cloud != Cloud::Vertex || !name.contains("gemini") => Api::OpenaiCompatible,
        api => api,
    }
}
