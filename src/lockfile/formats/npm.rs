//! `package-lock.json`, versions 1 to 3.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::npm_source::{integrity, package, split_name};
use crate::lockfile::package::{Package, Source};

/// Version 2 has both lists. npm 6 reads one and later releases the other, so both count.
#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    packages: BTreeMap<String, Entry>,
    #[serde(default)]
    dependencies: BTreeMap<String, NestedEntry>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    name: Option<String>,
    version: String,
    resolved: String,
    integrity: String,
    link: bool,
    in_bundle: bool,
    has_install_script: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NestedEntry {
    /// Also an alias or an address.
    version: String,
    /// npm 5 and 6 can write `false`.
    resolved: Value,
    integrity: String,
    bundled: bool,
    dependencies: BTreeMap<String, NestedEntry>,
}

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let document: Document = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let mut packages = Vec::new();
    for (path, entry) in document.packages {
        let name = match path.rsplit_once("node_modules/") {
            Some((_, name)) => name,
            // The project's own folders.
            None if entry.resolved.is_empty() => continue,
            None => &path,
        };
        let real_name = entry.name.as_deref().unwrap_or(name);
        let mut package =
            package(name, real_name, &entry.version, &entry.resolved, &integrity(&entry.integrity));
        if entry.link && !entry.resolved.contains(':') {
            package = Package::new(name, &entry.version, Source::Path(entry.resolved.as_str().into()));
        }
        let needs_no_hash = entry.in_bundle && entry.resolved.is_empty();
        let has_install_script = Some(entry.has_install_script);
        packages.push(Package { needs_no_hash, has_install_script, ..package });
    }
    let mut unvisited = Vec::from_iter(document.dependencies);
    while let Some((name, entry)) = unvisited.pop() {
        packages.push(nested_package(&name, &entry));
        unvisited.extend(entry.dependencies);
    }
    Ok(packages)
}

fn nested_package(name: &str, entry: &NestedEntry) -> Package {
    let resolved = entry.resolved.as_str().unwrap_or_default();
    let (real_name, version, address) = match entry.version.strip_prefix("npm:").and_then(split_name) {
        Some((real_name, version)) => (real_name, version, resolved),
        None if entry.version.contains(':') => {
            let address = if resolved.is_empty() { &entry.version } else { resolved };
            (name, version_in_address(name, address), address)
        }
        None => (name, entry.version.as_str(), resolved),
    };
    Package {
        needs_no_hash: entry.bundled && address.is_empty(),
        ..package(name, real_name, version, address, &integrity(&entry.integrity))
    }
}

/// Empty unless it is a registry's address.
fn version_in_address<'a>(name: &str, address: &'a str) -> &'a str {
    let start = format!("/-/{}-", name.rsplit('/').next().unwrap_or(name));
    address.rsplit_once(&start).and_then(|(_, rest)| rest.strip_suffix(".tgz")).unwrap_or_default()
}
