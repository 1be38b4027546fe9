//! JSON Schemas in the small dialect that every provider takes, and the reading of arguments against them.
//!
//! Providers are not asked to enforce a schema: some ignore the request without saying so. Serde validates the
//! arguments.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::domain::text::{one_line, shorten};

const PROBLEM_BYTES: usize = 400;

pub fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = simplify(settings.into_generator().into_root_schema_for::<T>().as_value());
    // The tool has a description of its own.
    schema.retain(|key, _| key != "description");
    schema.into()
}

/// Keeps only types, properties, items, enumerations and descriptions. What may be null is merely not required.
fn simplify(schema: &Value) -> Map<String, Value> {
    let choices = || list(&schema["anyOf"]).chain(list(&schema["oneOf"])).filter(|one| one["type"] != "null");
    let mut result = choices().next().map(simplify).unwrap_or_default();
    if let Some(kind) =
        list(&schema["type"]).chain([&schema["type"]]).find(|kind| kind.is_string() && *kind != "null")
    {
        result.insert("type".to_owned(), kind.clone());
    }
    if let Some(description) = schema["description"].as_str() {
        result.insert("description".to_owned(), one_line(description).into());
    }
    let values: Vec<_> = std::iter::once(schema).chain(choices()).flat_map(allowed_values).collect();
    if !values.is_empty() && choices().all(|one| allowed_values(one).next().is_some()) {
        let meanings = choices().filter_map(|one| {
            Some(format!("`{}`: {}", one["const"].as_str()?, one["description"].as_str()?))
        });
        let descriptions: Vec<_> =
            schema["description"].as_str().map(str::to_owned).into_iter().chain(meanings).collect();
        if !descriptions.is_empty() {
            result.insert("description".to_owned(), one_line(&descriptions.join(" ")).into());
        }
        result.insert("enum".to_owned(), json!(values));
    }
    if let Some(items) = schema.get("items") {
        result.insert("items".to_owned(), simplify(items).into());
    }
    if let Some(properties) = schema["properties"].as_object() {
        let properties =
            properties.iter().map(|(name, property)| (name.clone(), Value::from(simplify(property))));
        result.insert("properties".to_owned(), properties.collect());
        result.insert("required".to_owned(), list(&schema["required"]).cloned().collect());
        result.insert("additionalProperties".to_owned(), false.into());
    }
    result
}

fn allowed_values(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["enum"]).chain([&schema["const"]]).filter(|value| !value.is_null())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The form that OpenAI enforces: every field is required, and an optional one may be null instead.
pub fn strict(mut schema: Value) -> Value {
    let required = schema["required"].clone();
    if let Some(items) = schema.get_mut("items") {
        *items = strict(items.take());
    }
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        for (name, property) in properties.iter_mut() {
            let inner = strict(property.take());
            let is_required = list(&required).any(|one| one == name);
            *property = if is_required { inner } else { json!({ "anyOf": [inner, { "type": "null" }] }) };
        }
        schema["required"] = properties.keys().cloned().collect();
    }
    schema
}

/// The error names the field that is wrong.
pub fn read<T: DeserializeOwned + JsonSchema>(arguments: Option<Value>) -> Result<T, String> {
    let mut arguments = arguments.ok_or("the arguments are not a whole JSON object")?;
    fix_obvious_mistakes(&mut arguments, &of::<T>());
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        // Serde quotes the offending value in full, before it says what it expected.
        let problem = one_line(&error.inner().to_string());
        let problem = match problem.rsplit_once(", expected ") {
            Some((found, expected)) => format!("{}, expected {expected}", shorten(found, PROBLEM_BYTES / 4)),
            None => problem,
        };
        let place = error.path().iter().next().map(|_| format!("`{}`: ", error.path())).unwrap_or_default();
        shorten(&one_line(&format!("{place}{problem}")), PROBLEM_BYTES)
    })
}

/// Fixes unambiguous mistakes, each of which would otherwise cost a model call: a value
/// sent as its JSON text, a null for what may be left out, and the letter case of an enumeration.
fn fix_obvious_mistakes(value: &mut Value, schema: &Value) {
    if let Value::String(text) = value {
        let same =
            |allowed: &&Value| allowed.as_str().is_some_and(|one| one.eq_ignore_ascii_case(text.trim()));
        let meant = match schema["type"].as_str() {
            Some("string") | None => list(&schema["enum"]).find(same).cloned(),
            Some(_) => serde_json::from_str(text).ok(),
        };
        if let Some(meant) = meant {
            *value = meant;
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fix_obvious_mistakes(item, &schema["items"])),
        Value::Object(fields) => {
            fields.retain(|name, field| !field.is_null() || list(&schema["required"]).any(|one| one == name));
            fields
                .iter_mut()
                .for_each(|(name, field)| fix_obvious_mistakes(field, &schema["properties"][name]));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Document {
        notes: Vec<Note>,
        #[serde(default)]
        tags: Vec<String>,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Note {
        /// From 1.
        #[schemars(range(min = 1))]
        line: u32,
        title: Option<String>,
        tone: Option<Tone>,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Tone {
        /// Blocks.
        Loud,
        Soft,
    }

    #[test]
    fn a_schema_has_no_references_unions_or_bounds() {
        let note = json!({
            "type": "object",
            "properties": {
                "line": { "type": "integer", "description": "From 1." },
                "title": { "type": "string" },
                "tone": { "type": "string", "enum": ["soft", "loud"], "description": "`loud`: Blocks." },
            },
            "required": ["line"],
            "additionalProperties": false,
        });
        let document = json!({
            "type": "object",
            "properties": {
                "notes": { "type": "array", "items": note },
                "tags": { "type": "array", "items": { "type": "string" } },
            },
            "required": ["notes"],
            "additionalProperties": false,
        });
        assert_eq!(of::<Document>(), document);
    }

    #[test]
    fn obvious_mistakes_are_fixed() {
        let sloppy = json!({ "notes": r#"[{"line": "7", "title": "12", "tone": "LOUD"}]"#, "tags": null });
        let note = Note { line: 7, title: Some("12".to_owned()), tone: Some(Tone::Loud) };
        assert_eq!(read(Some(sloppy)), Ok(Document { notes: vec![note], tags: Vec::new() }));
    }

    #[test]
    fn a_problem_names_its_field() {
        let problem = |arguments| read::<Document>(Some(arguments)).unwrap_err();
        assert_eq!(problem(json!({})), "missing field `notes`");
        assert_eq!(problem(json!({ "notes": null })), "`notes`: invalid type: null, expected a sequence");
        assert_eq!(problem(json!({ "notes": [{ "line": 1 }, {}] })), "`notes[1]`: missing field `line`");
        assert!(problem(json!({ "notes": "x".repeat(9000) })).ends_with("…, expected a sequence"));
    }
}
