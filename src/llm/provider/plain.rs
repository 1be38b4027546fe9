//! A vendor's own API, a gateway or a local server: an address, and perhaps a key.

use url::Url;

use super::route::{Route, with_path};
use crate::config::{Api, ModelSettings};

pub fn route(settings: &ModelSettings, api: Api) -> Result<Route, String> {
    let home = match api {
        Api::Anthropic => Url::parse("https://api.anthropic.com").ok(),
        Api::Openai => Url::parse("https://api.openai.com").ok(),
        Api::Gemini => Url::parse("https://generativelanguage.googleapis.com").ok(),
        Api::OpenaiCompatible => None,
    };
    let url = settings.base_url.clone().or(home).ok_or("base_url is missing: give the server's address")?;
    if settings.key().is_none() && settings.base_url.is_none() {
        return Err("api_key is missing: set it, or api_key_file".to_owned());
    }
    Ok(Route { url: with_path(&url, &base_path(&url, api)), key_headers: key_headers(api), cloud: None })
}

/// The header in which an API's vendor takes a key.
pub fn key_headers(api: Api) -> &'static [&'static str] {
    match api {
        Api::Anthropic => &["x-api-key"],
        Api::Gemini => &["x-goog-api-key"],
        Api::Openai | Api::OpenaiCompatible => &["authorization"],
    }
}

fn base_path(url: &Url, api: Api) -> String {
    let given = url.path().trim_end_matches('/');
    let without = |ends: &[&str]| ends.iter().find_map(|end| given.strip_suffix(end));
    match api {
        Api::Anthropic => without(&["/v1/messages", "/v1"]).unwrap_or(given).to_owned(),
        Api::Gemini => without(&["/v1beta", "/v1"]).unwrap_or(given).to_owned(),
        Api::Openai | Api::OpenaiCompatible => match without(&["/chat/completions", "/responses"]) {
            Some(path) => path.to_owned(),
            None if given.split('/').any(is_version) => given.to_owned(),
            None => format!("{given}/v1"),
        },
    }
}

fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
