//! Where agents get the source of a library from.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::lockfile::Ecosystem;
use crate::tls::Roots;

/// Each registry is off until it is named.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RegistrySettings {
    /// A sparse index of Rust crates.
    #[schemars(with = "Option<String>")]
    pub cargo: Option<Url>,
    /// An npm registry.
    #[schemars(with = "Option<String>")]
    pub npm: Option<Url>,
    /// A simple index of Python packages.
    #[schemars(with = "Option<String>")]
    pub pypi: Option<Url>,
    /// A Go module proxy.
    #[schemars(with = "Option<String>")]
    pub go: Option<Url>,
    /// A package whose name starts with one of these is never asked for.
    #[schemars(length(max = 1000))]
    pub private: Vec<String>,
    /// How much disk space the downloaded archives may take.
    #[schemars(range(max = 1_000_000))]
    pub cache_mib: u64,
    /// Absent if the user has no home folder.
    #[serde(skip)]
    pub cache_dir: Option<PathBuf>,
    /// From the top-level `ca_file`.
    #[serde(skip)]
    pub roots: Roots,
}

impl Default for RegistrySettings {
    fn default() -> Self {
        Self {
            cargo: None,
            npm: None,
            pypi: None,
            go: None,
            private: Vec::new(),
            cache_mib: 512,
            cache_dir: None,
            roots: Roots::default(),
        }
    }
}

impl RegistrySettings {
    pub fn named(&self) -> impl Iterator<Item = (Ecosystem, &Url)> {
        let all = [
            (Ecosystem::Cargo, &self.cargo),
            (Ecosystem::Npm, &self.npm),
            (Ecosystem::Pypi, &self.pypi),
            (Ecosystem::Go, &self.go),
        ];
        all.into_iter().filter_map(|(ecosystem, url)| Some((ecosystem, url.as_ref()?)))
    }

    pub fn url(&self, wanted: Ecosystem) -> Option<&Url> {
        self.named().find(|(ecosystem, _)| *ecosystem == wanted).map(|(_, url)| url)
    }
}
