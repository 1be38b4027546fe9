//! Every wire format carries a review, and every way in which a provider fails is told apart.

use serde_json::{Value, json};

use crate::support::model::{API_KEY, Model};
use crate::support::program::Output;
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Checkout, ToolCall, Wire};

pub async fn speaking(wire: Wire) -> Checkout {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&checkout.model.settings("default", wire));
    checkout
}

pub async fn review(checkout: &Checkout) -> Output {
    checkout.review(&["--agents", "bugs"]).await
}

/// Why the review is incomplete.
pub async fn gaps(checkout: &Checkout) -> String {
    review(checkout).await.exits(3).json()["gaps"].to_string()
}

fn ok(body: Value) -> Answer {
    Answer::Raw(200, Vec::new(), body.to_string())
}

pub fn calls(checkout: &Checkout) -> usize {
    checkout.model.requests_by("bugs").len()
}

#[tokio::test]
async fn every_provider_completes_a_review_with_a_tool_round_trip() {
    for wire in Wire::ALL {
        let checkout = speaking(wire).await;
        checkout.model.calls_first("bugs", vec![ToolCall::read_file("shop/db.py")]);
        checkout.model.finds("bugs", sql_injection());

        let report = review(&checkout).await.exits(1).json();

        assert_eq!(report["findings"][0]["title"], sql_injection().title, "{wire:?}");
        assert!(checkout.model.requests_by("bugs")[1].tool_results[0].contains("sqlite3.connect"));
        let requests = checkout.model.requests();
        for request in &requests {
            assert_eq!(request.body["tools"], requests[0].body["tools"], "{wire:?}: {}", request.role);
            assert_eq!(request.uri.query(), (wire == Wire::Gemini).then_some("alt=sse"));
            for unwanted in ["temperature", "tool_choice", "toolConfig", "thinking"] {
                assert!(request.body.get(unwanted).is_none(), "{wire:?} sends {unwanted}");
            }
        }
        let billed: u64 = requests.iter().map(|request| request.usage.prompt() + request.usage.output).sum();
        let counts = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];
        assert_eq!(counts.iter().map(|count| report["usage"][count].as_u64().unwrap()).sum::<u64>(), billed);
    }
}

#[tokio::test]
async fn reasoning_goes_back_exactly_as_it_came() {
    let (path, signature) = (json!({ "path": "shop/db.py" }), "c2lnbmVk");
    let thinking = json!({ "type": "thinking", "thinking": "Who calls it?", "signature": signature });
    let tool_use = json!({ "type": "tool_use", "id": "t1", "name": "read_file", "input": path });
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature });
    let call = json!({ "type": "function_call", "call_id": "c1", "name": "read_file", "arguments": path.to_string() });
    let part = json!({ "functionCall": { "id": "c1", "name": "read_file", "args": path }, "thoughtSignature": signature });
    let candidate = json!({ "finishReason": "STOP", "content": { "role": "model", "parts": [part] } });
    let message = json!({ "type": "message", "stop_reason": "tool_use", "content": [thinking, tool_use] });
    let response = json!({ "object": "response", "status": "completed", "output": [reasoning, call] });
    for (wire, answer, place, block) in [
        (Wire::Anthropic, message, "/messages/1/content/0", thinking),
        (Wire::Responses, response, "/input/2", reasoning),
        (Wire::Gemini, json!({ "candidates": [candidate] }), "/contents/1/parts/0", part),
    ] {
        let checkout = speaking(wire).await;
        checkout.model.answers_times("bugs", 1, ok(answer));

        review(&checkout).await.exits(0);

        assert_eq!(checkout.model.requests_by("bugs")[1].body.pointer(place), Some(&block), "{wire:?}");
    }
}

#[tokio::test]
async fn openai_stores_nothing_and_is_told_which_requests_share_a_prefix() {
    let checkout = speaking(Wire::Responses).await;

    checkout.review(&["--agents", "bugs,perf"]).await.exits(0);

    let [bugs, perf] = ["bugs", "perf"].map(|role| checkout.model.requests_by(role).remove(0).body);
    assert_eq!((&bugs["store"], &bugs["include"]), (&json!(false), &json!(["reasoning.encrypted_content"])));
    assert_eq!(bugs["prompt_cache_key"].as_str().unwrap(), perf["prompt_cache_key"]);
}

#[tokio::test]
async fn a_cut_off_answer_is_never_used_however_whole_it_looks() {
    for wire in Wire::ALL {
        let checkout = speaking(wire).await;
        checkout.model.script(|request| {
            let whole = ToolCall::submit_review(&[], &request.item_ids());
            (request.role == "bugs").then(|| Answer::CutOff(vec![whole]))
        });

        assert!(gaps(&checkout).await.contains("max_output_tokens"), "{wire:?}");

        assert_eq!(calls(&checkout), 2);
        assert!(checkout.model.requests_by("bugs")[1].shows("write briefly"));
    }
}

#[tokio::test]
async fn an_answer_that_fills_the_limit_is_cut_off_even_if_it_says_completed() {
    let checkout = speaking(Wire::Responses).await;
    checkout.model.script(|request| {
        let arguments = ToolCall::submit_review(&[], &request.item_ids()).arguments.to_string();
        let call = json!({ "type": "function_call", "call_id": "c1", "name": "submit_review", "arguments": arguments });
        let usage = json!({ "input_tokens": request.usage.prompt(), "output_tokens": request.body["max_output_tokens"] });
        Some(ok(json!({ "object": "response", "status": "completed", "output": [call], "usage": usage })))
    });

    assert!(gaps(&checkout).await.contains("cut off"));
}

