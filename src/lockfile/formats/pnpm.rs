//! `pnpm-lock.yaml`, versions 5 to 9.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::npm_source::{integrity, package, split_name};
use super::yaml;
use crate::lockfile::package::{Archive, Package, Source};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Document {
    lockfile_version: String,
    packages: Section,
    /// From version 9. pnpm merges each with its entry in `packages`.
    snapshots: Section,
    /// The project's own packages.
    importers: Section,
    // Up to version 6, a project with one package has these in place of `importers`.
    dependencies: Dependencies,
    dev_dependencies: Dependencies,
    optional_dependencies: Dependencies,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    name: Option<String>,
    version: Option<String>,
    resolution: Option<Resolution>,
    requires_build: bool,
    optional: bool,
    dependencies: Dependencies,
    dev_dependencies: Dependencies,
    optional_dependencies: Dependencies,
}

type Dependencies = BTreeMap<String, Dependency>;

#[derive(Deserialize)]
#[serde(untagged)]
enum Dependency {
    Reference(String),
    WithSpecifier {
        version: String,
    },
    /// A version that YAML reads as a number, or a dependency of pnpm's own.
    Other(serde::de::IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resolution {
    integrity: String,
    /// `url` is for a runtime's binary.
    #[serde(alias = "url")]
    tarball: String,
    registry: Option<String>,
    repo: Option<String>,
    commit: String,
    directory: Option<String>,
    /// A runtime has a download for each platform.
    variants: Vec<Entry>,
}

/// Entries become packages as they are read, since they take several times the memory.
#[derive(Default)]
struct Section(Vec<Package>);

impl<'de> Deserialize<'de> for Section {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Section {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map of packages")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, entry)) = entries.next_entry::<String, Entry>()? {
            self.0.extend(entry.package(&key));
            self.0.extend(redirected([
                entry.dependencies,
                entry.dev_dependencies,
                entry.optional_dependencies,
            ]));
        }
        Ok(self)
    }
}

/// A file can have two documents, of which the first pins pnpm itself.
pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut all = Vec::new();
    for document in yaml::documents::<Document>(text)? {
        let major = document.lockfile_version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        let records_scripts = major.ok_or("lockfileVersion is not a number")? <= 6;
        let mut packages = document.packages.0;
        packages.extend(document.snapshots.0.into_iter().chain(document.importers.0));
        packages.extend(redirected([
            document.dependencies,
            document.dev_dependencies,
            document.optional_dependencies,
        ]));
        if !records_scripts {
            packages.iter_mut().for_each(|package| package.has_install_script = None);
        }
        packages.append(&mut all);
        all = packages;
    }
    Ok(all)
}

impl Entry {
    fn package(&self, key: &str) -> Option<Package> {
        let Resolution { integrity: hashes, tarball, registry, repo, commit, directory, variants } =
            self.resolution.as_ref()?;
        let (name, version) = split_key(key).unwrap_or((key, ""));
        let name = self.name.as_deref().unwrap_or(name);
        // pnpm takes a version that is an address as the archive's.
        let address = if tarball.is_empty() && version.contains("://") { version } else { tarball };
        let version = self.version.as_deref().unwrap_or(version);

        let mut package = package(name, name, version, address, &integrity(hashes));
        if let Some(repo) = repo {
            package.source = Source::Git(format!("{repo}#{commit}").into());
        } else if let Some(directory) = directory.as_deref().filter(|_| address.is_empty()) {
            package.source = Source::Path(directory.into());
        } else if let Some(registry) = registry.as_deref().filter(|_| address.is_empty()) {
            package.source = Source::Registry(registry.into());
        }
        let variants = variants.iter().filter_map(|variant| variant.resolution.as_ref()).map(variant_archive);
        package.archives = package.archives.into_iter().chain(variants).collect();
        // Every optional package is marked.
        Some(Package { has_install_script: (!self.optional).then_some(self.requires_build), ..package })
    }
}

/// The dependencies that are a link, or another package under an alias. They have no entry under their own name.
fn redirected(lists: [Dependencies; 3]) -> impl Iterator<Item = Package> {
    lists.into_iter().flatten().filter_map(|(name, dependency)| {
        let (Dependency::Reference(reference) | Dependency::WithSpecifier { version: reference }) =
            dependency
        else {
            return None;
        };
        if let Some(path) = reference.strip_prefix("link:") {
            return Some(Package::new(&name, "", Source::Path(path.into())));
        }
        let (real_name, version) = split_key(&reference)?;
        let is_plain_version = reference.starts_with(|c: char| c.is_ascii_digit()) && real_name.contains('_');
        let is_alias = real_name != name
            && !is_plain_version
            && !real_name.contains([':', '+'])
            && version.contains('.');
        is_alias.then(|| Package { needs_no_hash: true, ..package(&name, real_name, version, "", "") })
    })
}

/// `/name/1.0.0_peers` up to version 5, and then `/name@1.0.0(peers)`, with or without the slash.
fn split_key(key: &str) -> Option<(&str, &str)> {
    let key = key.trim_start_matches('/').split('(').next()?;
    let slashes_in_name = usize::from(key.starts_with('@'));
    match split_name(key) {
        Some((name, version)) if name.matches('/').count() == slashes_in_name => Some((name, version)),
        _ => key.rsplit_once('/').and_then(|(name, version)| Some((name, version.split('_').next()?))),
    }
}

fn variant_archive(Resolution { tarball, integrity: hashes, .. }: &Resolution) -> Archive {
    let name = tarball.rsplit('/').next().unwrap_or_default();
    Archive { name: name.into(), url: Some(tarball.as_str().into()), hashes: integrity(hashes).into() }
}
