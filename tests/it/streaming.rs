//! Replies are streamed on every wire format, and only a stream that ends properly is an answer.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join_all;
use serde_json::json;

use crate::providers::{calls, gaps, review, speaking};
use crate::support::model::{Delivery, Request, SIGNATURE, THOUGHT};
use crate::support::samples::sql_injection;
use crate::support::{Answer, Checkout, ToolCall, Wire, assert_says};

/// Runs the test on the four formats at once, as most of its time is spent in pauses between retries.
async fn on_every_wire(test: impl AsyncFn(Wire, Checkout)) {
    join_all(Wire::ALL.map(async |wire| test(wire, speaking(wire).await).await)).await;
}

fn deliver_to_agent(checkout: &Checkout, delivery: Delivery) {
    checkout.model.delivers(move |request| (request.role == "bugs").then(|| delivery.clone()));
}

#[tokio::test]
async fn a_reply_is_read_by_what_it_is() {
    for wire in Wire::ALL {
        for (stream, delivery) in [
            (true, Delivery::Whole("text/event-stream")),
            (true, Delivery::Stream("text/plain")),
            (false, Delivery::Stream("application/json")),
            (false, Delivery::Whole("application/json")),
        ] {
            let mut checkout = speaking(wire).await;
            if !stream {
                checkout.configure("models.default.stream = false");
            }
            checkout.model.delivers(move |_| Some(delivery.clone()));
            checkout.model.finds("bugs", sql_injection());

            review(&checkout).await.exits(1);

            assert!(checkout.model.requests().iter().all(|request| request.is_streamed() == stream));
            assert_eq!(calls(&checkout), 1, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn streamed_reasoning_goes_back_exactly_as_it_came() {
    let thinking = json!({ "type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE });
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": SIGNATURE });
    for (wire, place, expected) in [
        (Wire::Anthropic, "/messages/1/content/0", thinking),
        (Wire::Responses, "/input/2", reasoning),
        (Wire::Chat, "/messages/2/reasoning_content", json!(THOUGHT)),
        (Wire::Gemini, "/contents/1/parts/0/thoughtSignature", json!(SIGNATURE)),
    ] {
        let checkout = speaking(wire).await;
        checkout.model.reasons();
        checkout.model.calls_first("bugs", vec![ToolCall::read_file("shop/db.py"); 2]);

        review(&checkout).await.exits(0);

        let second_turn = checkout.model.requests_by("bugs").remove(1);
        assert_eq!(second_turn.body.pointer(place), Some(&expected), "{wire:?}");
        assert_eq!(second_turn.tool_results.len(), 2);
    }
}

#[tokio::test]
async fn a_stream_that_ends_early_is_never_an_answer_however_whole_it_looks() {
    for (delivery, cause) in [(Delivery::EndsEarly, "before it was complete"), (Delivery::Breaks, "broke")] {
        on_every_wire(async |wire, checkout| {
            deliver_to_agent(&checkout, delivery.clone());

            assert_says(&gaps(&checkout).await, &["model-unavailable", cause]);

            assert_eq!(calls(&checkout), 3, "{wire:?}");
        })
        .await;
    }
}

#[tokio::test]
async fn an_error_inside_a_stream_is_sorted_as_its_status_would_be() {
    for (status, exit, attempts) in [(529, 0, 2), (429, 0, 2), (400, 3, 1)] {
        on_every_wire(async |wire, checkout| {
            let has_failed = AtomicBool::new(false);
            checkout.model.delivers(move |request| {
                (request.role == "bugs" && !has_failed.swap(true, SeqCst)).then_some(Delivery::Fails(status))
            });

            review(&checkout).await.exits(exit);

            assert_eq!(calls(&checkout), attempts, "{wire:?} {status}");
        })
        .await;
    }
}

#[tokio::test]
async fn a_local_servers_connection_is_not_reused_after_a_stream() {
    let checkout = speaking(Wire::Chat).await;

    review(&checkout).await.exits(0);

    assert_eq!(checkout.model.requests_by("bugs")[0].headers["connection"], "close");
}

#[tokio::test]
async fn a_silent_stream_times_out() {
    let mut checkout = speaking(Wire::Anthropic).await;
    checkout.configure("models.default.idle_timeout_seconds = 1");
    checkout.model.delivers(|_| Some(Delivery::Stalls));

    assert_says(&gaps(&checkout).await, &["sent nothing for 1 s (idle_timeout_seconds)"]);
}

#[tokio::test]
async fn keep_alives_outlast_the_idle_timeout() {
    let mut checkout = speaking(Wire::Chat).await;
    checkout.configure("models.default.idle_timeout_seconds = 3");
    deliver_to_agent(&checkout, Delivery::Slow(Duration::from_secs(4)));

    review(&checkout).await.exits(0);
}

#[tokio::test]
async fn keep_alives_do_not_outlast_the_timeout_of_the_call() {
    let mut checkout = speaking(Wire::Chat).await;
    checkout.configure("models.default.timeout_seconds = 1");
    checkout.model.delivers(|_| Some(Delivery::Slow(Duration::from_secs(600))));

    assert_says(&gaps(&checkout).await, &["timeout_seconds is 1"]);
}

#[tokio::test]
async fn a_stream_may_be_longer_than_a_whole_reply() {
    let checkout = speaking(Wire::Chat).await;
    let chunk =
        json!({ "id": "a".repeat(10_000), "choices": [{ "delta": { "reasoning_content": "Hm. " } }] });
    let call =
        json!({ "id": "c1", "function": { "name": "read_file", "arguments": r#"{"path": "shop/db.py"}"# } });
    let end = json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "tool_calls" }] });
    let stream = format!("data: {chunk}\n\n").repeat(900) + &format!("data: {end}\n\n");
    checkout.model.answers_times("bugs", 1, Answer::Raw(200, Vec::new(), stream));

    review(&checkout).await.exits(0);

    assert_eq!(checkout.model.requests_by("bugs")[1].tool_results.len(), 1);
}

#[tokio::test]
async fn an_absurd_block_index_is_an_error() {
    let checkout = speaking(Wire::Anthropic).await;
    let event =
        json!({ "type": "content_block_start", "index": 1_u64 << 60, "content_block": { "type": "text" } });
    checkout.model.answers("bugs", Answer::Raw(200, Vec::new(), format!("data: {event}\n\n")));

    assert_says(&gaps(&checkout).await, &["index is out of range"]);
}

#[tokio::test]
async fn only_a_stream_asks_anthropic_for_a_long_answer() {
    for (stream, limit) in [(true, 64_000), (false, 21_333)] {
        let mut checkout = speaking(Wire::Anthropic).await;
        checkout.configure(&format!("models.default = {{ stream = {stream}, max_output_tokens = 64000 }}"));

        review(&checkout).await.exits(0);

        assert!(checkout.model.requests().iter().all(|request| request.body["max_tokens"] == limit));
    }
}

#[tokio::test]
async fn every_format_carries_the_effort() {
    for (wire, place, expected) in [
        (Wire::Anthropic, "/output_config/effort", "low"),
        (Wire::Responses, "/reasoning/effort", "low"),
        (Wire::Chat, "/reasoning_effort", "low"),
        (Wire::Gemini, "/generationConfig/thinkingConfig/thinkingLevel", "LOW"),
    ] {
        let mut checkout = speaking(wire).await;
        checkout.configure("models.default.effort = 'low'");

        review(&checkout).await.exits(0);

        let effort = |request: &Request| request.body.pointer(place).cloned();
        assert_eq!(effort(&checkout.model.requests_by("bugs")[0]), Some(json!(expected)), "{wire:?}");
    }
}
