//! A response as the layers under octocrab see it, and the error that a failed one means.

use std::time::Duration;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use http::StatusCode;
use serde_json::Value;

use super::Error;
use super::error::quote;

/// GitHub's longest rate limit window is an hour, so a longer wait must be a mistake.
const MAX_WAIT_SECONDS: i64 = 3660;

pub struct Response {
    /// The request's method and path.
    pub request: String,
    pub http: http::Response<Bytes>,
}

/// The ways in which GitHub reports a rate limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Throttle {
    RetryAfter(Duration),
    /// GitHub did not say how long to wait.
    Unspecified,
    /// Content was created too quickly, which GitHub reports as a 422.
    ContentTooFast,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.http.headers().get(name)?.to_str().ok()
    }

    pub fn number_header(&self, name: &str) -> Option<i64> {
        self.header(name)?.trim().parse().ok()
    }

    fn date_header(&self, name: &str) -> Option<DateTime<Utc>> {
        Some(DateTime::parse_from_rfc2822(self.header(name)?).ok()?.to_utc())
    }

    /// The time on GitHub's clock, to which its reset times refer.
    pub fn server_time(&self) -> DateTime<Utc> {
        self.date_header("date").unwrap_or_else(Utc::now)
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(self.http.body()).unwrap_or_default()
    }

    /// Which hourly limit the request counted against, and how many requests are left.
    pub fn rate_limit_remaining(&self) -> Option<(&'static str, i64)> {
        let is_graphql = self.header("x-ratelimit-resource") == Some("graphql");
        Some((if is_graphql { "graphql" } else { "core" }, self.number_header("x-ratelimit-remaining")?))
    }

    pub fn throttle(&self) -> Option<Throttle> {
        let mentions = |phrases: &[&str]| {
            let message = self.message().to_lowercase();
            phrases.iter().any(|phrase| message.contains(phrase))
        };
        let from_message = match self.http.status().as_u16() {
            429 => Some(Throttle::Unspecified),
            403 => mentions(&["rate limit", "abuse detection"]).then_some(Throttle::Unspecified),
            422 if mentions(&["submitted too quickly", "abuse", "rate limit"]) => {
                Some(Throttle::ContentTooFast)
            }
            _ => return None,
        };
        let is_exhausted = self.number_header("x-ratelimit-remaining") == Some(0);
        let until_reset = if is_exhausted { self.time_until_reset() } else { None };
        self.retry_after().or(until_reset).map(Throttle::RetryAfter).or(from_message)
    }

    fn retry_after(&self) -> Option<Duration> {
        let from_date = || Some((self.date_header("retry-after")? - self.server_time()).num_seconds());
        self.number_header("retry-after").or_else(from_date).map(clamp_wait)
    }

    pub fn time_until_reset(&self) -> Option<Duration> {
        let reset = self.number_header("x-ratelimit-reset")?;
        Some(clamp_wait(reset.saturating_sub(self.server_time().timestamp())))
    }

    /// GitHub's error message. octocrab's would be the whole body of an HTML page (test `errors_quote_whole_bodies`).
    pub fn message(&self) -> String {
        let body = self.json();
        // `errors` holds strings on some routes and objects on others.
        let details = body["errors"].as_array().into_iter().flatten().flat_map(|error| match error {
            Value::Object(_) => vec![&error["field"], &error["code"], &error["message"]],
            other => vec![other],
        });
        let details = details.filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
        let summary =
            body["message"].as_str().or(self.http.status().canonical_reason()).unwrap_or("no reason given");
        if details.is_empty() { quote(summary) } else { quote(&format!("{summary}: {details}")) }
    }

    pub fn error_for_outage(self) -> Result<Self, Error> {
        let status = self.http.status();
        if !status.is_server_error() && status != StatusCode::REQUEST_TIMEOUT {
            return Ok(self);
        }
        let reason = format!("{} {}", status.as_u16(), self.message());
        let wait = self.retry_after().unwrap_or_default();
        Err(Error::Unavailable { request: self.request, reason, wait })
    }

    pub fn error_for_status(self) -> Result<Self, Error> {
        let status = self.http.status();
        if status.is_success() {
            return Ok(self);
        }
        let message = self.message();
        if status == StatusCode::FORBIDDEN && message.contains("not accessible by integration") {
            let needed = match self.header("x-accepted-github-permissions") {
                Some(accepted) => quote(accepted).replace('=', ": "),
                None => format!("needed for {}", self.request),
            };
            return Err(Error::Permission { needed });
        }
        Err(Error::Refused { request: self.request, status, message })
    }
}

