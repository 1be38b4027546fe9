use serde_json::json;

use super::*;

const AGAIN: Remedy = Remedy::Retry { after: None };

fn sort(status: u16, headers: &[(&'static str, &str)], error: Value) -> Error {
    let settings = toml::from_str("provider = 'openai'\nmodel = 'm'\napi_key = 'sk-secret'").unwrap();
    let headers =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let body = json!({ "error": error }).to_string();
    Error::of_response(
        &Endpoint::new(&settings, &reqwest::Client::new()).unwrap(),
        status.try_into().unwrap(),
        &headers,
        &body,
    )
}

#[test]
fn the_status_decides_unless_the_provider_says_otherwise() {
    for status in [408, 409, 500, 504, 529] {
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
fn a_rate_limit_keeps_the_providers_own_pause() {
    let pause = |name, value| sort(429, &[(name, value)], json!({})).remedy;
    let after = |millis| Remedy::Throttle { after: Some(Duration::from_millis(millis)) };
    assert_eq!(pause("retry-after", "7"), after(7000));
    assert_eq!(pause("retry-after-ms", "250"), after(250));
    for long in ["1e300", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        assert_eq!(pause("retry-after", long), after(86_400_000), "{long}");
    }
    for nonsense in ["-1", "NaN", "soon"] {
        assert_eq!(pause("retry-after", nonsense), Remedy::Throttle { after: None }, "{nonsense}");
    }
    assert_eq!(sort(429, &[], json!({ "details": [{}, { "retryDelay": "12s" }] })).remedy, after(12_000));
}

#[test]
fn a_message_names_the_next_step_and_never_the_key() {
    assert_eq!(
        sort(401, &[], json!({ "message": "Wrong key:\nsk-secret" })).to_string(),
        "the model's provider answered 401 (Wrong key: [redacted]); check the model's api_key"
    );
}
