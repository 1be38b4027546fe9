//! Turns a provider's error response into an [`Error`] with a retry policy and advice.

mod phrases;

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{HeaderMap, StatusCode};
use serde_json::Value;

use self::phrases::{
    CLIENT_ERROR, FILTERED, LARGER_THAN_RATE_LIMIT, OUT_OF_CREDIT, THROTTLED, TOO_LONG, UNREACHABLE,
};
use super::endpoint::Endpoint;
use super::error::{Error, Rejection, RetryPolicy};
use crate::domain::text::shorten;
use crate::telemetry::METRICS;

const MAX_RETRY_AFTER_SECONDS: f64 = 86_400.0;
const REJECTION_BYTES: usize = 1000;

impl Error {
    pub(super) fn unsendable(endpoint: &Endpoint, cause: &str) -> Self {
        let reason = format!("the request to the model could not be built: {}", endpoint.quote(cause));
        Self::new(RetryPolicy::GiveUp, false, reason)
    }

    pub(super) fn unreadable(endpoint: &Endpoint, policy: RetryPolicy, cause: &str) -> Self {
        let reason = format!("the provider's answer could not be read: {}", endpoint.quote(cause));
        Self::new(policy, true, reason)
    }

    pub(super) fn blocked(endpoint: &Endpoint, cause: &str) -> Self {
        let cause = endpoint.quote(cause);
        let reason = format!("the provider's content filter rejected the request ({cause})");
        Self { rejection: Some(Rejection::Content(cause)), ..Self::new(RetryPolicy::GiveUp, true, reason) }
    }

    /// A failure that a coding CLI reports. Some give the HTTP status only inside the message.
    pub(super) fn of_cli(endpoint: &Endpoint, status: Option<u64>, message: &str) -> Self {
        let mut words = message.split([' ', '(', ')', ',']).take(12);
        let status = status.or_else(|| words.find_map(|word| word.trim_end_matches(':').parse().ok()));
        let status = status.filter(|code| (400..600).contains(code));
        if let Some(status) = status.and_then(|code| StatusCode::from_u16(code as u16).ok()) {
            return Self::of_response(endpoint, status, &HeaderMap::new(), message);
        }
        let lowered = message.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
        let policy = if mentions(TOO_LONG) {
            RetryPolicy::Shorten
        } else if mentions(UNREACHABLE) {
            RetryPolicy::Retry { after: None }
        } else {
            RetryPolicy::GiveUp
        };
        Self::new(policy, true, format!("the coding CLI failed: {}", endpoint.quote(message)))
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
        let message = message(error).unwrap_or_else(|| body.to_owned());
        let whole = if error.is_null() { body.to_owned() } else { error.to_string() };
        let bedrock_type = header(headers, "x-amzn-errortype").unwrap_or_default();
        let lowered = format!("{bedrock_type} {}", without_echo(&whole)).to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
        let stated = error["code"].as_u64().or_else(|| error["code"].as_str()?.parse().ok());
        let code = match (status.as_u16(), stated) {
            (200..300, Some(code @ 400..600)) => code,
            (200..300 | 400, _) if mentions(THROTTLED) => 429,
            (200..300, _) if mentions(CLIENT_ERROR) => 400,
            (200..300, _) => 500,
            (status, _) => status.into(),
        };
        if code == 429 {
            METRICS.rate_limited("model");
        } else if !status.is_server_error() && mentions(FILTERED) {
            return Self::blocked(endpoint, &message);
        }
        let transient = match header(headers, "x-should-retry") {
            Some("true") => true,
            Some("false") => false,
            // Bedrock answers 424 when the model behind it fails.
            _ => matches!(code, 408 | 409 | 424 | 429 | 500..),
        };
        let is_out_of_credit = code == 402 || mentions(OUT_OF_CREDIT);
        let policy = match code {
            _ if is_out_of_credit => RetryPolicy::GiveUp,
            _ if code == 413 || (code != 429 && mentions(TOO_LONG)) => RetryPolicy::Shorten,
            429 if mentions(LARGER_THAN_RATE_LIMIT) => RetryPolicy::Shorten,
            429 if transient => RetryPolicy::Throttle { after: retry_after(headers, error) },
            _ if transient => RetryPolicy::Retry { after: retry_after(headers, error) },
            _ => RetryPolicy::GiveUp,
        };
        let advice = match policy {
            _ if is_out_of_credit => "; check the account's credit, budget and limits".to_owned(),
            RetryPolicy::GiveUp => advice(endpoint, code),
            _ => String::new(),
        };
        let what = match code {
            403 => "denied access with 403".to_owned(),
            _ if status.is_success() => "answered with an error".to_owned(),
            _ => format!("answered {}", status.as_str()),
        };
        let quoted = endpoint.quote(&message);
        let quoted = if quoted.is_empty() { quoted } else { format!(" ({quoted})") };
        let reason = format!("the model's provider {what}{quoted}{advice}");
        let is_invalid = matches!(status.as_u16(), 400 | 422) && policy == RetryPolicy::GiveUp;
        let rejection = is_invalid.then(|| {
            let text =
                format!("'{}' {}", error["param"].as_str().unwrap_or_default(), without_echo(&message));
            Rejection::Request(shorten(&endpoint.secrets.scrub_error(&text), REJECTION_BYTES))
        });
        Self { policy, maybe_billed: status.is_success(), reason, rejection }
    }
}

fn advice(endpoint: &Endpoint, code: u64) -> String {
    match code {
        300..=399 => "; redirects are not followed, so set base_url to the final address".to_owned(),
        401 => format!("; {}", endpoint.credentials_advice()),
        403 => {
            format!("; make sure that the account may use this model, and {}", endpoint.credentials_advice())
        }
        404 => "; check the model's name and base_url".to_owned(),
        _ => String::new(),
    }
}

/// The sentence in an error, wherever the server puts it.
fn message(error: &Value) -> Option<String> {
    // OpenRouter has only "Provider returned error" as its own message.
    let places = ["/metadata/raw", "/message", "/Message", "/detail", ""];
    if let Some(text) = places.into_iter().find_map(|place| error.pointer(place)?.as_str()) {
        return Some(text.to_owned());
    }
    // Servers built on pydantic list the fields that they reject.
    let problems = error["detail"].as_array().or(error["message"]["detail"].as_array())?;
    let problems: Vec<_> = problems.iter().map(|it| format!("{} {}", it["loc"], it["msg"])).collect();
    Some(problems.join("; "))
}

/// pydantic ends an error with the input that it rejects. That is the code under review, which must not decide how
/// the error is read.
fn without_echo(text: &str) -> &str {
    let starts = ["'input':", "\"input\":", "input_value="].into_iter().filter_map(|label| text.find(label));
    starts.min().and_then(|start| text.get(..start)).unwrap_or(text)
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
    Duration::try_from_secs_f64(seconds.min(MAX_RETRY_AFTER_SECONDS)).ok()
}

#[cfg(test)]
mod tests;
