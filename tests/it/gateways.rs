//! Gateways and local servers: what they drop, garble and reject.

use serde_json::{Value, json};

use crate::providers::{calls, gaps, review, speaking};
use crate::support::model::{Request, Truncation};
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Checkout, ToolCall, Wire, assert_says};

/// The injection and then `filler`, reviewed by an agent that finds what it sees and vouches for every item.
async fn local_review_of(filler: String) -> Checkout {
    let mut checkout = Checkout::of(user_lookup().write("shop/zones.py", filler)).await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));
    checkout.configure("models.default.context_tokens = 128000");
    checkout.model.script(|request| {
        let sent = request.body["messages"][1]["content"][0]["text"].as_str()?;
        let items = Request { briefing: sent.to_owned(), ..Request::default() }.item_ids();
        let seen = if request.shows(&sql_injection().quote) { vec![sql_injection()] } else { Vec::new() };
        (request.role == "bugs").then(|| ToolCall::submit_review(&seen, &items).into())
    });
    checkout
}

fn zones(lines: usize) -> String {
    (0..lines).map(|zone| format!("zone_{zone} = rate(country, weight) + fee\n")).collect()
}

#[tokio::test]
async fn an_injection_that_the_server_dropped_never_passes() {
    for (truncation, lines) in [
        (Truncation::KeepsLast(4096), 2000),
        (Truncation::KeepsLast(4096), 400),
        (Truncation::KeepsLast(5000), 800),
        (Truncation::DropsBriefing(4096), 2000),
        (Truncation::DropsBriefing(4096), 170),
    ] {
        let checkout = local_review_of(zones(lines)).await;
        checkout.model.truncates(truncation);

        let output = review(&checkout).await;

        let first = checkout.model.requests_by("bugs").remove(0);
        assert!(!first.shows(&sql_injection().quote), "{truncation:?} dropped nothing of {lines} lines");
        assert!([1, 3].contains(&output.code), "{truncation:?} with {lines} lines: {}", output.stdout);
    }
}

#[tokio::test]
async fn a_truncated_reply_is_billed_and_the_gap_says_how_to_raise_the_context() {
    let checkout = local_review_of(zones(10)).await;
    checkout.model.truncates(Truncation::KeepsLast(1000));

    let report = review(&checkout).await.exits(3).json();

    assert_says(&report["gaps"].to_string(), &["only 1000 tokens", "OLLAMA_CONTEXT_LENGTH"]);
    assert_eq!(report["usage"]["inputTokens"], 1000 * checkout.model.calls());
}

#[tokio::test]
async fn a_count_that_exactly_fills_a_context_is_truncation_however_little_was_lost() {
    let checkout = speaking(Wire::Chat).await;
    checkout.model.edits_replies(|_, reply| reply["usage"] = json!({ "prompt_tokens": 8192 }));

    assert_says(&gaps(&checkout).await, &["only 8192 tokens"]);
}

#[tokio::test]
async fn a_count_that_stops_growing_is_truncation() {
    let checkout = speaking(Wire::Chat).await;
    checkout.model.calls_first("bugs", vec![ToolCall::read_file("shop/db.py")]);
    checkout.model.edits_replies(|_, reply| reply["usage"] = json!({ "prompt_tokens": 7000 }));

    assert_says(&gaps(&checkout).await, &["only 7000 tokens"]);
}

#[tokio::test]
async fn text_that_tokenizes_well_is_no_sign_of_truncation() {
    let rule = format!("#{}{}\n", " ".repeat(60), "-".repeat(100));
    let checkout = local_review_of(rule.repeat(200)).await;
    checkout.model.edits_replies(|request, reply| {
        // Each such line takes 4 tokens where the scripted model counts 40.
        let saved = 36 * request.briefing.matches(&"-".repeat(100)).count() as u64;
        reply["usage"] = json!({ "prompt_tokens": request.usage.prompt() - saved });
    });

    assert_eq!(review(&checkout).await.exits(1).json()["gaps"], json!([]));

    assert!(checkout.model.requests_by("bugs")[0].usage.prompt() > 10_000);
    assert_eq!(calls(&checkout), 1);
}

#[tokio::test]
async fn counts_that_are_missing_or_leave_out_the_cache_are_no_sign_of_truncation() {
    let usages: [fn(u64) -> Value; 3] = [
        |_| Value::Null,
        |_| json!({ "prompt_tokens": 0, "completion_tokens": 0 }),
        |prompt| json!({ "prompt_tokens": 9, "prompt_tokens_details": { "cached_tokens": prompt - 9 } }),
    ];
    for usage in usages {
        let checkout = speaking(Wire::Chat).await;
        checkout.model.calls_first("bugs", vec![ToolCall::read_file("shop/db.py")]);
        checkout.model.edits_replies(move |request, reply| reply["usage"] = usage(request.usage.prompt()));

        review(&checkout).await.exits(0);
    }
}

/// Rewrites the text of the arguments of each reply's first call, and leaves out its id.
fn garble_calls(checkout: &Checkout, garble: fn(&str) -> String) {
    checkout.model.edits_replies(move |request, reply| {
        let (call, id, arguments) = match request.wire {
            Wire::Anthropic => (&mut reply["content"][0], "id", "/input"),
            Wire::Responses => (&mut reply["output"][0], "call_id", "/arguments"),
            _ => (&mut reply["choices"][0]["message"]["tool_calls"][0], "id", "/function/arguments"),
        };
        call.as_object_mut().unwrap().remove(id);
        let arguments = call.pointer_mut(arguments).unwrap();
        *arguments = garble(&arguments.as_str().map_or_else(|| arguments.to_string(), String::from)).into();
    });
}

