//! The effective settings of a repository, and where each came from.

use serde_json::{Value, json};

use super::repository::GateTable;
use super::{Policy, RepoSettings, Settings};

pub struct EffectiveSetting {
    pub key: String,
    /// Null for a setting that is not set anywhere.
    pub value: Value,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Origin {
    #[strum(to_string = ".github/tribunal.toml")]
    Repository,
    #[strum(to_string = "shared settings")]
    Shared,
    #[strum(to_string = "operator's default")]
    Operator,
    /// A higher value was asked for.
    #[strum(to_string = "operator's limit")]
    Limit,
    #[strum(to_string = "required by the operator")]
    Required,
    #[strum(to_string = "turned off by the operator")]
    TurnedOff,
    #[strum(to_string = "built in")]
    BuiltIn,
}

pub fn effective_settings(settings: &Settings, repository: &RepoSettings) -> Vec<EffectiveSetting> {
    let policy = Policy::resolve(settings, repository);
    let mut built_in = json!(RepoSettings::built_in());
    // This default depends on other settings.
    built_in["budget"]["pull_daily_usd"] = json!(policy.ceilings.pull_day.usd());
    let (gate, required) =
        (json!(GateTable::of(policy.gate, policy.override_by())), json!(settings.required));
    let limits = json!(settings.limits);
    let written = [
        (json!(repository), Origin::Repository),
        (json!(settings.shared_layer()), Origin::Shared),
        (json!(settings.defaults), Origin::Operator),
    ];

    let mut all = Vec::new();
    for table in ["review", "gate", "budget", "fix"] {
        for (key, fallback) in built_in[table].as_object().into_iter().flatten() {
            let mut values = written.iter().map(|(layer, origin)| (&layer[table][key], *origin));
            let set = values.find(|(value, _)| !value.is_null());
            let limit = match (table, key.as_str()) {
                ("budget", key) => &limits[key],
                ("fix", "timeout_seconds") => &limits["deadline_seconds"],
                _ => &Value::Null,
            };
            let (value, origin) = match set.unwrap_or((fallback, Origin::BuiltIn)) {
                (value, _) if limit.is_number() && value.as_f64() > limit.as_f64() => (limit, Origin::Limit),
                (value, _) if table == "gate" && !required[key].is_null() && gate[key] != *value => {
                    (&gate[key], Origin::Required)
                }
                (Value::Bool(true), _)
                    if (table, key.as_str()) == ("fix", "enabled") && !settings.fix.enabled =>
                {
                    (&Value::Bool(false), Origin::TurnedOff)
                }
                chosen => chosen,
            };
            all.push(EffectiveSetting { key: format!("{table}.{key}"), value: value.clone(), origin });
        }
    }
    for (key, value) in required.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        all.push(EffectiveSetting {
            key: format!("required.{key}"),
            value: value.clone(),
            origin: Origin::Required,
        });
    }
    // These lists add up, and their long texts are left out.
    for (list, field) in [("agents", "name"), ("paths", "pattern")] {
        for (layer, origin) in &written {
            let names: Vec<_> =
                layer[list].as_array().into_iter().flatten().map(|entry| &entry[field]).collect();
            if !names.is_empty() {
                all.push(EffectiveSetting { key: list.to_owned(), value: json!(names), origin: *origin });
            }
        }
    }
    all
}
