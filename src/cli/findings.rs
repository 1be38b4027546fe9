//! `tribunal findings`: prints a pull request's open findings, from a running service.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde_json::Value;
use url::Url;

use super::args::{FindingsArgs, FindingsFormat};
use super::{Exit, print, required_variable};
use crate::config::Settings;
use crate::domain::pull_view::PullView;
use crate::render;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESPONSE_BYTES: usize = 64 << 20;

pub async fn run(args: FindingsArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let (repository, number) = args.pull;
    let address =
        required_variable("TRIBUNAL_URL", "the service's address, such as https://review.example.com")?;
    let token = required_variable("TRIBUNAL_TOKEN", "one of the service's `api_tokens`")?;
    let url = Url::parse(&format!("{}/api/pulls/{repository}/{number}", address.trim_end_matches('/')));
    let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("TRIBUNAL_URL must start with https:// or http://")?;

    let client = settings.roots.client_builder().timeout(TIMEOUT).build()?;
    let response = client.get(url).bearer_auth(token).send().await;
    let mut response =
        response.map_err(|error| anyhow!(error.without_url()).context("cannot reach TRIBUNAL_URL"))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_RESPONSE_BYTES {
            bail!("the response is larger than {} MiB", MAX_RESPONSE_BYTES >> 20);
        }
    }
    let status = response.status();
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    match (status.as_u16(), json["error"].as_str()) {
        (401, _) => bail!("the service did not accept TRIBUNAL_TOKEN"),
        (_, Some(reason)) => bail!("the service answered {status}: {reason}"),
        _ => {}
    }
    let pull: PullView = serde_json::from_value(json.clone()).map_err(|_| {
        anyhow!("TRIBUNAL_URL answered {status}, but not as Tribunal does; check the address")
    })?;
    print(&match args.format {
        FindingsFormat::Text => render::pull_findings(&pull),
        FindingsFormat::Json => serde_json::to_string_pretty(&json)?,
    })?;
    Ok(Exit::Passed)
}
