//! Repairs the tool calls of servers that leak their chat template, where only one reading is possible.

use rig_core::completion::message::{ToolFunction, ToolName};
use serde_json::{Deserializer, Map, Value};

pub(super) fn repair(function: &mut ToolFunction) {
    let written = function.name.as_str();
    let name = written.split("<|").next().unwrap_or(written).trim().trim_start_matches("functions.");
    if let Ok(name) = ToolName::new(name) {
        function.name = name;
    }
    if let Some(arguments) = function.invalid_arguments.as_deref().and_then(only_object) {
        function.arguments = arguments;
        function.invalid_arguments = None;
    }
}

/// The one whole object in `text`, perhaps encoded as a string. What surrounds it, such as a code fence or an end
/// token, must not look like more JSON, which could be a second object or a part of a broken one.
fn only_object(text: &str) -> Option<Map<String, Value>> {
    let (before, json) = text.split_at_checked(text.find(['{', '"'])?)?;
    let mut values = Deserializer::from_str(json).into_iter::<Value>();
    let value = values.next()?.ok()?;
    let after = json.get(values.byte_offset()..)?;
    if before.contains(['[', ']', '}', ':', ',']) || after.contains(['{', '[', ']', '"', ':', ',']) {
        return None;
    }
    match value {
        Value::Object(arguments) => Some(arguments),
        Value::String(inner) => only_object(&inner),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn repaired(name: &str, arguments: &str) -> ToolFunction {
        let mut function = ToolFunction::parse(ToolName::new(name).unwrap(), arguments);
        repair(&mut function);
        function
    }

    #[test]
    fn one_whole_object_is_accepted() {
        for text in [
            r#"{"a": "}"}<|end|>"#,
            r#"<|message|>{"a": "}"}</tool_call>"#,
            "```json\n{\"a\": \"}\"}\n```",
            r#""{\"a\": \"}\"}""#,
            r#""{\"a\": \"}\"}"<|call|>"#,
            r#"{"a": "}"}}"#,
        ] {
            let function = repaired("search", text);
            assert_eq!((function.arguments_value(), function.invalid_arguments), (json!({ "a": "}" }), None));
        }
    }

    #[test]
    fn two_objects_or_a_part_of_one_are_not() {
        for text in [
            r#"{"findings": []}{"findings": [1]}"#,
            r#"{"findings": []}<|end|>{"findings": ["#,
            r#"{"findings": [{"title": "a"}"#,
            r#"{"findings": []}, "reviewed": ["M1"]}"#,
            r#"[{"findings": []}]"#,
            r#"findings: {"title": "a"}"#,
            "none",
        ] {
            assert_eq!(repaired("search", text).invalid_arguments.as_deref(), Some(text));
        }
    }

    #[test]
    fn template_tokens_are_no_part_of_a_name() {
        assert_eq!(repaired("functions.search<|channel|>commentary", "{}").name.as_str(), "search");
    }
}
