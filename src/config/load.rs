//! Finds the operator's settings and puts their layers together: the file, then the environment.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use url::Url;

use super::document::{self, Document};
use super::environment::{self, Environment};
use super::problem::Problem;
use super::schema::{SchemaNode, join, schema_of};
use super::{Provider, Settings, api_tokens, data_dir, registration};
use crate::tls::Roots;

const FILE_NAME: &str = "tribunal.toml";

/// Where a command looks for settings when it is not given a file.
#[derive(Clone, Copy, Debug)]
pub enum SettingsLocation {
    /// For `serve` and `worker`. Their default data folder is in the working folder too.
    Service,
    /// For commands that look for the service's data.
    WorkingFolder,
    /// For commands that run in a checkout, which in CI is untrusted.
    UserFolder,
}

#[derive(Debug, thiserror::Error)]
#[error("{origin}: {problem}")]
pub struct Error {
    /// A file's name or a variable's.
    origin: String,
    problem: Problem,
}

impl SettingsLocation {
    /// The file that would be read. It need not exist.
    pub fn file(self) -> Option<PathBuf> {
        match self {
            Self::Service | Self::WorkingFolder => Some(FILE_NAME.into()),
            Self::UserFolder => Some(user_folder("XDG_CONFIG_HOME", ".config")?.join(FILE_NAME)),
        }
    }
}

/// Tribunal's folder in an XDG base folder, which is `in_home` if its `variable` is not set.
pub fn user_folder(variable: &str, in_home: &str) -> Option<PathBuf> {
    let folder = |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = folder(variable).or_else(|| Some(folder("HOME")?.join(in_home)))?;
    Some(base.join("tribunal"))
}

impl Settings {
    pub fn load(named: Option<&Path>, home: SettingsLocation) -> Result<Self, Error> {
        let file = named.map(Path::to_owned).or_else(|| home.file().filter(|file| file.exists()));
        Self::from_layers(file.as_deref(), &environment::of_process(), home)
    }

    pub fn schema() -> Value {
        schema_of::<Self>()
    }

    /// Whether a file has the keys of the operator's settings. No file that it names is read.
    pub fn is_operator_file(bytes: &[u8]) -> bool {
        Document::parse(bytes, SchemaNode(&Self::schema())).is_ok()
    }

    pub(super) fn from_layers(
        file: Option<&Path>,
        environment: &Environment,
        home: SettingsLocation,
    ) -> Result<Self, Error> {
        let schema = Self::schema();
        let node = SchemaNode(&schema);
        let from = |origin: String| move |problem| Error { origin, problem };

        let mut values = json!({});
        let mut sources = Vec::from_iter(file.map(Path::to_owned));
        if let Some(file) = file {
            values = read_file(file, node, &mut sources).map_err(from(file.display().to_string()))?;
        }
        let mut overridden = false;
        for (name, text) in environment {
            let layer = environment::setting(name, text, &values, node).map_err(from(name.clone()))?;
            if let Some(mut layer) = layer {
                read_secrets("", &mut layer, node, Path::new(""), &mut sources)
                    .map_err(from(name.clone()))?;
                merge(&mut values, layer);
                overridden = true;
            }
        }
        environment::complete_models(&mut values, environment);
        // A checkout can hold a data folder too, so commands that run in one ignore the stored registration.
        let (data_dir, other_data_dir) = match values["data_dir"].as_str() {
            Some(named) => (PathBuf::from(named), None),
            None if matches!(home, SettingsLocation::Service) => (data_dir::DEFAULT.into(), None),
            None => data_dir::find(file),
        };
        let stored = registration::file_in(&data_dir);
        if !matches!(home, SettingsLocation::UserFolder) && stored.exists() {
            let mut below =
                read_file(&stored, node, &mut sources).map_err(from(stored.display().to_string()))?;
            if values["models"].as_object().is_some_and(|models| !models.is_empty()) {
                below["models"] = json!({});
            }
            merge(&mut below, values);
            values = below;
        }

        let origin = match file {
            Some(file) if overridden => format!("{} or the environment", file.display()),
            Some(file) => file.display().to_string(),
            None => "the environment".to_owned(),
        };
        let settings: Self = document::deserialize_values(&values).map_err(from(origin.clone()))?;
        let mut settings = settings.validated().map_err(Problem::new).map_err(from(origin))?;
        let cache_dir = match home {
            SettingsLocation::UserFolder => user_folder("XDG_CACHE_HOME", ".cache"),
            SettingsLocation::Service | SettingsLocation::WorkingFolder => Some(data_dir.clone()),
        };
        settings.registries.cache_dir = cache_dir.map(|folder| folder.join("libraries"));
        sources.extend(environment::cloud_credential_paths(environment));
        Ok(Self { sources, data_dir, other_data_dir, ..settings })
    }

