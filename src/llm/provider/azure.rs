//! Azure: Claude on Foundry, and Azure OpenAI's v1 and dated routes, with a key or a Microsoft Entra token.

use std::time::Duration;

use futures::future::BoxFuture;
use url::Url;

use super::cache::Cache;
use super::route::{CloudProvider, Route, path_before_route, with_path};
use super::{Credential, CredentialError, Help, entra};
use crate::config::{Api, ModelSettings};

const HELP: Help = Help {
    name: "Microsoft Entra",
    when_unusable: "set the model's api_key, or AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET; run \
                    `az login`; or give this machine a managed identity",
    when_denied: "check that the Entra identity has the Cognitive Services User role on the resource, and is in the \
                  resource's tenant",
    takes_ca_file: true,
};

const FOUNDRY_SCOPE: &str = "https://ai.azure.com/.default";
const DATED_SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const DEPLOYMENTS: &str = "/openai/deployments/";

struct Azure {
    scope: &'static str,
    client: reqwest::Client,
    token: Cache<Credential>,
}

pub fn route(settings: &ModelSettings, api: Api, client: &reqwest::Client) -> Result<Route, String> {
    let url = settings.base_url.as_ref().ok_or(
        "base_url is missing: give the resource's address, such as https://NAME.services.ai.azure.com",
    )?;
    let given = path_before_route(url);
    let (root, deployment) = match given.split_once(DEPLOYMENTS) {
        Some(_) if !is_dated(url) => {
            return Err("base_url names a deployment, so it must end in ?api-version=VERSION".to_owned());
        }
        Some(parts) => parts,
        None => (given, settings.model.as_str()),
    };
    let (path, key_headers, scope): (_, &[&str], _) = match api {
        Api::Anthropic => (format!("{root}/anthropic"), &["x-api-key", "api-key"], FOUNDRY_SCOPE),
        Api::Openai if is_dated(url) => (format!("{root}/openai"), &["api-key"], DATED_SCOPE),
        Api::OpenaiCompatible if is_dated(url) => {
            (format!("{root}{DEPLOYMENTS}{deployment}"), &["api-key"], DATED_SCOPE)
        }
        Api::Openai | Api::OpenaiCompatible => {
            (format!("{root}/openai/v1"), &["authorization"], FOUNDRY_SCOPE)
        }
        Api::Gemini => return Err("api is gemini, which Azure does not serve".to_owned()),
    };
    let azure = Azure { scope, client: client.clone(), token: Cache::default() };
    Ok(Route { url: with_path(url, &path), key_headers, cloud: Some(Box::new(azure)) })
}

/// The portal shows a deployment's address with its route, which then tells the API.
pub fn api_in_url(settings: &ModelSettings) -> Option<Api> {
    let url = settings.base_url.as_ref()?;
    let path = url.path().trim_end_matches('/');
    if ["/anthropic", "/anthropic/v1", "/v1/messages"].iter().any(|end| path.ends_with(end)) {
        Some(Api::Anthropic)
    } else if path.ends_with("/responses") {
        Some(Api::Openai)
    } else if path.ends_with("/chat/completions") || is_dated(url) {
        Some(Api::OpenaiCompatible)
    } else {
        None
    }
}

/// The v1 route takes an `api-version` too, but never a date.
fn is_dated(url: &Url) -> bool {
    url.query_pairs()
        .any(|(name, value)| name == "api-version" && value.starts_with(|c: char| c.is_ascii_digit()))
}

impl CloudProvider for Azure {
    fn help(&self) -> &'static Help {
        &HELP
    }

    fn credential(&self, lifetime: Duration) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        Box::pin(self.token.get(lifetime, entra::token(self.scope, &self.client)))
    }
}
