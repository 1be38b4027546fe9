//! Whether a package may be private, so that its name must not go to the operator's registry, which may be public.

use super::pinned::Pinned;
use crate::config::RegistrySettings;
use crate::git::Workspace;
use crate::lockfile::{Ecosystem, PUBLIC_HOSTS, host_of};

/// Where npm, pnpm and Yarn are told which registry to use.
const NPM_SETTINGS: [&str; 4] = [".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"];
const MAX_GO_MODULES: usize = 200;
/// On other hosts, all modules count as the same owner's.
const SHARED_GO_HOSTS: [&str; 5] = ["github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "gopkg.in"];

pub async fn may_be_private(pinned: &Pinned, repository: &Workspace, settings: &RegistrySettings) -> bool {
    let name = pinned.package.registry_name();
    if settings
        .private
        .iter()
        .any(|start| name.to_lowercase().starts_with(&start.trim_end_matches('*').to_lowercase()))
    {
        return true;
    }
    let own_host = settings.url(pinned.ecosystem).map(|url| host_of(url.as_str()));
    let is_other_registry = |address: &str| {
        let host = host_of(address);
        !PUBLIC_HOSTS.contains(&host.as_str()) && own_host.as_ref() != Some(&host)
    };
    if let Some(address) = pinned.package.source.address() {
        return is_other_registry(address);
    }

    if pinned.ecosystem == Ecosystem::Go {
        let files = repository.files().await.unwrap_or_default();
        for path in files.iter().filter(|path| path.file_name() == "go.mod").take(MAX_GO_MODULES) {
            if has_same_owner(name, &repository.read(path.as_str()).await.unwrap_or_default()) {
                return true;
            }
        }
        return false;
    }

    // The lock file does not say, so the files beside and above it have to.
    let path = pinned.lock_file.as_str();
    let folders = path.match_indices('/').filter_map(|(end, _)| path.get(..=end)).chain([""]);
    for folder in folders {
        let read = async |file: &str| repository.read(&format!("{folder}{file}")).await.unwrap_or_default();
        for file in NPM_SETTINGS {
            if read(file).await.lines().any(|line| npm_registry_in(line, name).is_some_and(is_other_registry))
            {
                return true;
            }
        }
    }
    false
}

/// The registry that a line of settings names for all packages, or for the scope of `name`.
fn npm_registry_in<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    let (key, address) = line.split_once('=').or_else(|| line.trim_start().split_once(' '))?;
    let key = key.trim().trim_end_matches(':').trim_matches(['"', '\'']);
    let scope = name.split_once('/').map(|(scope, _)| scope);
    let applies = match key.strip_suffix(":registry").unwrap_or(key) {
        "registry" | "default" | "npmRegistryServer" => true,
        other => Some(other) == scope,
    };
    applies.then(|| address.trim().trim_matches(['"', '\'']))
}

fn has_same_owner(module: &str, go_mod: &str) -> bool {
    let owner = |module: &str| {
        let mut parts = module.trim().trim_matches('"').split('/');
        let host = parts.next().unwrap_or_default();
        let account = if SHARED_GO_HOSTS.contains(&host) { parts.next().unwrap_or_default() } else { "" };
        format!("{host}/{account}").to_lowercase()
    };
    go_mod.lines().filter_map(|line| line.strip_prefix("module ")).any(|own| owner(own) == owner(module))
}
