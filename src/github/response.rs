//! An answer from GitHub, and what it means when it is not a success.

use std::time::Duration;

use chrono::{DateTime, Utc};
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Error;
use crate::domain::text::{one_line, shorten};

const MAX_MESSAGE_BYTES: usize = 400;
/// GitHub's longest window is an hour, so a longer wait is somebody's mistake.
const LONGEST_WAIT_SECONDS: i64 = 3660;

pub struct Response {
    pub request: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// The ways in which GitHub asks for a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Throttle {
    For(Duration),
    /// A rate limit that names no time.
    Unspecified,
    /// Content came too fast, which GitHub reports as a 422.
    TooQuick,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        // Serde's own message quotes the offending value, which might be a token.
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&self.body)).map_err(
            |error| Error::Unreadable {
                request: self.request.clone(),
                reason: if error.inner().is_data() {
                    format!("its JSON has an unexpected shape at `{}`", error.path())
                } else {
                    "it is not JSON".to_owned()
                },
            },
        )
    }

    /// The time by GitHub's clock, which is the one that its deadlines refer to.
    pub fn now(&self) -> DateTime<Utc> {
        self.date("date").unwrap_or_else(Utc::now)
    }

    fn date(&self, header: &str) -> Option<DateTime<Utc>> {
        Some(DateTime::parse_from_rfc2822(self.header(header)?).ok()?.to_utc())
    }

    fn number(&self, header: &str) -> Option<i64> {
        self.header(header)?.trim().parse().ok()
    }

    /// Which hourly limit the request counted against, and how much of it is left.
    pub fn remaining(&self) -> Option<(&'static str, i64)> {
        let resource =
            if self.header("x-ratelimit-resource") == Some("graphql") { "graphql" } else { "core" };
        Some((resource, self.number("x-ratelimit-remaining")?))
    }

    pub fn is_outage(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::REQUEST_TIMEOUT
    }

    pub fn throttle(&self) -> Option<Throttle> {
        let says = |phrases: &[&str]| {
            let message = self.message().to_lowercase();
            phrases.iter().any(|phrase| message.contains(phrase))
        };
        let unnamed = match self.status.as_u16() {
            429 => Some(Throttle::Unspecified),
            403 => says(&["rate limit", "abuse detection"]).then_some(Throttle::Unspecified),
            422 if says(&["submitted too quickly", "abuse", "rate limit"]) => Some(Throttle::TooQuick),
            _ => return None,
        };
        self.retry_after().or_else(|| self.until_reset()).map(Throttle::For).or(unnamed)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let until_date = || Some((self.date("retry-after")? - self.now()).num_seconds());
        self.number("retry-after").or_else(until_date).map(wait_of)
    }

    fn until_reset(&self) -> Option<Duration> {
        let reset = self.number("x-ratelimit-reset")?;
        (self.number("x-ratelimit-remaining")? == 0)
            .then(|| wait_of(reset.saturating_sub(self.now().timestamp())))
    }

    /// GitHub's own words. Its `errors` are strings on some routes and objects on others.
    pub fn message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten().flat_map(|error| match error {
            Value::Object(_) => vec![&error["field"], &error["code"], &error["message"]],
            other => vec![other],
        });
        let details = details.filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
        let headline =
            body["message"].as_str().or(self.status.canonical_reason()).unwrap_or("no reason given");
        let message = if details.is_empty() { headline.to_owned() } else { format!("{headline}: {details}") };
        shorten(&one_line(&message), MAX_MESSAGE_BYTES)
    }

    pub fn success(self) -> Result<Self, Error> {
        if self.status.is_success() { Ok(self) } else { Err(self.refusal()) }
    }

    pub fn refusal(&self) -> Error {
        let message = self.message();
        if self.status == StatusCode::FORBIDDEN && message.contains("not accessible by integration") {
            let needed = match self.header("x-accepted-github-permissions") {
                Some(accepted) => shorten(accepted, MAX_MESSAGE_BYTES).replace('=', ": "),
                None => format!("the one for {}", self.request),
            };
            return Error::Permission { needed };
        }
        Error::Refused { request: self.request.clone(), status: self.status, message }
    }
}

