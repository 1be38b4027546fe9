//! What a response's headers say about the provider's limit on tokens.

use chrono::{DateTime, Utc};
use http::HeaderMap;

/// The names of the limit, what remains of it, and when it is whole again. The first set that is present counts.
const NAMES: [[&str; 3]; 3] = [
    [
        "anthropic-ratelimit-input-tokens-limit",
        "anthropic-ratelimit-input-tokens-remaining",
        "anthropic-ratelimit-input-tokens-reset",
    ],
    [
        "anthropic-ratelimit-tokens-limit",
        "anthropic-ratelimit-tokens-remaining",
        "anthropic-ratelimit-tokens-reset",
    ],
    ["x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"],
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReportedLimit {
    pub limit: u64,
    pub remaining: u64,
    pub tokens_per_second: f64,
}

impl ReportedLimit {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
        NAMES.into_iter().find_map(|[limit, remaining, reset]| {
            let limit: u64 = header(limit)?.parse().ok().filter(|limit| *limit > 0)?;
            let remaining = header(remaining)?.parse::<u64>().ok()?.min(limit);
            // Limits are per minute, unless the time of the reset shows a faster refill.
            let until_reset = header(reset).and_then(seconds_until).filter(|seconds| *seconds > 0.0);
            let refill = until_reset.map_or(0.0, |seconds| (limit - remaining) as f64 / seconds);
            Some(Self { limit, remaining, tokens_per_second: refill.max(limit as f64 / 60.0) })
        })
    }
}

/// Anthropic sends a time, and OpenAI a duration such as `7.66s` or `120ms`. One with minutes is of no use here.
fn seconds_until(reset: &str) -> Option<f64> {
    if let Ok(time) = DateTime::parse_from_rfc3339(reset) {
        return Some((time.to_utc() - Utc::now()).as_seconds_f64());
    }
    match reset.strip_suffix("ms") {
        Some(millis) => Some(millis.parse::<f64>().ok()? / 1000.0),
        None => reset.strip_suffix('s')?.parse().ok(),
    }
}
