//! Gemini's `generateContent` API.

use serde_json::{Value, json};

use super::request::Part;
use super::wire::{list, texts};
use super::{Answer, Request};

pub fn parts(body: &Value) -> Vec<Part<'_>> {
    let mut parts: Vec<_> = texts(&body["systemInstruction"]["parts"]).map(Part::System).collect();
    for content in list(&body["contents"]) {
        if content["role"] == "model" {
            parts.push(Part::Assistant);
            continue;
        }
        let results = list(&content["parts"])
            .iter()
            .filter_map(|part| part["functionResponse"]["response"].as_object());
        let results = results.map(|result| Part::ToolResult(result.values().flat_map(texts).collect()));
        parts.extend(results.chain(texts(&content["parts"]).map(Part::User)));
    }
    parts
}

pub fn document(request: &Request, answer: &Answer) -> Value {
    let text = answer.text().map(|text| json!({ "text": text }));
    let calls = answer
        .calls()
        .iter()
        .map(|call| json!({ "functionCall": { "name": call.name, "args": call.arguments } }));
    let content = json!({ "role": "model", "parts": text.into_iter().chain(calls).collect::<Value>() });
    let candidate = match answer {
        Answer::Refusal => json!({ "index": 0, "finishReason": "SAFETY" }),
        Answer::CutOff(_) => json!({ "index": 0, "finishReason": "MAX_TOKENS", "content": content }),
        _ => json!({ "index": 0, "finishReason": "STOP", "content": content }),
    };
    let (input, output) = (request.usage.prompt(), request.usage.output);
    json!({
        "responseId": format!("response-{}", request.turn), "modelVersion": request.model, "candidates": [candidate],
        "usageMetadata": { "promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": input + output },
    })
}
