//! What a change does to the packages in its lock files.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::RepoPath;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DependencyChange {
    pub name: String,
    /// The version before. Absent for an added package. A package from git has `#` and its commit appended.
    pub from: Option<String>,
    /// The version after. Absent for a removed package.
    pub to: Option<String>,
    pub change: DependencyChangeKind,
    /// The lock file.
    pub path: RepoPath,
}

// In the order in which they are listed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DependencyChangeKind {
    Added,
    Downgraded,
    Upgraded,
    /// Such as another commit with the same version.
    Changed,
    Removed,
}

/// A changed lock file of a format that Tribunal reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct LockFile {
    pub path: RepoPath,
    /// How many packages changed. `dependencies` lists at most 5,000 of all files.
    pub changes: usize,
    /// Why its two versions could not be compared, if they could not.
    pub unread: Option<String>,
}
