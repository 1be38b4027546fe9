//! Reads a TOML file into checked values, remembering the line of each key.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use toml::de::{DeTable, DeValue};

use super::problem::Problem;
use super::schema::{SchemaNode, join};

pub const MAX_BYTES: usize = 256 * 1024;

pub struct Document {
    pub values: Value,
    lines: HashMap<String, usize>,
}

impl Document {
    pub fn parse(bytes: &[u8], node: SchemaNode<'_>) -> Result<Self, Problem> {
        let text = decode(bytes)?;
        let mut reader = Reader { text: text.as_bytes(), root: node, lines: HashMap::new() };
        // The library's own rendering of an error shows the line's text, which may be a secret.
        let table = DeTable::parse(&text).map_err(|error| {
            let line = error.span().map(|span| line_at(text.as_bytes(), span.start));
            Problem::new(format!("not valid TOML: {}", error.message().trim())).at(line)
        })?;
        let values = reader.table("", table.get_ref(), node)?;
        Ok(Self { values, lines: reader.lines })
    }

    pub fn line(&self, key: &str) -> Option<usize> {
        self.lines.get(key).copied()
    }
}

pub fn deserialize_values<T: DeserializeOwned>(values: &Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(values)
        .map_err(|error| Problem::new(format!("`{}`: {}", error.path(), error.inner())))
}

/// Takes UTF-8, and the UTF-16 that PowerShell writes.
pub fn decode(bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::new(format!("the file is larger than {} KiB", MAX_BYTES / 1024)));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| Problem::new("the file is not valid UTF-16; save it as UTF-8"))
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => str::from_utf8(rest).map(str::to_owned).map_err(|error| {
            let line = line_at(rest, error.valid_up_to());
            Problem::new("the text is not UTF-8; save the file as UTF-8").at(Some(line))
        }),
    }
    .map(|text| text.replace("\r\n", "\n"))
}

fn line_at(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1
}

struct Reader<'a> {
    text: &'a [u8],
    root: SchemaNode<'a>,
    lines: HashMap<String, usize>,
}

impl Reader<'_> {
    /// A top-level key that is added at the end of a file lands in the last table.
    fn unknown_key(&self, node: SchemaNode<'_>, table: &str, key: &str) -> Problem {
        if self.root.field(key).is_some_and(|field| !["object", "array"].contains(&field.kind())) {
            let path = join(table, key);
            return Problem::new(format!(
                "unknown key `{path}`; move `{key}` above the file's first [table]"
            ));
        }
        node.unknown_key(table, key)
    }

    fn table(&mut self, name: &str, table: &DeTable<'_>, node: SchemaNode<'_>) -> Result<Value, Problem> {
        let mut values = Map::new();
        for (key, value) in table {
            let line = line_at(self.text, key.span().start);
            let key: &str = key.get_ref();
            let field = node.field(key).ok_or_else(|| self.unknown_key(node, name, key).at(Some(line)))?;
            let path = join(name, key);
            let value =
                self.value(&path, value.get_ref(), field).map_err(|problem| problem.at(Some(line)))?;
            self.lines.insert(path, line);
            values.insert(key.to_owned(), value);
        }
        Ok(Value::Object(values))
    }

    fn value(&mut self, key: &str, value: &DeValue<'_>, node: SchemaNode<'_>) -> Result<Value, Problem> {
        if node.is_free_form() {
            return free_form(key, value);
        }
        let value = match value {
            DeValue::Table(table) if node.kind() == "object" => return self.table(key, table, node),
            DeValue::Array(list) if node.kind() == "array" => {
                let entries = list.iter().map(|entry| {
                    let line = line_at(self.text, entry.span().start);
                    self.entry(key, entry.get_ref(), node.items()).map_err(|problem| problem.at(Some(line)))
                });
                Value::Array(entries.collect::<Result<_, _>>()?)
            }
            other => scalar(other),
        };
        node.check(key, value)
    }

    /// A table may be completed from the environment, but an entry of a list has to be whole.
    fn entry(&mut self, key: &str, entry: &DeValue<'_>, node: SchemaNode<'_>) -> Result<Value, Problem> {
        let value = self.value(key, entry, node)?;
        if let Some(field) = node.required().find(|field| value.get(field).is_none()) {
            return Err(Problem::new(format!("this entry of `{key}` needs `{field}`")));
        }
        let alternatives: Vec<_> = node.alternatives().collect();
        if !alternatives.is_empty() && alternatives.iter().all(|field| value.get(field).is_none()) {
            let fields = alternatives.join("` or `");
            return Err(Problem::new(format!("this entry of `{key}` needs `{fields}`")));
        }
        Ok(value)
    }
}

/// Null for anything that JSON has no scalar for.
fn scalar(value: &DeValue<'_>) -> Value {
    match value {
        DeValue::String(text) => json!(text),
        DeValue::Boolean(flag) => json!(flag),
        DeValue::Integer(number) => json!(i64::from_str_radix(number.as_str(), number.radix()).ok()),
        DeValue::Float(number) => json!(number.as_str().parse::<f64>().ok()),
        DeValue::Table(_) | DeValue::Array(_) | DeValue::Datetime(_) => Value::Null,
    }
}

/// A value that the schema says nothing about. The TOML parser bounds its depth.
fn free_form(key: &str, value: &DeValue<'_>) -> Result<Value, Problem> {
    match value {
        DeValue::Table(table) => {
            let mut values = Map::new();
            for (name, value) in table {
                let name: &str = name.get_ref();
                values.insert(name.to_owned(), free_form(&join(key, name), value.get_ref())?);
            }
            Ok(Value::Object(values))
        }
        DeValue::Array(list) => list.iter().map(|entry| free_form(key, entry.get_ref())).collect(),
        other => match scalar(other) {
            Value::Null => {
                Err(Problem::new(format!("`{key}` has no form in JSON; write it as text in quotes")))
            }
            value => Ok(value),
        },
    }
}
