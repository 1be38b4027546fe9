//! What the lock files of npm, pnpm and Yarn have in common.

use crate::lockfile::address::{SHORTHAND_HOSTS, host_of};
use crate::lockfile::package::{Package, Source};

/// How many aliases may share one of Yarn's entries, each of which gets a copy of it.
pub const MAX_NAMES: usize = 16;

pub fn too_many_names() -> String {
    format!("one package is installed under more than {MAX_NAMES} names")
}

/// Splits `name@rest`. A scope's `@` is part of the name.
pub fn split_name(text: &str) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices('@').find(|(at, _)| *at > 0)?;
    Some((text.get(..at)?, text.get(at + 1..)?))
}

/// The hashes in an `integrity` field that npm would check.
pub fn integrity(field: &str) -> String {
    let is_checked =
        |hash: &&str| ["sha1-", "sha256-", "sha384-", "sha512-"].iter().any(|start| hash.starts_with(start));
    Vec::from_iter(field.split_whitespace().filter(is_checked)).join(" ")
}

/// `address` is empty where the lock file leaves it to the registry.
pub fn package(name: &str, real_name: &str, version: &str, address: &str, hashes: &str) -> Package {
    let source = source(real_name, version, address);
    let url = matches!(source, Source::Registry(_) | Source::Url(_)).then_some(address);
    let real_name = (real_name != name).then(|| real_name.into());
    Package { real_name, ..Package::new(name, version, source) }.with_archive(url, hashes)
}

fn source(name: &str, version: &str, address: &str) -> Source {
    let without_commit = address.split('#').next().unwrap_or_default();
    if let Some((repository, commit)) = github_archive(address) {
        return Source::Git(format!("https://github.com/{repository}#{commit}").into());
    }
    match address.split_once(':') {
        _ if address.is_empty() => Source::UnnamedRegistry,
        Some(("file" | "link" | "portal" | "workspace", path)) => Source::Path(path.into()),
        Some(("github", repository)) => Source::Git(format!("https://github.com/{repository}").into()),
        Some((protocol, _))
            if protocol.starts_with("git") || protocol == "ssh" || without_commit.ends_with(".git") =>
        {
            Source::Git(address.into())
        }
        Some(_) => match registry_of(name, version, without_commit) {
            Some(registry) if !is_git_host(&registry) => Source::Registry(registry.into()),
            _ => Source::Url(address.into()),
        },
        // Old versions of pnpm give a path below the registry. Anything else can resolve to another host.
        None if registry_of(name, version, &format!("/{}", address.trim_start_matches('/'))).as_deref()
            == Some("") =>
        {
            Source::UnnamedRegistry
        }
        None => Source::Url(address.into()),
    }
}

/// Anyone can give a file there the path that a registry would.
fn is_git_host(address: &str) -> bool {
    let address = address.to_lowercase();
    SHORTHAND_HOSTS.iter().any(|host| address.contains(host))
        && SHORTHAND_HOSTS.contains(&host_of(&address).as_str())
}

/// The repository and the commit of an archive that GitHub makes.
fn github_archive(address: &str) -> Option<(&str, &str)> {
    let (repository, commit) =
        address.strip_prefix("https://codeload.github.com/")?.split_once("/tar.gz/")?;
    let commit = commit.split('#').next()?;
    (!commit.contains(['/', '\\', '%'])).then_some((repository, commit))
}

/// Absent unless `address` is where a registry keeps this very package and version.
fn registry_of(name: &str, version: &str, address: &str) -> Option<String> {
    let address = address.split('?').next()?.replace("%2f", "/").replace("%2F", "/").replace("%40", "@");
    let unscoped = name.rsplit('/').next()?;
    let paths = [format!("/{name}/-/{unscoped}-{version}.tgz"), format!("/{name}/-/{name}-{version}.tgz")];
    let github_packages =
        || address.split_once(&format!("/download/{name}/{version}/")).filter(|(_, id)| !id.contains('/'));
    let registry =
        paths.iter().find_map(|path| address.strip_suffix(path)).or_else(|| Some(github_packages()?.0))?;
    // Otherwise `@other/name` would pass for `name`.
    (!registry.rsplit('/').next()?.starts_with('@')).then(|| registry.to_owned())
}