#[tokio::test]
async fn an_answer_that_ends_for_any_other_reason_is_never_used() {
    for reason in [json!("schema_enforcement_failed"), json!("pause_turn"), json!("new_reason"), Value::Null]
    {
        let checkout = speaking(Wire::Anthropic).await;
        let stop_reason = reason.clone();
        checkout.model.script(move |request| {
            let input = ToolCall::submit_review(&[], &request.item_ids()).arguments;
            let call = json!({ "type": "tool_use", "id": "t1", "name": "submit_review", "input": input });
            Some(ok(json!({ "type": "message", "stop_reason": stop_reason, "content": [call] })))
        });

        assert!(gaps(&checkout).await.contains(reason.as_str().unwrap_or("model")), "{reason}");
    }
}

#[tokio::test]
async fn a_refusal_is_final_and_its_reason_is_reported() {
    let message = format!("Filtered for {API_KEY}");
    let azure_filter =
        json!({ "error": { "code": "content_filter", "param": "prompt", "message": message } });
    for (wire, refusal, reason) in [
        (Wire::Anthropic, Answer::Refusal, "cyber: I can't help with that."),
        (Wire::Responses, Answer::Refusal, "I can't help with that."),
        (Wire::Chat, Answer::Refusal, "I can't help with that."),
        (Wire::Chat, Answer::Raw(400, Vec::new(), azure_filter.to_string()), "Filtered for [redacted]"),
        (Wire::Gemini, Answer::Refusal, "SAFETY"),
        (Wire::Gemini, ok(json!({ "promptFeedback": { "blockReason": "BLOCKLIST" } })), "BLOCKLIST"),
    ] {
        let checkout = speaking(wire).await;
        checkout.model.answers("bugs", refusal);

        let gaps = gaps(&checkout).await;

        assert!(gaps.contains("refused") && gaps.contains(reason), "{wire:?}: {gaps}");
        assert_eq!(calls(&checkout), 1);
    }
}

#[tokio::test]
async fn transient_errors_are_retried() {
    let overloaded = json!({ "type": "error", "error": { "type": "overloaded_error" } }).to_string();
    for error in [
        Answer::Error(429),
        Answer::Error(529),
        Answer::Raw(200, vec![("retry-after", "0")], overloaded),
        Answer::Raw(400, vec![("x-should-retry", "true"), ("retry-after-ms", "1")], String::new()),
    ] {
        let checkout = speaking(Wire::Anthropic).await;
        checkout.model.answers_times("bugs", 2, error);

        review(&checkout).await.exits(0);

        assert_eq!(calls(&checkout), 3);
    }
}

#[tokio::test]
async fn retries_end_and_some_errors_get_none() {
    let no_credit = json!({ "error": { "code": "insufficient_quota" } }).to_string();
    for (error, attempts, cause) in [
        (Answer::Error(500), 3, "model-unavailable"),
        (Answer::Raw(429, vec![("retry-after", "600")], String::new()), 1, "model-unavailable"),
        (Answer::Raw(429, Vec::new(), no_credit), 1, "credit"),
        (Answer::Raw(500, vec![("x-should-retry", "false")], String::new()), 1, "model-failed"),
        (Answer::Error(400), 1, "model-failed"),
        (Answer::Raw(200, Vec::new(), " ".repeat(9 << 20)), 1, "longer than 8 MiB"),
    ] {
        let checkout = speaking(Wire::Chat).await;
        checkout.model.answers("bugs", error);

        let gaps = gaps(&checkout).await;

        assert!(gaps.contains(cause), "{gaps}");
        assert_eq!(calls(&checkout), attempts, "{gaps}");
    }
}

#[tokio::test]
async fn every_providers_overflow_is_recognised() {
    for wire in Wire::ALL {
        let checkout = speaking(wire).await;
        checkout.model.answers("bugs", Answer::Overflow);

        let gaps = gaps(&checkout).await;

        assert!(gaps.contains("context_tokens"), "{wire:?}: {gaps}");
    }
}

#[tokio::test]
async fn a_key_that_the_provider_quotes_is_shown_nowhere() {
    let mut checkout = speaking(Wire::Gemini).await;
    checkout.program.set_env("TRIBUNAL_LOG", "trace");
    let complaint = json!({ "error": { "message": format!("Wrong key {API_KEY}") } });
    checkout.model.answers(ANY_ROLE, Answer::Raw(401, Vec::new(), complaint.to_string()));

    let output = review(&checkout).await.exits(3);

    assert!(output.stdout.contains("Wrong key [redacted]") && output.stdout.contains("api_key"));
    assert!(!output.stdout.contains(API_KEY) && !output.stderr.contains(API_KEY));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (checkout, elsewhere) = (speaking(Wire::Anthropic).await, Model::start().await);
    let location = format!("{}/v1/messages", elsewhere.url()).leak();
    checkout.model.answers(ANY_ROLE, Answer::Raw(307, vec![("location", location)], String::new()));

    assert!(gaps(&checkout).await.contains("redirects are not followed"));
    assert_eq!(elsewhere.calls(), 0);
}

#[tokio::test]
async fn a_second_family_verifies() {
    let mut checkout = speaking(Wire::Anthropic).await;
    checkout.configure(&checkout.model.settings("second", Wire::Responses));
    checkout.model.finds("bugs", sql_injection());

    review(&checkout).await.exits(1);

    let wires = ["bugs", "verifier"].map(|role| checkout.model.requests_by(role)[0].wire);
    assert_eq!(wires, [Wire::Anthropic, Wire::Responses]);
}
