//! The formats. A parser refuses what it does not understand, since the package manager might act on it.

mod cargo;
mod go;
mod npm;
mod npm_source;
mod pnpm;
mod poetry;
mod toml_tables;
mod uv;
mod yaml;
mod yarn;
mod yarn_berry;

use super::package::Packages;
use crate::domain::RepoPath;
use crate::domain::text::{one_line, shorten};

const MAX_ERROR_BYTES: usize = 200;
/// More would make comparing them slow.
const MAX_ENTRIES_OF_A_VERSION: usize = 100;
const MAX_COPIES_OF_AN_ARCHIVE: usize = 10;

/// The files in which a project asks for a package's source.
pub const MANIFESTS: [&str; 3] = ["Cargo.toml", "package.json", "pyproject.toml"];
/// Those in which it names its registries. Unlike a manifest, they have no links to a home page.
pub const REGISTRY_SETTINGS: [&str; 6] =
    [".cargo/config.toml", ".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml", "uv.toml"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cargo,
    Npm,
    Pnpm,
    Yarn,
    Go,
    Uv,
    Poetry,
}

/// Spelled as in `[registries]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Ecosystem {
    Cargo,
    Npm,
    Pypi,
    Go,
}

impl Format {
    pub fn of(path: &RepoPath) -> Option<Self> {
        Some(match path.file_name() {
            "Cargo.lock" => Self::Cargo,
            "package-lock.json" | "npm-shrinkwrap.json" => Self::Npm,
            "pnpm-lock.yaml" => Self::Pnpm,
            "yarn.lock" => Self::Yarn,
            "go.sum" | "go.work.sum" => Self::Go,
            "uv.lock" => Self::Uv,
            "poetry.lock" => Self::Poetry,
            _ => return None,
        })
    }

    pub fn ecosystem(self) -> Ecosystem {
        match self {
            Self::Cargo => Ecosystem::Cargo,
            Self::Npm | Self::Pnpm | Self::Yarn => Ecosystem::Npm,
            Self::Uv | Self::Poetry => Ecosystem::Pypi,
            Self::Go => Ecosystem::Go,
        }
    }

    /// The error is one short line.
    pub fn parse(self, text: &str) -> Result<Packages, String> {
        let text = text.trim_start_matches('\u{feff}');
        let packages = match self {
            _ if text.trim().is_empty() => Ok(Vec::new()),
            Self::Cargo => cargo::parse(text),
            Self::Npm => npm::parse(text),
            Self::Pnpm => pnpm::parse(text),
            Self::Yarn if yarn_berry::is_berry(text) => yarn_berry::parse(text),
            Self::Yarn => yarn::parse(text),
            Self::Go => go::parse(text),
            Self::Uv => uv::parse(text),
            Self::Poetry => poetry::parse(text),
        };
        let packages = Packages::new(packages.map_err(|error| shorten(&one_line(&error), MAX_ERROR_BYTES))?);
        let mut versions = packages.all().chunk_by(|a, b| (&a.name, &a.version) == (&b.name, &b.version));
        if versions.any(|entries| entries.len() > MAX_ENTRIES_OF_A_VERSION) {
            return Err(format!(
                "one version of a package has more than {MAX_ENTRIES_OF_A_VERSION} different entries"
            ));
        }
        let mut archives =
            packages.all().iter().flat_map(|package| package.archives.chunk_by(|a, b| a.name == b.name));
        if archives.any(|same| same.len() > MAX_COPIES_OF_AN_ARCHIVE) {
            return Err(format!("a package lists one file more than {MAX_COPIES_OF_AN_ARCHIVE} times"));
        }
        Ok(packages)
    }
}

pub fn is_manifest(path: &RepoPath) -> bool {
    let is_named = |name| {
        path.as_str().strip_suffix(name).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
    };
    MANIFESTS.into_iter().chain(REGISTRY_SETTINGS).any(is_named)
}
