//! `yarn.lock` of Yarn 1.

use std::collections::{BTreeMap, BTreeSet};

use super::npm_source::{MAX_NAMES, integrity, package, split_name, too_many_names};
use crate::lockfile::package::Package;

struct Entry<'a> {
    /// Such as `"a@^1.0.0", a@~1.1.0`.
    requests: &'a str,
    fields: BTreeMap<&'a str, &'a str>,
    /// The last field opened a list, such as `dependencies:`.
    is_in_list: bool,
}

/// Only the layout that Yarn and npm write is accepted. Yarn itself reads more, such as conflict markers and YAML.
pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut packages = Vec::new();
    let mut current: Option<Entry<'_>> = None;
    for (number, line) in (1_usize..).zip(text.lines()) {
        let content = line.trim_matches(' ');
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        let is_understood = match (line.len() - line.trim_start_matches(' ').len(), &mut current) {
            _ if content.contains(|c: char| c == '\\' || c.is_control()) => false,
            (0, _) => {
                let requests = content.strip_suffix(':');
                let next =
                    requests.map(|requests| Entry { requests, fields: BTreeMap::new(), is_in_list: false });
                if let Some(finished) = std::mem::replace(&mut current, next) {
                    packages.extend(finished.packages()?);
                }
                current.is_some()
            }
            (2, Some(entry)) => entry.add_field(content),
            (4, Some(entry)) => entry.is_in_list,
            _ => false,
        };
        if !is_understood {
            return Err(format!("line {number} is not as Yarn writes it"));
        }
    }
    if let Some(last) = current {
        packages.extend(last.packages()?);
    }
    Ok(packages)
}

impl<'a> Entry<'a> {
    /// False unless it is one new key, with one value or a list.
    fn add_field(&mut self, line: &'a str) -> bool {
        let (key, value) = match line.split_once(' ') {
            Some((key, value)) => (Some(key), Some(value)),
            None => (line.strip_suffix(':'), None),
        };
        self.is_in_list = value.is_none();
        let key = key.and_then(unquote).filter(|key| key.chars().all(|c| c.is_ascii_alphabetic()));
        let field = key.zip(value.map_or(Some(""), unquote));
        field.is_some_and(|(key, value)| self.fields.insert(key, value).is_none())
    }

    /// One for each name under which it is installed.
    fn packages(&self) -> Result<Vec<Package>, String> {
        let field = |key| self.fields.get(key).copied().unwrap_or_default();
        let resolved = field("resolved");
        let integrity = integrity(field("integrity"));
        let (address, hashes) = match resolved.split_once('#') {
            Some((address, sha1)) if address.ends_with(".tgz") => {
                (address, format!("{integrity} sha1hex:{sha1}"))
            }
            _ => (resolved, integrity),
        };
        let mut packages = Vec::new();
        let mut seen = BTreeSet::new();
        for request in self.requests.split(',').map(|request| request.trim().trim_matches('"')) {
            let (name, range) = split_name(request).unwrap_or((request, ""));
            let real_name =
                range.strip_prefix("npm:").map_or(name, |it| split_name(it).map_or(it, |(name, _)| name));
            let is_local = address.is_empty() && (range.starts_with("file:") || range.starts_with("link:"));
            if seen.insert((name, real_name)) {
                packages.push(package(
                    name,
                    real_name,
                    field("version"),
                    if is_local { range } else { address },
                    &hashes,
                ));
            }
            if packages.len() > MAX_NAMES {
                return Err(too_many_names());
            }
        }
        Ok(packages)
    }
}

fn unquote(text: &str) -> Option<&str> {
    match text.strip_prefix('"') {
        Some(quoted) => quoted.strip_suffix('"').filter(|inner| !inner.contains('"')),
        None => Some(text).filter(|text| !text.contains([' ', '"', ','])),
    }
}
