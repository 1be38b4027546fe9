//! The operator's changes to each request: `headers`, `remove_from_body` and `extra_body`.

use http::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::config::{self, ModelSettings};

const MAX_HEADERS: usize = 50;
const MAX_VALUE_BYTES: usize = 16 * 1024;
/// The HTTP client sets these.
const RESERVED: [&str; 4] = ["host", "content-length", "transfer-encoding", "connection"];
/// A list, to which the operator's entries are added. The request's body may depend on those that it has.
const BETAS: &str = "anthropic-beta";

pub struct Extras {
    pub headers: HeaderMap,
    removed_keys: Vec<String>,
    body: Value,
}

impl Extras {
    /// The error starts with the name of the setting that is wrong, and never holds a header's value.
    pub fn new(settings: &ModelSettings) -> Result<Self, String> {
        if settings.headers.len() > MAX_HEADERS {
            return Err(format!("headers has more than {MAX_HEADERS} entries"));
        }
        let mut headers = HeaderMap::new();
        for (name, value) in &settings.headers {
            let name = HeaderName::try_from(name.as_str()).map_err(
                |_| "headers has a name that HTTP does not allow: use letters, digits and hyphens",
            )?;
            if RESERVED.contains(&name.as_str()) {
                return Err(format!("headers sets {name}, which the HTTP client sets itself: leave it out"));
            }
            let text = value.expose_secret().trim();
            let is_plain = text.is_ascii() && text.len() <= MAX_VALUE_BYTES;
            let mut value = match HeaderValue::try_from(text) {
                Ok(value) if is_plain => value,
                _ => {
                    return Err(format!(
                        "headers.{name} must be one line of ASCII, of at most {MAX_VALUE_BYTES} bytes"
                    ));
                }
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let body = Value::Object(settings.extra_body.clone());
        Ok(Self { headers, removed_keys: settings.remove_from_body.clone(), body })
    }

    pub fn apply(&self, headers: &mut HeaderMap, body: &mut Value) {
        for (name, value) in &self.headers {
            let joined = match headers.get(name) {
                Some(own) if name == BETAS => {
                    HeaderValue::from_bytes(&[own.as_bytes(), b",", value.as_bytes()].concat()).ok()
                }
                _ => None,
            };
            headers.insert(name, joined.unwrap_or_else(|| value.clone()));
        }
        for path in &self.removed_keys {
            remove(body, path);
        }
        config::merge(body, self.body.clone());
    }
}

/// Removes the key at a dotted path. Where the path passes through a list, the key is removed from each entry.
pub fn remove(value: &mut Value, path: &str) {
    match (value, path.split_once('.')) {
        (Value::Array(entries), _) => entries.iter_mut().for_each(|entry| remove(entry, path)),
        (Value::Object(table), None) => table.retain(|key, _| key != path),
        (Value::Object(table), Some((key, rest))) => {
            if let Some(inner) = table.get_mut(key) {
                remove(inner, rest);
            }
        }
        _ => {}
    }
}
