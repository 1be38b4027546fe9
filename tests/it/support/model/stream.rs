//! An answer as server-sent events, which is how coding CLIs ask for it.

use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::Wire;
use super::wire::list;

pub fn respond(wire: Wire, document: &Value) -> Response {
    let events = match wire {
        Wire::Anthropic => anthropic(document),
        Wire::Responses => responses(document),
        Wire::Chat | Wire::Gemini => panic!("{wire:?} is not streamed here"),
    };
    let frame = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    ([("content-type", "text/event-stream")], events.iter().map(frame).collect::<String>()).into_response()
}

fn anthropic(document: &Value) -> Vec<Value> {
    let mut start = document.clone();
    (start["content"], start["stop_reason"], start["usage"]["output_tokens"]) =
        (json!([]), json!(null), json!(1));
    let mut events = vec![json!({ "type": "message_start", "message": start })];
    for (index, block) in list(&document["content"]).iter().enumerate() {
        let mut empty = block.clone();
        let delta = if block["type"] == "text" {
            json!({ "type": "text_delta", "text": std::mem::replace(&mut empty["text"], json!("")) })
        } else {
            let input = std::mem::replace(&mut empty["input"], json!({}));
            json!({ "type": "input_json_delta", "partial_json": input.to_string() })
        };
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": empty }));
        events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let (delta, output) =
        (json!({ "stop_reason": document["stop_reason"] }), &document["usage"]["output_tokens"]);
    events.push(json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": output } }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn responses(document: &Value) -> Vec<Value> {
    let items = list(&document["output"]).iter().enumerate().flat_map(|(index, item)| {
        ["added", "done"].map(|step| {
            json!({ "type": format!("response.output_item.{step}"), "output_index": index, "item": item })
        })
    });
    let start = json!({ "type": "response.created", "response": { "id": document["id"] } });
    let end =
        json!({ "type": format!("response.{}", document["status"].as_str().unwrap()), "response": document });
    [start].into_iter().chain(items).chain([end]).collect()
}
