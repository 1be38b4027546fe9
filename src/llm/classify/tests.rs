use serde_json::json;

use super::*;

const AGAIN: RetryPolicy = RetryPolicy::Retry { after: None };

fn endpoint() -> Endpoint {
    let settings = toml::from_str("provider = 'openai'\nmodel = 'm'\napi_key = 'sk-secret'").unwrap();
    Endpoint::new(&settings, &reqwest::Client::new()).unwrap()
}

fn sort(status: u16, headers: &[(&'static str, &str)], error: Value) -> Error {
    let headers =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let body = json!({ "error": error }).to_string();
    Error::of_response(&endpoint(), status.try_into().unwrap(), &headers, &body)
}

#[test]
fn the_status_decides_unless_the_provider_says_otherwise() {
    for status in [408, 409, 500, 504, 529] {
        assert_eq!(sort(status, &[], json!({})).policy, AGAIN, "{status}");
        assert_eq!(sort(status, &[("x-should-retry", "false")], json!({})).policy, RetryPolicy::GiveUp);
    }
    for status in [307, 400, 401, 402, 403, 404] {
        assert_eq!(sort(status, &[], json!({})).policy, RetryPolicy::GiveUp, "{status}");
    }
    assert_eq!(sort(400, &[("x-should-retry", "true")], json!({})).policy, AGAIN);
}

#[test]
fn an_empty_account_is_not_a_rate_limit() {
    for error in [
        json!({ "code": "insufficient_quota" }),
        json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } }),
        json!({ "type": "budget_exceeded", "message": "Budget has been exceeded! Current cost: 5, Max budget: 4" }),
        json!({ "message": "No deployments available - crossed budget" }),
    ] {
        assert_eq!(sort(429, &[("retry-after", "1")], error).policy, RetryPolicy::GiveUp);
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
        json!({ "message": "the prompt is longer than the context length currently available to the model" }),
        json!({ "message": "litellm.ContextWindowExceededError: AnthropicError", "code": "400" }),
        json!({ "message": "Input is too long for requested model." }),
        json!({ "message": "Provider returned error", "metadata": { "raw": "prompt is too long" } }),
    ] {
        assert_eq!(sort(400, &[], error).policy, RetryPolicy::Shorten);
    }
    let larger_than_limit = json!({ "message": "Request too large for gpt on tokens per min (TPM)" });
    assert_eq!(sort(429, &[], larger_than_limit).policy, RetryPolicy::Shorten);
    assert_eq!(sort(413, &[], Value::Null).policy, RetryPolicy::Shorten);
}

#[test]
fn an_error_after_200_is_sorted_by_its_body_and_may_have_been_billed() {
    let overloaded = sort(200, &[], json!({ "type": "overloaded_error" }));
    assert_eq!((overloaded.policy, overloaded.maybe_billed), (AGAIN, true));
    assert_eq!(sort(200, &[], json!({ "type": "invalid_request_error" })).policy, RetryPolicy::GiveUp);
    assert_eq!(sort(200, &[], json!({ "code": 401 })).policy, RetryPolicy::GiveUp);
    assert!(!sort(529, &[], json!({})).maybe_billed);
}

#[test]
fn a_rate_limit_keeps_the_providers_own_pause() {
    let pause = |name, value| sort(429, &[(name, value)], json!({})).policy;
    let after = |millis| RetryPolicy::Throttle { after: Some(Duration::from_millis(millis)) };
    assert_eq!(pause("retry-after", "7"), after(7000));
    assert_eq!(pause("retry-after-ms", "250"), after(250));
    for long in ["1e300", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        assert_eq!(pause("retry-after", long), after(86_400_000), "{long}");
    }
    for nonsense in ["-1", "NaN", "soon"] {
        assert_eq!(pause("retry-after", nonsense), RetryPolicy::Throttle { after: None }, "{nonsense}");
    }
    assert_eq!(sort(429, &[], json!({ "details": [{}, { "retryDelay": "12s" }] })).policy, after(12_000));
}

#[test]
fn a_message_names_the_next_step_and_never_the_key() {
    assert_eq!(
        sort(401, &[], json!({ "message": "Wrong key:\nsk-secret" })).to_string(),
        "the model's provider answered 401 (Wrong key: [redacted]); check the model's api_key"
    );
}

#[test]
fn a_rate_limit_is_known_without_its_status() {
    let throttled = RetryPolicy::Throttle { after: None };
    for error in [json!({ "type": "rate_limit_error" }), json!({ "code": "429" })] {
        assert_eq!(sort(200, &[], error).policy, throttled);
    }
    let bedrock = [("x-amzn-errortype", "ServiceQuotaExceededException:http://internal")];
    assert_eq!(sort(400, &bedrock, json!({})).policy, throttled);
}

#[test]
fn a_content_filter_is_a_refusal() {
    for (status, error) in [
        (400, json!({ "code": "content_filter", "message": "Filtered" })),
        (400, json!({ "innererror": { "code": "ResponsibleAIPolicyViolation" }, "message": "Filtered" })),
        (200, json!({ "code": "cyber_policy", "message": "Filtered" })),
    ] {
        assert_eq!(sort(status, &[], error).rejection, Some(Rejection::Content("Filtered".to_owned())));
    }
}

#[test]
fn code_that_an_error_echoes_decides_nothing() {
    let echo = "[{'loc': ('body', 'tools'), 'input': 'content_filter, prompt is too long, stream'}]";
    let error = sort(400, &[], json!({ "message": echo }));
    assert_eq!(error.policy, RetryPolicy::GiveUp);
    assert_eq!(error.rejection, Some(Rejection::Request("'' [{'loc': ('body', 'tools'), ".to_owned())));
}

#[test]
fn a_403_says_that_access_was_denied() {
    let reason = sort(403, &[], json!({ "message": "Not subscribed" })).to_string();
    assert!(reason.starts_with("the model's provider denied access with 403 (Not subscribed); "), "{reason}");
}

#[test]
fn a_coding_clis_failed_connection_is_an_outage_but_a_name_with_connect_in_it_is_not() {
    for (message, policy) in [
        ("Connection error.", AGAIN),
        ("API Error: Unable to connect to API", AGAIN),
        ("connect ECONNREFUSED 127.0.0.1:1", AGAIN),
        ("Reconnecting... 1/5", AGAIN),
        ("stream disconnected before completion", AGAIN),
        ("The deployment kafka-connect does not exist", RetryPolicy::GiveUp),
        ("Unknown model: connection-reviewer", RetryPolicy::GiveUp),
    ] {
        assert_eq!(Error::of_cli(&endpoint(), None, message).policy, policy, "{message}");
    }
}