fn wait_of(seconds: i64) -> Duration {
    Duration::from_secs(seconds.clamp(1, LONGEST_WAIT_SECONDS).unsigned_abs())
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    /// Second 1,000,000,000 of the epoch.
    const DATE: (&str, &str) = ("date", "Sun, 09 Sep 2001 01:46:40 GMT");

    pub fn response(status: u16, headers: &[(&str, &str)], body: Value) -> Response {
        Response {
            request: "POST /reviews".to_owned(),
            status: StatusCode::from_u16(status).unwrap(),
            headers: headers
                .iter()
                .map(|(key, value)| (key.parse().unwrap(), value.parse().unwrap()))
                .collect(),
            body: body.to_string().into_bytes(),
        }
    }

    fn seconds(seconds: u64) -> Option<Throttle> {
        Some(Throttle::For(Duration::from_secs(seconds)))
    }

    #[test]
    fn a_named_wait_is_read_by_githubs_clock_and_bounded() {
        let spent = ("x-ratelimit-remaining", "0");
        for status in [403, 429] {
            let throttle = |headers: &[_]| response(status, headers, json!({})).throttle();
            assert_eq!(throttle(&[("retry-after", "7")]), seconds(7));
            assert_eq!(throttle(&[DATE, ("retry-after", "Sun, 09 Sep 2001 01:47:00 GMT")]), seconds(20));
            assert_eq!(throttle(&[DATE, spent, ("x-ratelimit-reset", "1000000090")]), seconds(90));
            assert_eq!(throttle(&[DATE, spent, ("x-ratelimit-reset", "-9223372036854775808")]), seconds(1));
            assert_eq!(throttle(&[("retry-after", "9223372036854775807")]), seconds(3660));
        }
    }

    #[test]
    fn a_throttle_without_headers_is_told_by_its_words() {
        let throttle = |status, body| response(status, &[], body).throttle();
        let secondary = json!({"message": "You have exceeded a secondary rate limit."});
        assert_eq!(throttle(403, secondary), Some(Throttle::Unspecified));
        assert_eq!(throttle(429, json!(null)), Some(Throttle::Unspecified));
        for error in [
            json!({"resource": "PullRequestReview", "code": "abuse", "field": "base"}),
            json!({"code": "custom", "message": "was submitted too quickly"}),
            json!("Review was submitted too quickly"),
        ] {
            assert_eq!(throttle(422, json!({"errors": [error]})), Some(Throttle::TooQuick));
        }
    }

    #[test]
    fn an_ordinary_refusal_is_no_throttle() {
        let left = [("x-ratelimit-remaining", "4000"), ("x-ratelimit-reset", "1000000090")];
        let anchors = json!({"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]});
        let anchors = response(422, &left, anchors);
        assert_eq!(anchors.throttle(), None);
        assert_eq!(
            anchors.refusal().to_string(),
            "GitHub refused POST /reviews with 422: Unprocessable Entity: Line could not be resolved"
        );
        assert_eq!(response(403, &left, json!({"message": "Repository was archived"})).throttle(), None);
    }

    #[test]
    fn a_missing_permission_is_named() {
        let body = json!({"message": "Resource not accessible by integration"});
        let error = response(403, &[("x-accepted-github-permissions", "checks=write")], body).refusal();
        assert!(error.to_string().starts_with("the App lacks a permission (checks: write); grant it"));
    }

    #[test]
    fn an_unreadable_answer_is_not_quoted() {
        let error = response(201, &[], json!(["ghs_secret"])).json::<Vec<u32>>().unwrap_err().to_string();
        assert!(error.contains("unexpected shape at `[0]`") && !error.contains("ghs_secret"), "{error}");
    }
}
