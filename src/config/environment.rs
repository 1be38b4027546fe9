//! Settings from the environment: `TRIBUNAL_<TABLE>__<KEY>`, and the providers' standard variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::clouds::{CLOUD_HOME_FOLDERS, CLOUD_PATH_VARIABLES, CLOUD_SECRET_VARIABLES};
use super::problem::Problem;
use super::schema::SchemaNode;

/// Variables by name. An empty one counts as unset, as Compose and CI systems leave them.
pub type Environment = BTreeMap<String, String>;

const PREFIX: &str = "TRIBUNAL_";

struct ProviderDefaults {
    provider: &'static str,
    /// The prefix of its `_API_KEY` and `_BASE_URL` variables.
    prefix: &'static str,
    /// The model to use when only a key is given.
    model: Option<&'static str>,
}

const PROVIDERS: [ProviderDefaults; 5] = [
    ProviderDefaults { provider: "anthropic", prefix: "ANTHROPIC", model: Some("claude-sonnet-5-5") },
    ProviderDefaults { provider: "openai", prefix: "OPENAI", model: Some("gpt-6.1-sol") },
    ProviderDefaults { provider: "gemini", prefix: "GEMINI", model: None },
    ProviderDefaults { provider: "claude-code", prefix: "ANTHROPIC", model: None },
    ProviderDefaults { provider: "codex", prefix: "OPENAI", model: None },
];

/// A cloud, a setting, and the cloud's own variable that fills it in. The first variable that is set counts.
const CLOUD_DEFAULTS: [(&str, &str, &str); 5] = [
    ("bedrock", "api_key", "AWS_BEARER_TOKEN_BEDROCK"),
    ("bedrock", "region", "AWS_REGION"),
    ("bedrock", "region", "AWS_DEFAULT_REGION"),
    ("vertex", "project", "GOOGLE_CLOUD_PROJECT"),
    ("vertex", "region", "GOOGLE_CLOUD_LOCATION"),
];

pub fn of_process() -> Environment {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(_, value)| !value.trim().is_empty())
        .collect()
}

/// The model to use when a provider's key is all that is given.
pub fn default_model(provider: &str) -> Option<&'static str> {
    PROVIDERS.iter().find(|it| it.provider == provider)?.model
}

/// Whether a variable may hold one of Tribunal's secrets, or lead to one.
pub fn is_secret_variable(name: &str) -> bool {
    name.starts_with(PREFIX)
        || PROVIDERS.iter().any(|it| name == format!("{}_API_KEY", it.prefix))
        || CLOUD_SECRET_VARIABLES.contains(&name)
        || CLOUD_PATH_VARIABLES.contains(&name)
}

/// The settings that one variable stands for, given those of the file.
pub fn setting(name: &str, text: &str, file: &Value, root: SchemaNode<'_>) -> Result<Option<Value>, Problem> {
    let Some(path) = name.strip_prefix(PREFIX) else { return Ok(None) };
    let mut keys = Vec::<String>::new();
    let mut node = root;
    let mut written = file;
    for part in path.split("__") {
        let known = node.keys().chain(written.as_object().into_iter().flatten().map(|(key, _)| key.as_str()));
        let key = known.into_iter().find(|key| key.replace('-', "_").eq_ignore_ascii_case(part));
        let key = match key {
            Some(key) => key.to_owned(),
            // A variable's name cannot hold the hyphens that a header's has.
            None if matches!(keys.as_slice(), [_, _, table] if table == "headers") => {
                part.to_ascii_lowercase().replace('_', "-")
            }
            None => part.to_ascii_lowercase(),
        };
        node = match node.field(&key) {
            Some(field) => field,
            // Kubernetes sets TRIBUNAL_PORT and the like for a service of that name.
            None if !path.contains("__") => return Ok(None),
            None => return Err(node.unknown_key(&keys.join("."), &key)),
        };
        written = &written[&key];

        keys.push(key);
    }
    let value = parse(&keys.join("."), text, node)?;
    Ok(Some(keys.into_iter().rev().fold(value, |value, key| json!({ key: value }))))
}

fn parse(key: &str, text: &str, node: SchemaNode<'_>) -> Result<Value, Problem> {
    if node.is_free_form() {
        return Ok(serde_json::from_str(text).unwrap_or_else(|_| json!(text)));
    }
    if SchemaNode(&node.0["additionalProperties"]).is_free_form() {
        let table = serde_json::from_str(text).ok().filter(Value::is_object);
        return table.ok_or_else(|| Problem::new(format!("`{key}` must be a JSON object")));
    }
    let value = match node.kind() {
        "integer" | "number" => serde_json::from_str(text).unwrap_or_default(),
        "array" if text.trim_start().starts_with('[') => {
            let list = toml::from_str::<Value>(&format!("list = {text}"));
            list.map(|mut table| table["list"].take()).unwrap_or_default()
        }
        "array" => text.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect(),
        _ => json!(text),
    };
    node.check(key, value)
}

/// With no `[models]`, each provider whose key is set gives one. A model with no key takes its provider's.
pub fn complete_models(settings: &mut Value, environment: &Environment) {
    let variable =
        |prefix: &str, name: &str| environment.get(&format!("{prefix}_{name}")).map(|it| it.trim());
    if settings["models"].as_object().is_none_or(|models| models.is_empty()) {
        let offered = PROVIDERS.iter().filter_map(|&ProviderDefaults { provider, prefix, model }| {
            variable(prefix, "API_KEY")?;
            Some(json!({ "provider": provider, "model": model?, "base_url": variable(prefix, "BASE_URL") }))
        });
        settings["models"] = ["default", "second"].into_iter().zip(offered).collect();
    }
    for model in settings["models"].as_object_mut().into_iter().flat_map(|models| models.values_mut()) {
        let is_on = |cloud: &str| model["provider"] == cloud || model["cloud"] == cloud;
        if let Some(cloud) = ["bedrock", "vertex", "azure"].into_iter().find(|cloud| is_on(cloud)) {
            for (owner, key, name) in CLOUD_DEFAULTS {
                if owner == cloud && model[key].is_null() {
                    model[key] = json!(environment.get(name).map(|value| value.trim()));
                }
            }
            // A vendor's key must not go to a cloud.
            continue;
        }
        if model["api_key"].is_null()
            && let Some(defaults) = PROVIDERS.iter().find(|it| model["provider"] == it.provider)
        {
            model["api_key"] = json!(variable(defaults.prefix, "API_KEY"));
        }
    }
}

/// The files and folders from which the clouds' libraries may read credentials. They need not exist.
pub fn cloud_credential_paths(environment: &Environment) -> Vec<PathBuf> {
    let named = CLOUD_PATH_VARIABLES.iter().filter_map(|name| environment.get(*name));
    let mut paths: Vec<_> = named.map(PathBuf::from).collect();
    if let Some(home) = environment.get("HOME") {
        paths.extend(CLOUD_HOME_FOLDERS.map(|folder| Path::new(home).join(folder)));
    }
    paths
}
