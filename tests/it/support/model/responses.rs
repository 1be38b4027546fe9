//! OpenAI's responses API.

use serde_json::{Value, json};

use super::request::Part;
use super::wire::{list, texts};
use super::{Answer, Request};

pub fn parts(body: &Value) -> Vec<Part<'_>> {
    let mut parts: Vec<_> = texts(&body["instructions"]).map(Part::System).collect();
    for item in list(&body["input"]) {
        match item["role"].as_str().or(item["type"].as_str()) {
            Some("system" | "developer") => parts.extend(texts(&item["content"]).map(Part::System)),
            Some("user") => parts.extend(texts(&item["content"]).map(Part::User)),
            Some("function_call_output") => parts.push(Part::ToolResult(texts(&item["output"]).collect())),
            _ => parts.push(Part::Assistant),
        }
    }
    parts
}

pub fn document(request: &Request, answer: &Answer) -> Value {
    let turn = request.turn;
    let content = match answer {
        Answer::Refusal => Some(json!({ "type": "refusal", "refusal": "I can't help with that." })),
        _ => answer.text().map(|text| json!({ "type": "output_text", "text": text, "annotations": [] })),
    };
    let message = content.map(|content| {
        let id = format!("msg_{turn}");
        json!({ "type": "message", "id": id, "role": "assistant", "status": "completed", "content": [content] })
    });
    let calls = answer.calls().iter().enumerate().map(|(index, call)| {
        json!({
            "type": "function_call", "id": format!("fc_{turn}_{index}"), "call_id": format!("call_{turn}_{index}"),
            "name": call.name, "arguments": call.arguments.to_string(), "status": "completed",
        })
    });
    let cut_off = matches!(answer, Answer::CutOff(_));
    let (input, output) = (request.usage.prompt(), request.usage.output);
    let cached =
        json!({ "cached_tokens": request.usage.cache_read, "cache_write_tokens": request.usage.cache_write });
    json!({
        "id": format!("resp_{turn}"), "object": "response", "created_at": 1, "model": request.model,
        "status": if cut_off { "incomplete" } else { "completed" }, "error": null,
        "incomplete_details": cut_off.then(|| json!({ "reason": "max_output_tokens" })),
        "output": message.into_iter().chain(calls).collect::<Value>(),
        "usage": {
            "input_tokens": input, "input_tokens_details": cached,
            "output_tokens": output, "output_tokens_details": { "reasoning_tokens": 0 },
            "total_tokens": input + output,
        },
    })
}