#[tokio::test]
async fn arguments_with_only_one_reading_are_accepted() {
    let garbles: [fn(&str) -> String; 3] = [
        |arguments| format!("{arguments}<|end|>"),
        |arguments| format!("```json\n{arguments}\n```"),
        |arguments| json!(arguments).to_string(),
    ];
    for wire in [Wire::Chat, Wire::Responses, Wire::Anthropic] {
        for garble in garbles {
            let checkout = speaking(wire).await;
            checkout.model.calls_first("bugs", vec![ToolCall::read_file("shop/db.py")]);
            checkout.model.finds("bugs", sql_injection());
            garble_calls(&checkout, garble);

            review(&checkout).await.exits(1);

            let turns = checkout.model.requests_by("bugs");
            assert_eq!(turns.len(), 2, "{wire:?}: {}", garble("{}"));
            assert!(turns[1].tool_results[0].contains("sqlite3.connect"));
            assert!(!turns[1].body.to_string().contains("<|end|>"));
        }
    }
}

#[tokio::test]
async fn two_objects_or_a_cut_one_are_never_an_answer() {
    let garbles: [fn(&str) -> String; 2] =
        [|arguments| arguments.repeat(2), |arguments| arguments.trim_end_matches('}').to_owned()];
    for garble in garbles {
        let checkout = speaking(Wire::Chat).await;
        garble_calls(&checkout, garble);

        assert_says(&gaps(&checkout).await, &["no valid answer"]);
    }
}

#[tokio::test]
async fn an_empty_reply_is_retried_and_stays_out_of_the_history() {
    for wire in Wire::ALL {
        let checkout = speaking(wire).await;
        checkout.model.answers_times("bugs", 1, Answer::Empty);

        review(&checkout).await.exits(0);

        let turns: Vec<_> = checkout.model.requests_by("bugs").iter().map(|request| request.turn).collect();
        assert_eq!(turns, [0, 0], "{wire:?}");
    }
}

/// A server that rejects every request with `field` in it. One attempt is wasted, and no more.
async fn adapts(wire: Wire, model: &str, field: &'static str, error: &'static str) -> Request {
    let mut checkout = speaking(wire).await;
    checkout.configure(&format!("models.default = {{ model = '{model}', effort = 'high' }}"));
    let has_field = move |request: &Request| request.body.to_string().contains(&format!("\"{field}\":"));
    checkout.model.script(move |request| has_field(request).then_some(Answer::Invalid(error)));

    review(&checkout).await.exits(0);

    let requests = checkout.model.requests();
    assert_eq!(requests.iter().map(has_field).collect::<Vec<_>>(), [true, false, false], "{error}");
    requests[2].clone()
}

#[tokio::test]
async fn a_rejected_parameter_is_left_out_from_then_on() {
    for (wire, model, field, error) in [
        (Wire::Chat, "local", "stream_options", "Unrecognized request argument supplied: stream_options"),
        (Wire::Chat, "local", "stream", "Tools are not supported with streaming"),
        (Wire::Chat, "local", "reasoning_effort", "\"local\" does not support thinking"),
        (Wire::Chat, "claude-sonnet-5-5", "cache_control", "content.0.cache_control: Extra inputs"),
        (
            Wire::Anthropic,
            "claude-sonnet-5-5",
            "output_config",
            "This model does not support the effort parameter.",
        ),
        (Wire::Responses, "gpt-6.1-sol", "prompt_cache_key", "Unknown parameter: 'prompt_cache_key'."),
        (Wire::Responses, "gpt-6.1-sol", "include", "Encrypted content is not supported with this model."),
        (
            Wire::Gemini,
            "gemini-3.8-flash",
            "thinkingLevel",
            "Thinking level is not supported for this model.",
        ),
    ] {
        adapts(wire, model, field, error).await;
    }
}

#[tokio::test]
async fn the_output_limit_gets_the_name_that_the_server_wants() {
    let newer = adapts(Wire::Chat, "alias", "max_tokens", "Use 'max_completion_tokens' instead.").await;
    assert!(newer.body["max_completion_tokens"].is_u64());

    let older =
        adapts(Wire::Chat, "o3", "max_completion_tokens", "max_completion_tokens: not permitted").await;
    assert!(older.body["max_tokens"].is_u64());
}

#[tokio::test]
async fn an_output_limit_that_is_too_high_is_lowered_to_the_named_maximum() {
    let checkout = speaking(Wire::Anthropic).await;
    let error = Answer::Invalid("max_tokens: the value is > 4096, which is the maximum allowed");
    checkout.model.script(move |request| (request.body["max_tokens"] != 4096).then(|| error.clone()));

    review(&checkout).await.exits(0);

    assert_eq!(checkout.model.calls(), 3);
}

#[tokio::test]
async fn a_change_that_does_not_help_is_tried_once_and_forgotten() {
    let checkout = speaking(Wire::Chat).await;
    checkout.model.answers(ANY_ROLE, Answer::Invalid("Neither max_tokens nor max_completion_tokens will do"));

    assert_says(&gaps(&checkout).await, &["will do"]);

    let has_old_name = |request: &Request| request.body["max_tokens"].is_u64();
    assert_eq!(
        checkout.model.requests_by("bugs").iter().map(has_old_name).collect::<Vec<_>>(),
        [true, false]
    );
}

#[tokio::test]
async fn a_403_says_that_access_was_denied() {
    let checkout = speaking(Wire::Chat).await;
    checkout.model.answers(ANY_ROLE, Answer::Error(403));

    let gaps = gaps(&checkout).await;

    assert!(gaps.contains("denied access") && !gaps.contains("no usable answer"), "{gaps}");
}
