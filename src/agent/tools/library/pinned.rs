//! The packages that the repository's lock files pin, after the change.

use std::collections::BTreeSet;

use crate::config::RegistrySettings;
use crate::domain::RepoPath;
use crate::git::Workspace;
use crate::lockfile::{Ecosystem, Format, Package};

const MAX_LOCK_FILES: usize = 200;
const MAX_LOCK_FILE_BYTES: usize = 64 << 20;

pub struct Pinned {
    pub ecosystem: Ecosystem,
    pub lock_file: RepoPath,
    pub package: Package,
}

/// Lock files nearer the root come first. One that cannot be read pins nothing.
pub async fn read_all(repository: &Workspace, settings: &RegistrySettings) -> Vec<Pinned> {
    let files = repository.files().await.unwrap_or_default();
    let mut lock_files: Vec<_> = files.iter().filter_map(|path| Some((path, Format::of(path)?))).collect();
    lock_files.retain(|(_, format)| settings.url(format.ecosystem()).is_some());
    lock_files.sort_by_key(|(path, _)| path.as_str().matches('/').count());

    let mut all = Vec::new();
    let mut bytes = 0;
    for (path, format) in lock_files.into_iter().take(MAX_LOCK_FILES) {
        let Ok(text) = repository.read(path.as_str()).await else { continue };
        bytes += text.len();
        if bytes > MAX_LOCK_FILE_BYTES {
            break;
        }
        let Ok(Ok(packages)) = tokio::task::spawn_blocking(move || format.parse(&text)).await else {
            continue;
        };
        for package in packages.all().iter().filter(|package| !package.is_metadata()) {
            all.push(Pinned {
                ecosystem: format.ecosystem(),
                lock_file: path.clone(),
                package: package.clone(),
            });
        }
    }
    all
}

/// `wanted` is `name` or `name@version`, after `ecosystem:` if two have that name. Also returns the index.
pub fn find<'a>(all: &'a [Pinned], wanted: &str) -> Result<(usize, &'a Pinned), String> {
    let (ecosystem, wanted) =
        wanted.split_once(':').map_or((None, wanted), |(ecosystem, rest)| (Some(ecosystem), rest));
    let (name, version) = match wanted.rsplit_once('@') {
        Some((name, version)) if !name.is_empty() => (name, Some(version.trim_start_matches('v'))),
        _ => (wanted, None),
    };
    let is_wanted = |it: &Pinned| {
        ecosystem.is_none_or(|ecosystem| ecosystem == it.ecosystem.to_string())
            && version.is_none_or(|version| version == it.package.version.trim_start_matches('v'))
    };
    let candidates = || all.iter().enumerate().filter(|(_, it)| is_wanted(it));
    let mut found: Vec<_> = candidates().filter(|(_, it)| *it.package.name == *name).collect();
    if found.is_empty() {
        // Code spells `serde-json` and `PyYAML` in other ways than their registries do.
        let loosely = |name: &str| name.to_lowercase().replace('_', "-");
        found = candidates().filter(|(_, it)| loosely(&it.package.name) == loosely(name)).collect();
    }
    let full_name = |it: &Pinned| format!("{}:{}@{}", it.ecosystem, it.package.name, it.package.version);
    let choices: BTreeSet<_> = found.iter().map(|(_, it)| full_name(it)).collect();
    if choices.len() > 1 {
        return Err(format!("several are pinned; name one of {}", Vec::from_iter(choices).join(", ")));
    }
    let with_hash = found.iter().find(|(_, it)| it.package.hashes().next().is_some());
    with_hash
        .or(found.first())
        .copied()
        .ok_or_else(|| "no lock file pins it for a registry that the operator has named".to_owned())
}
