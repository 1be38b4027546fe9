use serde_json::json;

use super::*;

const AGAIN: Remedy = Remedy::Retry { after: None };

fn sort(status: u16, headers: &[(&'static str, &str)], error: Value) -> Error {
    let settings = toml::from_str("provider = 'openai'\nmodel = 'm'\napi_key = 'sk-secret'").unwrap();
    let headers =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let body = json!({ "error": error }).to_string();
    Error::of_response(&Endpoint::new(&settings).unwrap(), status.try_into().unwrap(), &headers, &body)
}

#[test]
fn the_status_decides_unless_the_provider_says_otherwise() {
    for status in [408, 409, 429, 500, 504, 529] {
        assert_eq!(sort(status, &[], json!({})).remedy, AGAIN, "{status}");
        assert_eq!(sort(status, &[("x-should-retry", "false")], json!({})).remedy, Remedy::GiveUp);
    }
    for status in [307, 400, 401, 402, 403, 404] {
        assert_eq!(sort(status, &[], json!({})).remedy, Remedy::GiveUp, "{status}");
    }
    assert_eq!(sort(400, &[("x-should-retry", "true")], json!({})).remedy, AGAIN);
}

#[test]
fn an_empty_account_is_not_a_rate_limit() {
    for error in [
        json!({ "code": "insufficient_quota" }),
        json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } }),
    ] {
        assert_eq!(sort(429, &[("retry-after", "1")], error).remedy, Remedy::GiveUp);
    }
}

#[test]
fn every_providers_overflow_is_known() {
    for error in [
        json!({ "message": "prompt is too long: 250000 tokens > 200000 maximum" }),
        json!({ "code": "context_length_exceeded" }),
        json!({ "message": "The input token count (9) exceeds the maximum number of tokens allowed (8)." }),
        json!({ "type": "exceed_context_size_error" }),
        json!("This model's maximum context length is 4096 tokens."),
    ] {
        assert_eq!(sort(400, &[], error).remedy, Remedy::Shorten);
    }
    assert_eq!(sort(413, &[], Value::Null).remedy, Remedy::Shorten);
}

#[test]
fn an_error_after_200_is_sorted_by_its_body_and_may_have_been_billed() {
    let overloaded = sort(200, &[], json!({ "type": "overloaded_error" }));
    assert_eq!((overloaded.remedy, overloaded.maybe_billed), (AGAIN, true));
    assert_eq!(sort(200, &[], json!({ "type": "invalid_request_error" })).remedy, Remedy::GiveUp);
    assert_eq!(sort(200, &[], json!({ "code": 401 })).remedy, Remedy::GiveUp);
    assert!(!sort(529, &[], json!({})).maybe_billed);
}

#[test]
fn pauses_double_and_end() {
    let error = sort(500, &[], json!({}));
    let millis = |retries| error.pause(retries).map(|pause| pause.as_millis());
    assert!(matches!((millis(0), millis(1), millis(2)), (Some(375..=500), Some(750..=1000), None)));
}

#[test]
fn the_providers_own_pause_is_kept_if_it_is_short() {
    let pause = |name, value| sort(429, &[(name, value)], json!({})).pause(0);
    assert_eq!(pause("retry-after", "7"), Some(Duration::from_secs(7)));
    assert_eq!(pause("retry-after-ms", "250"), Some(Duration::from_millis(250)));
    for long in ["61", "1e300", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        assert_eq!(pause("retry-after", long), None, "{long}");
    }
    for nonsense in ["-1", "NaN", "soon"] {
        assert_eq!(sort(429, &[("retry-after", nonsense)], json!({})).remedy, AGAIN, "{nonsense}");
    }
    let gemini = sort(429, &[], json!({ "details": [{}, { "retryDelay": "12s" }] }));
    assert_eq!(gemini.pause(0), Some(Duration::from_secs(12)));
}

#[test]
fn a_message_names_the_next_step_and_never_the_key() {
    assert_eq!(
        sort(401, &[], json!({ "message": "Wrong key:\nsk-secret" })).to_string(),
        "the model's provider answered 401 (Wrong key: [redacted]); check the model's api_key"
    );
}
