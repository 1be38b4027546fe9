//! The JSON Schema of a settings type, used to check values. Editors get the same schema, so the two agree.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::problem::{Problem, nearest};
use crate::domain::text::shorten;

/// The schema of `T`, in which each secret also has a `_file` form.
pub fn schema_of<T: JsonSchema>() -> Value {
    let generator =
        SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    add_file_forms(&mut schema);
    schema
}

fn add_file_forms(schema: &mut Value) {
    if let Some(properties) = schema.get_mut("properties").and_then(Value::as_object_mut) {
        properties.values_mut().for_each(add_file_forms);
        let secrets = properties.iter().filter(|(_, node)| SchemaNode(node).is_secret());
        for key in secrets.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            let form = json!({ "type": "string", "description": format!("A file that holds `{key}`.") });
            properties.insert(format!("{key}_file"), form);
        }
    }
    for key in ["additionalProperties", "items"] {
        if let Some(values) = schema.get_mut(key) {
            add_file_forms(values);
        }
    }
}

/// One node of a schema.
#[derive(Clone, Copy)]
pub struct SchemaNode<'a>(pub &'a Value);

impl<'a> SchemaNode<'a> {
    /// The JSON type, leaving aside that it may be optional.
    pub fn kind(self) -> &'a str {
        let kind = &self.0["type"];
        kind.as_str().or_else(|| strings(kind).find(|kind| *kind != "null")).unwrap_or_default()
    }

    pub fn is_secret(self) -> bool {
        self.0["writeOnly"] == true
    }

    /// Whether any value is allowed here, as inside `extra_body`.
    pub fn is_free_form(self) -> bool {
        *self.0 == true
    }

    pub fn items(self) -> Self {
        Self(&self.0["items"])
    }

    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        self.0["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str())
    }

    pub fn required(self) -> impl Iterator<Item = &'a str> {
        strings(&self.0["required"])
    }

    /// Keys of which a table needs at least one, if it has such a rule.
    pub fn alternatives(self) -> impl Iterator<Item = &'a str> {
        self.0["anyOf"].as_array().into_iter().flatten().flat_map(|choice| Self(choice).required())
    }

    pub fn field(self, key: &str) -> Option<Self> {
        if self.is_free_form() {
            return Some(self);
        }
        let any_key = self.0.get("additionalProperties").filter(|node| **node != false);
        self.0["properties"].get(key).or(any_key).map(Self)
    }

    /// Suggests a valid key: the same one in a nested table, or else the most similar one here.
    pub fn unknown_key(self, table: &str, key: &str) -> Problem {
        let misplaced =
            self.keys().find(|inner| self.field(inner).is_some_and(|it| it.keys().any(|k| k == key)));
        let suggestion =
            misplaced.map(|inner| join(inner, key)).or_else(|| nearest(key, self.keys()).map(Into::into));
        let hint =
            suggestion.map(|suggestion| format!("; the nearest valid key is `{}`", join(table, &suggestion)));
        Problem::new(format!("unknown key `{}`{}", join(table, &shorten(key, 80)), hint.unwrap_or_default()))
    }

    /// Checks a value that is not a table, and normalizes the case of an enum value.
    pub fn check(self, key: &str, value: Value) -> Result<Value, Problem> {
        let must = |what: String| Err(Problem::new(format!("`{key}` must be {what}")));
        let size = match (self.kind(), &value) {
            ("string", Value::String(text)) if self.0["enum"].is_array() => {
                let choices: Vec<_> = strings(&self.0["enum"]).collect();
                return match choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim())) {
                    Some(choice) => Ok(json!(choice)),
                    None => must(format!("one of {}, not {:?}", choices.join(", "), shorten(text, 80))),
                };
            }
            ("boolean", Value::String(text)) => match text.trim().to_ascii_lowercase().parse::<bool>() {
                Ok(flag) => return Ok(json!(flag)),
                Err(_) => return must(self.expected().to_owned()),
            },
            ("boolean", Value::Bool(_)) => return Ok(value),
            ("string", Value::String(text)) => {
                (text.chars().count() as f64, "minLength", "maxLength", " characters long")
            }
            ("array", Value::Array(list)) => (list.len() as f64, "minItems", "maxItems", " entries long"),
            ("integer" | "number", Value::Number(number)) if self.kind() == "number" || number.is_i64() => {
                (number.as_f64().unwrap_or_default(), "minimum", "maximum", "")
            }
            _ => return must(self.expected().to_owned()),
        };
        let (size, least, most, unit) = size;
        match (self.0[least].as_f64(), self.0[most].as_f64()) {
            (Some(1.0), _) if size < 1.0 && !unit.is_empty() => {
                Err(Problem::new(format!("`{key}` must not be empty")))
            }
            (Some(least), _) if size < least => must(format!("at least {least}{unit}")),
            (_, Some(most)) if size > most => must(format!("at most {most}{unit}")),
            _ => Ok(value),
        }
    }

    fn expected(self) -> &'static str {
        match self.kind() {
            "boolean" => "true or false",
            "integer" => "a whole number, without quotes",
            "number" => "a number, without quotes",
            "array" if self.items().kind() == "object" => "a list of tables, each headed [[like this]]",
            "array" => "a list, such as [\"a\", \"b\"]",
            "object" => "a table",
            _ => "text in quotes",
        }
    }
}

pub fn join(table: &str, key: &str) -> String {
    if table.is_empty() { key.to_owned() } else { format!("{table}.{key}") }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
