//! `yarn.lock` of Yarn 2 and later.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::npm_source::{MAX_NAMES, package, split_name, too_many_names};
use super::yaml;
use crate::lockfile::package::{OMITTED_HASH, Package};

const METADATA: &str = "__metadata";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Entry {
    version: String,
    resolution: String,
    checksum: String,
    /// A package for one platform has no checksum.
    conditions: Option<String>,
    /// Only in the metadata.
    cache_key: String,
}

pub fn is_berry(text: &str) -> bool {
    text.lines().any(|line| line.trim_start_matches('"').starts_with(METADATA))
}

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut packages = Vec::new();
    for mut entries in yaml::documents::<BTreeMap<String, Entry>>(text)? {
        let cache_key = entries.remove(METADATA).unwrap_or_default().cache_key;
        for (requests, entry) in entries {
            let (real_name, reference) =
                split_name(&entry.resolution).ok_or_else(|| format!("{requests} has no resolution"))?;
            let hash = hashes(&entry, &cache_key);
            let names: BTreeSet<_> =
                requests.split(',').filter_map(|it| Some(split_name(it.trim())?.0)).collect();
            if names.len() > MAX_NAMES {
                return Err(too_many_names());
            }
            let is_patch = reference.starts_with("patch:");
            let patched = patched_package(reference);
            let (real_name, reference) =
                patched.as_deref().and_then(split_name).unwrap_or((real_name, reference));
            // A patch's checksum changes with the patch. The package that it is applied to has an entry of its own.
            let hash = if is_patch { "" } else { &hash };
            let version =
                reference.strip_prefix("npm:").and_then(|it| it.split("::").next()).unwrap_or(&entry.version);
            for name in names {
                let package = package(name, real_name, version, &address(reference), hash);
                packages.push(Package { needs_no_hash: is_patch, ..package });
            }
        }
    }
    Ok(packages)
}

/// A checksum is of Yarn's own archive, whose format changes with the cache key. So each key counts as an algorithm: the
/// file's, and the one that the checksum starts with.
fn hashes(entry: &Entry, cache_key: &str) -> String {
    let (own_key, checksum) = entry.checksum.rsplit_once('/').unwrap_or((cache_key, &entry.checksum));
    let checksum = if checksum.is_empty() && entry.conditions.is_some() { OMITTED_HASH } else { checksum };
    let hash = |key: &str| {
        format!(
            "yarn{}:{checksum}",
            String::from_iter(key.chars().filter(char::is_ascii_alphanumeric).take(8))
        )
    };
    if own_key == cache_key { hash(cache_key) } else { format!("{} {}", hash(cache_key), hash(own_key)) }
}

/// The `name@reference` in `patch:name@reference#file`, which may be a patch itself.
fn patched_package(reference: &str) -> Option<String> {
    let encoded = reference.strip_prefix("patch:")?.split('#').next()?;
    let decoded = percent_decode_str(encoded).decode_utf8_lossy();
    match decoded.rsplit_once("@patch:") {
        Some((_, innermost)) => {
            Some(percent_decode_str(innermost.split('#').next()?).decode_utf8_lossy().into_owned())
        }
        None => Some(decoded.into_owned()),
    }
}

/// Empty for the registry's usual address.
fn address(reference: &str) -> String {
    let (target, parameters) = reference.split_once("::").unwrap_or((reference, ""));
    match form_urlencoded::parse(parameters.as_bytes()).filter(|(key, _)| key == "__archiveUrl").last() {
        Some((_, url)) => url.into_owned(),
        None if target.starts_with("npm:") => String::new(),
        None => target.to_owned(),
    }
}
