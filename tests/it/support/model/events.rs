//! A whole reply, cut into the events in which each provider streams it.

use serde_json::{Value, json};

use super::wire::list;
use super::{Request, Wire};

pub fn of(request: &Request, document: &Value) -> Vec<Value> {
    match request.wire {
        Wire::Anthropic => anthropic(document),
        Wire::Responses => responses(document),
        Wire::Chat => chat(document, request.body["stream_options"]["include_usage"] == true),
        Wire::Gemini => gemini(document),
    }
}

/// A string in up to three pieces.
fn pieces(text: &Value) -> Vec<String> {
    let chars: Vec<_> = text.as_str().unwrap_or_default().chars().collect();
    chars.chunks(chars.len().div_ceil(3).max(1)).map(String::from_iter).collect()
}

fn anthropic(document: &Value) -> Vec<Value> {
    let mut start = document.clone();
    start["content"] = json!([]);
    start["stop_reason"] = Value::Null;
    start["stop_details"] = Value::Null;
    start["usage"]["output_tokens"] = json!(1);
    let mut events = vec![json!({ "type": "message_start", "message": start }), json!({ "type": "ping" })];
    for (index, block) in list(&document["content"]).iter().enumerate() {
        let (mut empty, mut deltas) = (block.clone(), Vec::new());
        for field in ["text", "thinking", "signature"] {
            for piece in pieces(&block[field]) {
                empty[field] = json!("");
                deltas.push(json!({ "type": format!("{field}_delta"), field: piece }));
            }
        }
        if let Some(input) = block.get("input") {
            empty["input"] = json!({});
            let text = if input.is_string() { input.clone() } else { json!(input.to_string()) };
            let fragments = [String::new()].into_iter().chain(pieces(&text));
            deltas
                .extend(fragments.map(|piece| json!({ "type": "input_json_delta", "partial_json": piece })));
        }
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": empty }));
        for delta in deltas {
            events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        }
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let delta = json!({ "stop_reason": document["stop_reason"], "stop_details": document["stop_details"] });
    let usage = json!({ "output_tokens": document["usage"]["output_tokens"] });
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": usage }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn responses(document: &Value) -> Vec<Value> {
    let mut start = document.clone();
    start["status"] = json!("in_progress");
    start["output"] = json!([]);
    start["usage"] = Value::Null;
    let mut events =
        vec![json!({ "type": "response.created", "response": start }), json!({ "type": "keepalive" })];
    for (index, item) in list(&document["output"]).iter().enumerate() {
        let mut empty = item.clone();
        let (kind, text) = match item["type"].as_str() {
            Some("function_call") => {
                empty["arguments"] = json!("");
                ("function_call_arguments", &item["arguments"])
            }
            Some("message") => {
                empty["content"] = json!([]);
                ("output_text", &item["content"][0]["text"])
            }
            // The encrypted reasoning comes only with the finished item.
            _ => {
                empty["encrypted_content"] = Value::Null;
                ("reasoning_summary_text", &Value::Null)
            }
        };
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": empty }));
        for piece in pieces(text) {
            events.push(json!({
                "type": format!("response.{kind}.delta"), "output_index": index, "content_index": 0,
                "item_id": item["id"], "delta": piece,
            }));
        }
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let end = format!("response.{}", document["status"].as_str().unwrap());
    events.push(json!({ "type": end, "response": document }));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = json!(number);
    }
    events
}

fn chat(document: &Value, with_usage: bool) -> Vec<Value> {
    let choice = &document["choices"][0];
    let mut deltas = vec![json!({ "role": "assistant", "content": "" })];
    for field in ["reasoning_content", "content", "refusal"] {
        deltas.extend(pieces(&choice["message"][field]).into_iter().map(|piece| json!({ field: piece })));
    }
    for (index, call) in list(&choice["message"]["tool_calls"]).iter().enumerate() {
        let mut start = call.clone();
        start["index"] = json!(index);
        start["function"]["arguments"] = json!("");
        deltas.push(json!({ "tool_calls": [start] }));
        for piece in pieces(&call["function"]["arguments"]) {
            deltas.push(json!({ "tool_calls": [{ "index": index, "function": { "arguments": piece } }] }));
        }
    }
    let chunk = |choices: Value, usage: &Value| {
        json!({
            "id": document["id"], "object": "chat.completion.chunk", "created": 1, "model": document["model"],
            "system_fingerprint": document["system_fingerprint"], "choices": choices, "usage": usage,
        })
    };
    let step = |delta: &Value, reason: &Value| {
        chunk(json!([{ "index": 0, "delta": delta, "finish_reason": reason }]), &Value::Null)
    };
    // Azure begins with a chunk that has no choice.
    let mut events = vec![chunk(json!([]), &Value::Null)];
    events.extend(deltas.iter().map(|delta| step(delta, &Value::Null)));
    events.push(step(&json!({}), &choice["finish_reason"]));
    if with_usage {
        events.push(chunk(json!([]), &document["usage"]));
    }
    events
}

/// Text comes in pieces and a call whole. Only the last chunk has the stop reason and counts the output.
fn gemini(document: &Value) -> Vec<Value> {
    let mut parts = Vec::new();
    for part in list(&document["candidates"][0]["content"]["parts"]) {
        match part.get("text") {
            Some(text) => parts.extend(pieces(text).into_iter().map(|piece| json!({ "text": piece }))),
            None => parts.push(part.clone()),
        }
    }
    let usage = json!({ "promptTokenCount": document["usageMetadata"]["promptTokenCount"] });
    let chunk = |part: Value| json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }], "usageMetadata": usage });
    let mut end = document.clone();
    end["candidates"][0]["content"] = json!({ "role": "model", "parts": [{ "text": "" }] });
    parts.into_iter().map(chunk).chain([end]).collect()
}
