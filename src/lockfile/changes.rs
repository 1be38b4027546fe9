//! Which packages were added, removed, upgraded or downgraded.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::package::{Package, Packages, Source};
use super::version::order;
use crate::domain::text::{one_line, prefix, shorten};
use crate::domain::{DependencyChange, DependencyChangeKind, RepoPath};

const MAX_TEXT_BYTES: usize = 214;

pub fn changes(path: &RepoPath, old: &Packages, new: &Packages) -> Vec<DependencyChange> {
    let mut names = BTreeSet::new();
    for (side, other) in [(old, new), (new, old)] {
        let by_name = side.all().chunk_by(|a, b| a.name == b.name);
        names.extend(
            by_name
                .filter(|of_name| other.named(&of_name[0].name) != *of_name)
                .map(|of_name| &*of_name[0].name),
        );
    }
    let shown = |text: &str| shorten(&one_line(text), MAX_TEXT_BYTES);
    let mut changes = Vec::new();
    for name in names {
        for (from, to) in pair(&versions(old.named(name)), &versions(new.named(name))) {
            let change = match (from, to) {
                (None, _) => DependencyChangeKind::Added,
                (_, None) => DependencyChangeKind::Removed,
                (Some(from), Some(to)) => match order(from).cmp(&order(to)) {
                    Ordering::Less => DependencyChangeKind::Upgraded,
                    Ordering::Equal => DependencyChangeKind::Changed,
                    Ordering::Greater => DependencyChangeKind::Downgraded,
                },
            };
            changes.push(DependencyChange {
                name: shown(name),
                from: from.map(shown),
                to: to.map(shown),
                change,
                path: path.clone(),
            });
        }
    }
    changes
}

/// The project's own packages are no dependencies.
fn versions(packages: &[Package]) -> BTreeSet<String> {
    let version = |package: &Package| match &package.source {
        Source::Path(_) => None,
        _ if package.is_metadata() => None,
        Source::Git(address) => {
            let commit =
                address.rsplit_once('#').map_or("", |(_, commit)| commit.trim_start_matches("commit="));
            Some(format!("{}#{}", package.version, prefix(commit, 7)))
        }
        _ => Some(package.version.to_string()),
    };
    packages.iter().filter_map(version).collect()
}

/// Where a package has several versions, each new one replaces the nearest old one below it, or else one above it.
fn pair<'a>(
    before: &'a BTreeSet<String>,
    after: &'a BTreeSet<String>,
) -> Vec<(Option<&'a str>, Option<&'a str>)> {
    let mut versions: Vec<&String> = before.symmetric_difference(after).collect();
    versions.sort_by_cached_key(|version| (order(version), after.contains(*version)));
    let (mut pairs, mut removed, mut added) = (Vec::new(), Vec::new(), Vec::new());
    for version in versions.into_iter().map(String::as_str) {
        if before.contains(version) {
            removed.push(version);
        } else if let Some(from) = removed.pop() {
            pairs.push((Some(from), Some(version)));
        } else {
            added.push(version);
        }
    }
    pairs.extend(removed.into_iter().map(|from| (Some(from), added.pop())));
    pairs.extend(added.into_iter().map(|to| (None, Some(to))));
    pairs
}
