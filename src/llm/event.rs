//! What one event of a reply says about the call's progress, in any of the four formats. A reply that is not streamed
//! is a single event. The answer itself is decoded by rig.

use serde_json::Value;

/// rig allocates a list as long as the largest block index.
const MAX_BLOCK_INDEX: u64 = 10_000;

const PAYLOADS: &[&str] =
    &["/delta", "/choices/0/delta", "/choices/0/message", "/candidates/0/content", "/content", "/output"];
const TEXT_FIELDS: &[&str] = &[
    "text",
    "thinking",
    "partial_json",
    "content",
    "reasoning",
    "reasoning_content",
    "refusal",
    "arguments",
    "parts",
    "tool_calls",
    "function",
    "functionCall",
];

pub(super) struct Event(pub Value);

impl Event {
    fn kind(&self) -> &str {
        self.0["type"].as_str().unwrap_or_default()
    }

    /// Whether it can come before the model has read the prompt.
    pub fn is_keep_alive(&self) -> bool {
        let is_status = matches!(
            self.kind(),
            "ping" | "keepalive" | "response.created" | "response.queued" | "response.in_progress"
        );
        let has_no_choice = self.0["choices"].as_array().is_some_and(Vec::is_empty) && self.usage().is_none();
        is_status || has_no_choice || self.0.as_object().is_none_or(|fields| fields.is_empty())
    }

    /// Whether rig reads nothing after it.
    pub fn is_last(&self) -> bool {
        match self.kind() {
            "message_delta" => self.0["delta"]["stop_reason"].is_string(),
            kind => matches!(kind, "response.completed" | "response.incomplete"),
        }
    }

    /// The object that describes an error, if the event is one.
    pub fn error(&self) -> Option<&Value> {
        let event = &self.0;
        let is_error = |error: &&Value| error.is_object() || error.as_str().is_some_and(|it| !it.is_empty());
        let nested = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        let is_flat = self.kind() == "error" || event["object"] == "error";
        nested.into_iter().find(is_error).or(is_flat.then_some(event))
    }

    /// Why Gemini blocked the prompt, if it did.
    pub fn block_reason(&self) -> Option<String> {
        let feedback = &self.0["promptFeedback"];
        let reason = feedback["blockReason"].as_str().filter(|reason| !reason.ends_with("UNSPECIFIED"))?;
        Some(match feedback["blockReasonMessage"].as_str() {
            Some(message) => format!("{reason}: {message}"),
            None => reason.to_owned(),
        })
    }

    pub fn has_oversized_index(&self) -> bool {
        let index = &self.0["index"];
        let index = index.as_u64().or_else(|| index.as_str()?.trim().parse().ok());
        index.is_some_and(|index| index > MAX_BLOCK_INDEX)
    }

    pub fn usage(&self) -> Option<&Value> {
        super::counts::usage_of(&self.0)
    }

    /// The size of the text, thinking and arguments that it adds.
    pub fn output_bytes(&self) -> usize {
        PAYLOADS.iter().find_map(|place| self.0.pointer(place)).map_or(0, text_bytes)
    }
}

fn text_bytes(value: &Value) -> usize {
    let field_bytes = |(name, field): (&String, &Value)| match name.as_str() {
        "args" | "input" => field.to_string().len(),
        name if TEXT_FIELDS.contains(&name) => text_bytes(field),
        _ => 0,
    };
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => fields.iter().map(field_bytes).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn output_is_measured_in_every_format_and_signatures_are_not_output() {
        let call = json!({ "id": "c1", "function": { "name": "search", "arguments": "12345" } });
        let part = json!({ "text": "12345", "thoughtSignature": "c2lnbmVk" });
        for event in [
            json!({ "type": "content_block_delta", "delta": { "type": "text_delta", "text": "12345" } }),
            json!({ "type": "message", "content": [{ "thinking": "12345", "signature": "c2lnbmVk" }] }),
            json!({ "type": "response.function_call_arguments.delta", "delta": "12345" }),
            json!({ "choices": [{ "delta": { "role": "assistant", "tool_calls": [call] } }] }),
            json!({ "candidates": [{ "content": { "role": "model", "parts": [part] } }] }),
        ] {
            let event = Event(event);
            assert_eq!((event.output_bytes(), event.is_keep_alive()), (5, false), "{}", event.0);
        }
    }

    #[test]
    fn what_comes_before_the_prompt_is_read_only_keeps_the_connection_alive() {
        for event in [
            json!({ "type": "ping" }),
            json!({ "type": "response.created", "response": {} }),
            json!({ "choices": [], "prompt_filter_results": [] }),
            json!({}),
        ] {
            assert!(Event(event.clone()).is_keep_alive(), "{event}");
        }
    }
}
