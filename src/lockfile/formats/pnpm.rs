//! `pnpm-lock.yaml`, versions 5 to 9.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::npm_source::{package, split_name};
use super::yaml;
use crate::lockfile::package::{Archive, Package, Source};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    lockfile_version: String,
    #[serde(default)]
    packages: BTreeMap<String, Entry>,
    /// From version 9. pnpm merges each with its entry in `packages`.
    #[serde(default)]
    snapshots: BTreeMap<String, Snapshot>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    name: Option<String>,
    version: Option<String>,
    resolution: Resolution,
    requires_build: bool,
    optional: bool,
}

#[derive(Deserialize)]
struct Snapshot {
    resolution: Option<Box<Resolution>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resolution {
    integrity: String,
    tarball: Option<String>,
    /// Of a runtime's binary.
    url: Option<String>,
    registry: Option<String>,
    repo: Option<String>,
    commit: String,
    directory: Option<String>,
    /// A runtime has a download for each platform.
    variants: Vec<Entry>,
}

/// A file can have two documents, of which the first pins pnpm itself.
pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut packages = Vec::new();
    for document in yaml::documents::<Document>(text)? {
        let major = document.lockfile_version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        let major = major.ok_or("lockfileVersion is not a number")?;
        let snapshots = document.snapshots.into_iter().filter_map(|(key, snapshot)| {
            Some((key, Entry { resolution: *snapshot.resolution?, ..Entry::default() }))
        });
        for (key, entry) in document.packages.into_iter().chain(snapshots) {
            let (name, version) = split_key(&key, major).unwrap_or((&key, ""));
            let name = entry.name.as_deref().unwrap_or(name);
            let version = entry.version.as_deref().unwrap_or(version);
            // Up to version 6, every optional package is marked. Later ones mark none.
            let has_install_script = (major <= 6 && !entry.optional).then_some(entry.requires_build);
            packages.push(Package { has_install_script, ..resolved(name, version, &entry.resolution) });
        }
    }
    Ok(packages)
}

/// `/name/1.0.0_peers` up to version 5, and then `/name@1.0.0(peers)`, with or without the slash.
fn split_key(key: &str, major: u32) -> Option<(&str, &str)> {
    let key = key.trim_start_matches('/');
    if major <= 5 {
        let (name, version) = key.rsplit_once('/')?;
        return Some((name, version.split('_').next()?));
    }
    split_name(key.split('(').next()?)
}

fn resolved(name: &str, version: &str, resolution: &Resolution) -> Package {
    let Resolution { integrity, tarball, url, registry, repo, commit, directory, variants } = resolution;
    // pnpm takes a version that is an address as the archive's.
    let in_key = Some(version).filter(|version| version.contains("://"));
    let address = tarball.as_deref().or(url.as_deref()).or(in_key).unwrap_or_default();
    // Old versions give a path below the registry.
    let address = if address.contains(':') || address.starts_with("//") { address } else { "" };
    let mut package = package(name, name, version, address, integrity);
    if let Some(repo) = repo {
        package.source = Source::Git(format!("{repo}#{commit}").into());
    } else if let Some(directory) = directory.as_deref().filter(|_| address.is_empty()) {
        package.source = Source::Path(directory.into());
    } else if let Some(registry) = registry.as_deref().filter(|_| address.is_empty()) {
        package.source = Source::Registry(registry.into());
    }
    if !variants.is_empty() {
        package.archives = variants.iter().map(variant_archive).collect();
    }
    package
}

fn variant_archive(Entry { resolution, .. }: &Entry) -> Archive {
    let url = resolution.url.as_deref().or(resolution.tarball.as_deref());
    let name = url.and_then(|url| url.rsplit('/').next()).unwrap_or_default();
    Archive { name: name.into(), url: url.map(Into::into), hashes: resolution.integrity.as_str().into() }
}