    /// The rules that span more than one value.
    fn validated(mut self) -> Result<Self, String> {
        for (key, url) in [("api_url", &mut self.github.api_url), ("web_url", &mut self.github.web_url)] {
            *url = url.trim().trim_end_matches('/').to_owned();
            check_url(&format!("github.{key}"), Url::parse(url).ok().as_ref())?;
        }
        self.github.derive_web_url();
        if let Some(file) = &self.ca_file {
            self.roots = Roots::with_file(file)
                .map_err(|problem| format!("`ca_file`: {} {problem}", shown_path(file)))?;
            self.github.roots = self.roots.clone();
            self.notion.roots = self.roots.clone();
            self.registries.roots = self.roots.clone();
        }
        for (ecosystem, url) in self.registries.named() {
            check_url(&format!("registries.{ecosystem}"), Some(url))?;
        }
        check_url("notion.api_url", Url::parse(&self.notion.api_url).ok().as_ref())?;
        for (name, model) in &self.models {
            if model.base_url.is_some() || model.provider == Provider::OpenaiCompatible {
                check_url(&format!("models.{name}.base_url"), model.base_url.as_ref())?;
            }
            if let Some((key, problem)) = model.problem() {
                return Err(format!("`models.{name}.{key}` {problem}"));
            }
        }
        for (name, model) in &self.models {
            let Some(fallback) = &model.fallback else { continue };
            if fallback == name || !self.models.contains_key(fallback) {
                return Err(format!(
                    "`models.{name}.fallback` names {fallback:?}, but there is no other [models.{fallback}]"
                ));
            }
        }
        if let Some((stage, name)) = self.stages.iter().find(|(_, name)| !self.models.contains_key(*name)) {
            return Err(format!("`stages.{stage}` names {name:?}, but there is no [models.{name}]"));
        }
        if let Some(problem) = self.sandbox.problem().or(self.notion.problem()) {
            return Err(problem.to_owned());
        }
        api_tokens::check(&self.api_tokens, self.api_token.as_ref())?;
        if self.defaults.fix.enabled.is_some() {
            return Err("`defaults.fix.enabled` is each repository's own to set; the operator's switch is `fix.enabled`".to_owned());
        }
        if !self.defaults.cases.is_empty() {
            return Err(
                "`defaults.cases`: a case names commits, so it belongs in their repository".to_owned()
            );
        }
        self.defaults
            .validate(&self.defaults)
            .map_err(|(key, problem)| format!("`defaults.{key}`: {problem}"))?;
        Ok(self)
    }
}

fn check_url(key: &str, url: Option<&Url>) -> Result<(), String> {
    match url {
        Some(url) if url.password().is_some() => Err(format!("`{key}` must not hold a password")),
        Some(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => Err(format!("`{key}` must be a URL that starts with https:// or http://")),
    }
}

/// Paths in a file are relative to that file, so that it means the same from any working folder.
fn read_file(file: &Path, node: SchemaNode<'_>, sources: &mut Vec<PathBuf>) -> Result<Value, Problem> {
    let bytes = read_bounded(file).map_err(|error| Problem::new(format!("cannot be read: {error}")))?;
    let mut values = Document::parse(&bytes, node)?.values;
    let folder = file.parent().unwrap_or(Path::new(""));
    read_secrets("", &mut values, node, folder, sources)?;
    for key in ["data_dir", "ca_file"] {
        if let Some(path) = values[key].as_str() {
            values[key] = json!(folder.join(path).to_string_lossy());
        }
    }
    Ok(values)
}

/// Replaces each `KEY_file` by `KEY`, and refuses an empty secret.
fn read_secrets(
    table: &str,
    values: &mut Value,
    node: SchemaNode<'_>,
    folder: &Path,
    sources: &mut Vec<PathBuf>,
) -> Result<(), Problem> {
    if let Some(entries) = values.as_array_mut() {
        return entries
            .iter_mut()
            .try_for_each(|entry| read_secrets(table, entry, node.items(), folder, sources));
    }
    let Some(values) = values.as_object_mut() else { return Ok(()) };
    for key in node.keys().filter(|key| node.field(key).is_some_and(SchemaNode::is_secret)) {
        let name = join(table, key);
        if let Some(Value::String(file)) = values.remove(&format!("{key}_file")) {
            if values.contains_key(key) {
                return Err(Problem::new(format!("set either `{name}` or `{name}_file`, not both")));
            }
            let file = folder.join(file);
            let secret = read_bounded(&file).map_err(|error| {
                Problem::new(format!("`{name}_file`: cannot read {}: {error}", shown_path(&file)))
            })?;
            sources.push(file);
            let secret = String::from_utf8_lossy(&secret);
            values.insert(key.to_owned(), json!(secret.trim_start_matches('\u{feff}').trim()));
        }
        if values.get(key).and_then(Value::as_str).is_some_and(|secret| secret.trim().is_empty()) {
            return Err(Problem::new(format!("`{name}` is empty; give it a value or leave it out")));
        }
    }
    values.iter_mut().try_for_each(|(key, value)| {
        node.field(key).map_or(Ok(()), |node| read_secrets(&join(table, key), value, node, folder, sources))
    })
}

/// A file's contents, pasted where its name belongs, must not be echoed.
fn shown_path(file: &Path) -> &str {
    file.to_str().filter(|path| path.len() < 200 && !path.contains('\n')).unwrap_or("it")
}

/// Reads one byte more than a settings file may have, so that the excess is noticed.
pub fn read_bounded(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(document::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Lays `above` over `below`, table by table. Any other value replaces what was there.
pub fn merge(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            above.into_iter().for_each(|(key, value)| merge(below.entry(key).or_insert(Value::Null), value));
        }
        (below, above) => *below = above,
    }
}