fn clamp_wait(seconds: i64) -> Duration {
    Duration::from_secs(seconds.clamp(1, MAX_WAIT_SECONDS).unsigned_abs())
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    /// Second 1,000,000,000 of the epoch.
    const DATE: (&str, &str) = ("date", "Sun, 09 Sep 2001 01:46:40 GMT");

    pub fn response(status: u16, headers: &[(&str, &str)], body: Value) -> Response {
        let builder = http::Response::builder().status(status);
        let builder = headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value));
        Response { request: "POST /reviews".to_owned(), http: builder.body(body.to_string().into()).unwrap() }
    }

    fn seconds(seconds: u64) -> Option<Throttle> {
        Some(Throttle::RetryAfter(Duration::from_secs(seconds)))
    }

    #[test]
    fn a_wait_from_headers_uses_githubs_clock_and_is_bounded() {
        let exhausted = ("x-ratelimit-remaining", "0");
        for status in [403, 429] {
            let throttle = |headers: &[_]| response(status, headers, json!({})).throttle();
            assert_eq!(throttle(&[("retry-after", "7")]), seconds(7));
            assert_eq!(throttle(&[DATE, ("retry-after", "Sun, 09 Sep 2001 01:47:00 GMT")]), seconds(20));
            assert_eq!(throttle(&[DATE, exhausted, ("x-ratelimit-reset", "1000000090")]), seconds(90));
            assert_eq!(
                throttle(&[DATE, exhausted, ("x-ratelimit-reset", "-9223372036854775808")]),
                seconds(1)
            );
            assert_eq!(throttle(&[("retry-after", "9223372036854775807")]), seconds(3660));
        }
    }

    #[test]
    fn a_throttle_without_headers_is_recognised_by_its_message() {
        let throttle = |status, body| response(status, &[], body).throttle();
        let secondary = json!({"message": "You have exceeded a secondary rate limit."});
        assert_eq!(throttle(403, secondary), Some(Throttle::Unspecified));
        assert_eq!(throttle(429, json!(null)), Some(Throttle::Unspecified));
        for error in [
            json!({"resource": "PullRequestReview", "code": "abuse", "field": "base"}),
            json!({"code": "custom", "message": "was submitted too quickly"}),
            json!("Review was submitted too quickly"),
        ] {
            assert_eq!(throttle(422, json!({"errors": [error]})), Some(Throttle::ContentTooFast));
        }
    }

    #[test]
    fn other_errors_are_not_throttles() {
        let left = [("x-ratelimit-remaining", "4000"), ("x-ratelimit-reset", "1000000090")];
        let invalid_line =
            json!({"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]});
        let invalid_line = response(422, &left, invalid_line);
        assert_eq!(invalid_line.throttle(), None);
        assert_eq!(
            invalid_line.error_for_status().err().unwrap().to_string(),
            "GitHub refused POST /reviews with 422: Unprocessable Entity: Line could not be resolved"
        );
        assert_eq!(response(403, &left, json!({"message": "Repository was archived"})).throttle(), None);
    }

    #[test]
    fn a_missing_permission_is_named() {
        let body = json!({"message": "Resource not accessible by integration"});
        let result =
            response(403, &[("x-accepted-github-permissions", "checks=write")], body).error_for_status();
        let error = result.err().unwrap().to_string();
        assert!(error.starts_with("the App lacks a permission (checks: write); grant it"));
    }
}
