//! OpenAI's chat completions API, which most other servers also speak.

use serde_json::{Value, json};

use super::request::Part;
use super::wire::{list, texts};
use super::{Answer, Request};

pub fn parts(body: &Value) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    for message in list(&body["messages"]) {
        let content = texts(&message["content"]);
        match message["role"].as_str() {
            Some("system" | "developer") => parts.extend(content.map(Part::System)),
            Some("user") => parts.extend(content.map(Part::User)),
            Some("tool") => parts.push(Part::ToolResult(content.collect())),
            _ => parts.push(Part::Assistant),
        }
    }
    parts
}

pub fn document(request: &Request, answer: &Answer) -> Value {
    let calls = answer.calls().iter().enumerate().map(|(index, call)| {
        let function = json!({ "name": call.name, "arguments": call.arguments.to_string() });
        json!({ "id": format!("call_{}_{index}", request.turn), "type": "function", "function": function })
    });
    let refusal = matches!(answer, Answer::Refusal).then_some("I can't help with that.");
    let mut message = json!({ "role": "assistant", "content": answer.text(), "refusal": refusal });
    if !answer.calls().is_empty() {
        message["tool_calls"] = calls.collect();
    }
    let finish_reason = match answer {
        Answer::Calls(_) => "tool_calls",
        Answer::CutOff(_) => "length",
        _ => "stop",
    };
    let (input, output) = (request.usage.prompt(), request.usage.output);
    let cached =
        json!({ "cached_tokens": request.usage.cache_read, "cache_write_tokens": request.usage.cache_write });
    json!({
        "id": format!("chatcmpl-{}", request.turn), "object": "chat.completion", "created": 1, "model": request.model,
        "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }],
        "usage": {
            "prompt_tokens": input, "prompt_tokens_details": cached,
            "completion_tokens": output, "total_tokens": input + output,
        },
    })
}
