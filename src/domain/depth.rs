//! How thoroughly a change is reviewed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Ordered from the cheapest to the most thorough.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Depth {
    /// No model is called, since the parser shows that only the formatting changed.
    None,
    /// One reviewer, and verification.
    Quick,
    /// Sweeps, the panel, and verification.
    Standard,
    /// As standard, with whole files and further sweeps.
    Deep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DepthSetting {
    #[default]
    Auto,
    Quick,
    Standard,
    Deep,
}

impl DepthSetting {
    /// Nothing for `auto`, which leaves it to the kind of change.
    pub fn depth(self) -> Option<Depth> {
        match self {
            Self::Auto => None,
            Self::Quick => Some(Depth::Quick),
            Self::Standard => Some(Depth::Standard),
            Self::Deep => Some(Depth::Deep),
        }
    }
}

/// How much a review is asked to read, from least to most. It is stored in `tasks.depth`.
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
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// The items that the ledger does not have as covered.
    Changes,
    Full,
    /// Every item, at depth `deep`.
    Deep,
}
