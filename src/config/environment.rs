//! Settings from the environment: `TRIBUNAL_<TABLE>__<KEY>`, and the providers' customary variables.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::clouds::{CLOUD_PATH_VARIABLES, CLOUD_SECRET_VARIABLES};
use super::problem::Problem;
use super::shape::{Shape, join};

/// Variables by name. An empty one counts as unset, as Compose and CI systems leave them.
pub type Environment = BTreeMap<String, String>;

const PREFIX: &str = "TRIBUNAL_";

/// Provider, the prefix of its variables, and the model to use when a key is all that is given.
const CUSTOMARY: [(&str, &str, Option<&str>); 5] = [
    ("anthropic", "ANTHROPIC", Some("claude-sonnet-5-5")),
    ("openai", "OPENAI", Some("gpt-6.1-sol")),
    ("gemini", "GEMINI", None),
    ("claude-code", "ANTHROPIC", None),
    ("codex", "OPENAI", None),
];

/// For each cloud, the settings that its own variables fill in. The first variable that is set counts.
const CLOUD_DEFAULTS: [(&str, &[(&str, &str)]); 3] = [
    (
        "bedrock",
        &[
            ("api_key", "AWS_BEARER_TOKEN_BEDROCK"),
            ("region", "AWS_REGION"),
            ("region", "AWS_DEFAULT_REGION"),
        ],
    ),
    ("vertex", &[("project", "GOOGLE_CLOUD_PROJECT"), ("region", "GOOGLE_CLOUD_LOCATION")]),
    ("azure", &[]),
];

pub fn of_process() -> Environment {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(_, value)| !value.trim().is_empty())
        .collect()
}

/// The model to use when a provider's key is all that is given.
pub fn usual_model(provider: &str) -> Option<&'static str> {
    CUSTOMARY.iter().find(|(name, ..)| *name == provider)?.2
}

/// Whether a variable may hold one of Tribunal's secrets, or lead to one.
pub fn is_ours(name: &str) -> bool {
    name.starts_with(PREFIX)
        || CUSTOMARY.iter().any(|(_, prefix, _)| name == format!("{prefix}_API_KEY"))
        || CLOUD_SECRET_VARIABLES.contains(&name)
        || CLOUD_PATH_VARIABLES.contains(&name)
}

/// The settings that one variable stands for, given those of the file.
pub fn setting(name: &str, text: &str, file: &Value, root: Shape<'_>) -> Result<Option<Value>, Problem> {
    let Some(path) = name.strip_prefix(PREFIX) else { return Ok(None) };
    let (mut keys, mut dotted, mut shape, mut written) = (Vec::<String>::new(), String::new(), root, file);
    for part in path.split("__") {
        let known =
            shape.keys().chain(written.as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
        let key = known.into_iter().find(|key| key.replace('-', "_").eq_ignore_ascii_case(part));
        let key = match key {
            Some(key) => key.to_owned(),
            // A variable's name cannot hold the hyphens that a header's has.
            None if matches!(keys.as_slice(), [_, _, table] if table == "headers") => {
                part.to_ascii_lowercase().replace('_', "-")
            }
            None => part.to_ascii_lowercase(),
        };
        shape = match shape.field(&key) {
            Some(field) => field,
            // Kubernetes sets TRIBUNAL_PORT and the like for a service of that name.
            None if !path.contains("__") => return Ok(None),
            None => return Err(shape.unknown_key(&dotted, &key)),
        };
        written = &written[&key];
        dotted = join(&dotted, &key);
        keys.push(key);
    }
    let value = parse(&dotted, text, shape)?;
    Ok(Some(keys.into_iter().rev().fold(value, |value, key| json!({ key: value }))))
}

fn parse(key: &str, text: &str, shape: Shape<'_>) -> Result<Value, Problem> {
    if shape.is_free_form() {
        return Ok(serde_json::from_str(text).unwrap_or_else(|_| json!(text)));
    }
    if Shape(&shape.0["additionalProperties"]).is_free_form() {
        let table = serde_json::from_str(text).ok().filter(Value::is_object);
        return table.ok_or_else(|| Problem::new(format!("`{key}` must be a JSON object")));
    }
    let value = match shape.kind() {
        "integer" | "number" => serde_json::from_str(text).unwrap_or_default(),
        "array" if text.trim_start().starts_with('[') => {
            let list = toml::from_str::<Value>(&format!("list = {text}"));
            list.map(|mut table| table["list"].take()).unwrap_or_default()
        }
        "array" => text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect(),
        _ => json!(text),
    };
    shape.check(key, value)
}

/// With no `[models]`, each provider whose key is set gives one. A model with no key takes its provider's.
pub fn complete_models(settings: &mut Value, environment: &Environment) {
    let variable =
        |prefix: &str, name: &str| environment.get(&format!("{prefix}_{name}")).map(|it| it.trim());
    if settings["models"].as_object().is_none_or(|models| models.is_empty()) {
        let offered = CUSTOMARY.iter().filter_map(|&(provider, prefix, model)| {
            variable(prefix, "API_KEY")?;
            Some(json!({ "provider": provider, "model": model?, "base_url": variable(prefix, "BASE_URL") }))
        });
        settings["models"] = ["default", "second"].into_iter().zip(offered).collect();
    }
    for model in settings["models"].as_object_mut().into_iter().flat_map(|models| models.values_mut()) {
        let is_on = |cloud: &str| model["provider"] == cloud || model["cloud"] == cloud;
        if let Some((_, variables)) = CLOUD_DEFAULTS.iter().find(|(cloud, _)| is_on(cloud)) {
            for (key, name) in *variables {
                if model[key].is_null() {
                    model[key] = json!(environment.get(*name).map(|value| value.trim()));
                }
            }
            // A maker's key must not go to a cloud.
            continue;
        }
        let customary = CUSTOMARY.iter().find(|(provider, ..)| model["provider"] == *provider);
        if let Some((_, prefix, _)) = customary.filter(|_| model["api_key"].is_null()) {
            model["api_key"] = json!(variable(prefix, "API_KEY"));
        }
    }
}
