//! Anthropic's messages API.

use serde_json::{Value, json};

use super::cache::Prefixes;
use super::request::Part;
use super::wire::{list, texts};
use super::{Answer, Request};

pub fn parts(body: &Value) -> Vec<Part<'_>> {
    let mut parts: Vec<_> = texts(&body["system"]).map(Part::System).collect();
    for message in list(&body["messages"]) {
        if message["role"] == "assistant" {
            parts.push(Part::Assistant);
            continue;
        }
        let results = blocks(message, "tool_result").map(|block| texts(&block["content"]).collect());
        parts.extend(results.map(Part::ToolResult).chain(texts(&message["content"]).map(Part::User)));
    }
    parts
}

fn blocks<'a>(message: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    list(&message["content"]).iter().filter(move |block| block["type"] == kind)
}

pub fn objection(request: &Request) -> Option<&'static str> {
    let (body, messages) = (&request.body, list(&request.body["messages"]));
    let answered = |at: usize, call: &Value| {
        let next = messages.get(at + 1);
        next.is_some_and(|next| blocks(next, "tool_result").any(|result| result["tool_use_id"] == call["id"]))
    };
    let unanswered = messages
        .iter()
        .enumerate()
        .any(|(at, message)| blocks(message, "tool_use").any(|call| !answered(at, call)));
    let empty = messages.iter().any(|message| texts(&message["content"]).any(str::is_empty));
    [
        (!request.headers.contains_key("anthropic-version"), "anthropic-version: header is required"),
        (!body["max_tokens"].is_u64(), "max_tokens: Field required"),
        (
            matches!(body["tool_choice"]["type"].as_str(), Some("any" | "tool")),
            "tool_choice cannot be forced",
        ),
        (Prefixes::of(request).breakpoints() > 4, "A maximum of 4 blocks with cache_control may be provided"),
        (unanswered, "tool_use ids were found without tool_result blocks immediately after"),
        (empty, "text content blocks must be non-empty"),
    ]
    .into_iter()
    .find_map(|(broken, rule)| broken.then_some(rule))
}

pub fn document(request: &Request, answer: &Answer) -> Value {
    let text = answer.text().map(|text| json!({ "type": "text", "text": text }));
    let calls = answer.calls().iter().enumerate().map(|(index, call)| {
        let id = format!("toolu_{}_{index}", request.turn);
        json!({ "type": "tool_use", "id": id, "name": call.name, "input": call.arguments })
    });
    let stop_reason = match answer {
        Answer::Calls(_) => "tool_use",
        Answer::CutOff(_) => "max_tokens",
        Answer::Refusal => "refusal",
        _ => "end_turn",
    };
    let stop_details = matches!(answer, Answer::Refusal)
        .then(|| json!({ "type": "refusal", "category": "cyber", "explanation": "I can't help with that." }));
    let usage = request.usage;
    json!({
        "id": format!("msg_{}", request.turn), "type": "message", "role": "assistant", "model": request.model,
        "content": text.into_iter().chain(calls).collect::<Value>(), "stop_reason": stop_reason, "stop_sequence": null,
        "stop_details": stop_details,
        "usage": {
            "input_tokens": usage.input, "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read, "cache_creation_input_tokens": usage.cache_write,
        },
    })
}
