//! The rules by which code raises a finding, with no model.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The ids are stored.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "an id starts with what its rule is about")]
pub enum Rule {
    DependencyUnknownSource,
    DependencyAddressChanged,
    DependencyHashChanged,
    DependencyHashRemoved,
    DependencyLeftRegistry,
    DependencyInstallScript,
}

impl Rule {
    pub fn title(self) -> &'static str {
        match self {
            Self::DependencyUnknownSource => "Unknown host or protocol",
            Self::DependencyAddressChanged => "Another address for the same version",
            Self::DependencyHashChanged => "Another hash for the same version",
            Self::DependencyHashRemoved => "Hash removed",
            Self::DependencyLeftRegistry => "Moved to another source",
            Self::DependencyInstallScript => "New install script",
        }
    }

    /// Why it matters, and what to do.
    pub fn advice(self) -> &'static str {
        match self {
            Self::DependencyUnknownSource => {
                "The base's lock file never used that host with that protocol, and no changed manifest asks for it. \
                 Generate the lock file again, or name the source in the manifest."
            }
            Self::DependencyAddressChanged => {
                "Another address can serve other code under the same name and version. Restore the address, unless the \
                 move is intended."
            }
            Self::DependencyHashChanged => {
                "A published version does not change, so another hash means other code. Restore the hash, or find out \
                 why the package differs."
            }
            Self::DependencyHashRemoved => {
                "Without its hash, a package that was tampered with installs unnoticed. Restore the hash."
            }
            Self::DependencyLeftRegistry => {
                "This code no longer comes from where the package's earlier releases did. Check who controls it."
            }
            Self::DependencyInstallScript => {
                "The script runs on every machine that installs the project. Check what it does."
            }
        }
    }
}
