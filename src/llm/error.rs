//! Failed attempts, sorted by what can be done about them.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use super::endpoint::Endpoint;
use crate::domain::text::{one_line, shorten};
use crate::telemetry::METRICS;

const LONGEST_RETRY_AFTER_SECONDS: f64 = 86_400.0;
const QUOTED_BYTES: usize = 300;

/// These come with status 429, but waiting does not help.
const OUT_OF_CREDIT: &[&str] = &[
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "organization_usage_limit_exceeded",
];

/// How Anthropic, OpenAI, Gemini, llama.cpp, vLLM and the common gateways say that a request is too long.
const TOO_LONG: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "request_too_large",
    "exceed context limit",
    "context_length_exceeded",
    "maximum context length",
    "maximum prompt length",
    "maximum model length",
    "exceeds the context window",
    "ran out of room in the model's context window",
    "exceeds the maximum number of tokens",
    "exceed_context_size_error",
    "exceeds the available context size",
    "context size has been exceeded",
];

/// How coding CLIs say that their provider is down.
const OUT_OF_REACH: &[&str] = &["connect", "high demand", "overloaded", "timed out", "error sending request"];

/// Errors that would have had a status of 4xx, had the server not already sent 200.
const OUR_FAULT: &[&str] = &["invalid_", "authentication_", "permission_", "billing_", "not_found"];

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Error {
    pub remedy: Remedy,
    /// False only where the provider surely charged nothing.
    pub maybe_billed: bool,
    reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The same request may succeed later. `after` is what the provider asked for.
    Retry {
        after: Option<Duration>,
    },
    /// The provider's rate limit refused it. `after` is what the provider asked for.
    Throttle {
        after: Option<Duration>,
    },
    /// The request does not fit the model's context.
    Shorten,
    GiveUp,
}

impl Error {
    pub(super) fn new(remedy: Remedy, maybe_billed: bool, reason: String) -> Self {
        Self { remedy, maybe_billed, reason }
    }

    pub(super) fn unsendable(endpoint: &Endpoint, cause: &str) -> Self {
        let reason = format!("the request to the model could not be built: {}", quote(endpoint, cause));
        Self { remedy: Remedy::GiveUp, maybe_billed: false, reason }
    }

    pub(super) fn unreadable(endpoint: &Endpoint, remedy: Remedy, cause: &str) -> Self {
        let reason = format!("the provider's answer could not be read: {}", quote(endpoint, cause));
        Self { remedy, maybe_billed: true, reason }
    }

    /// What a coding CLI says of a failed request. Not all of them give the status apart from their words.
    pub(super) fn of_program(endpoint: &Endpoint, status: Option<u64>, message: &str) -> Self {
        let mut words = message.split([' ', '(', ')', ',']).take(12);
        let status = status.or_else(|| words.find_map(|word| word.trim_end_matches(':').parse().ok()));
        let status = status.filter(|code| (400..600).contains(code));
        if let Some(status) = status.and_then(|code| StatusCode::from_u16(code as u16).ok()) {
            return Self::of_response(endpoint, status, &HeaderMap::new(), message);
        }
        let lowered = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
        let remedy = match () {
            () if says(TOO_LONG) => Remedy::Shorten,
            () if says(OUT_OF_REACH) => Remedy::Retry { after: None },
            () => Remedy::GiveUp,
        };
        Self {
            remedy,
            maybe_billed: true,
            reason: format!("the coding CLI failed: {}", quote(endpoint, message)),
        }
    }

    /// An error status, or an error in a body that came with 200.
    pub(super) fn of_response(
        endpoint: &Endpoint,
        status: StatusCode,
        headers: &HeaderMap,
        body: &str,
    ) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini's OpenAI-compatible route wraps its error in a list.
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let lowered = if error.is_null() { body.to_lowercase() } else { error.to_string().to_lowercase() };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
        let code = match error["code"].as_u64() {
            Some(code @ 400..600) if status.is_success() => code,
            _ if status.is_success() && says(OUR_FAULT) => 400,
            _ if status.is_success() => 500,
            _ => status.as_u16().into(),
        };
        if code == 429 {
            METRICS.held_back("model");
        }
        let transient = match header(headers, "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            _ => matches!(code, 408 | 409 | 429 | 500..),
        };
        let (remedy, advice) = match code {
            _ if code == 402 || says(OUT_OF_CREDIT) => {
                (Remedy::GiveUp, "; check the account's credit and limits")
            }
            _ if code == 413 || (code != 429 && says(TOO_LONG)) => (Remedy::Shorten, ""),
            429 if transient => (Remedy::Throttle { after: retry_after(headers, error) }, ""),
            _ if transient => (Remedy::Retry { after: retry_after(headers, error) }, ""),
            300..=399 => {
                (Remedy::GiveUp, "; redirects are not followed, so set base_url to the final address")
            }
            401 | 403 => (Remedy::GiveUp, "; check the model's api_key"),
            404 => (Remedy::GiveUp, "; check the model's name and base_url"),
            _ => (Remedy::GiveUp, ""),
        };
        let what = if status.is_success() { "with an error" } else { status.as_str() };
        let message = quote(endpoint, error["message"].as_str().or(error.as_str()).unwrap_or(body));
        let message = if message.is_empty() { message } else { format!(" ({message})") };
        let reason = format!("the model's provider answered {what}{message}{advice}");
        Self { remedy, maybe_billed: status.is_success(), reason }
    }
}

/// Scrubs before it shortens, as the cut could fall inside a key.
pub(super) fn quote(endpoint: &Endpoint, text: &str) -> String {
    shorten(&one_line(&endpoint.scrub(text).replace(char::is_control, " ")), QUOTED_BYTES)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().map(str::trim)
}

fn retry_after(headers: &HeaderMap, error: &Value) -> Option<Duration> {
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| !number.is_nan());
    let until =
        |text: &str| Some((DateTime::parse_from_rfc2822(text).ok()?.to_utc() - Utc::now()).as_seconds_f64());
    let in_gemini_body =
        || error["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str());
    let seconds = header(headers, "retry-after-ms")
        .and_then(|text| Some(number(text)? / 1000.0))
        .or_else(|| header(headers, "retry-after").and_then(|text| number(text).or_else(|| until(text))))
        .or_else(|| number(in_gemini_body()?.strip_suffix('s')?))?;
    Duration::try_from_secs_f64(seconds.min(LONGEST_RETRY_AFTER_SECONDS)).ok()
}

#[cfg(test)]
mod tests;
