//! The checklist of a change: what must be reviewed, and what is left out and why.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::text::one_line;
use super::{FileStatus, ItemId, RepoPath};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// In the order of their ids, which run from `M1` without gaps.
    pub items: Vec<Item>,
    pub excluded: Vec<Excluded>,
    /// These have items, but models see a summary in the place of some or all of their diff.
    pub summarised: Vec<Summarised>,
}

impl Manifest {
    pub fn item(&self, id: ItemId) -> Option<&Item> {
        self.items.get((id.0 as usize).checked_sub(1)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: ItemId,
    pub path: RepoPath,
    /// The definition's name with its owners, such as `Parser.next`; absent for the file's own item.
    pub symbol: Option<String>,
    pub kind: ItemKind,
    pub status: FileStatus,
    pub group: Group,
    /// Added plus removed lines that belong to this item.
    pub lines: usize,
    /// A digest of what the change does to this item, which a rebase or a moved line leaves as it is.
    pub patch_id: String,
}

/// The form that models see: `[M12] path :: symbol`.
impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.id, self.path)?;
        self.symbol.as_ref().map_or(Ok(()), |symbol| write!(f, " :: {}", one_line(symbol)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ItemKind {
    File,
    Function,
    Method,
    Class,
    Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Group {
    Code,
    CiAndPackaging,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Excluded {
    pub path: RepoPath,
    /// Names the rule, such as "lock file".
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Summarised {
    pub path: RepoPath,
    /// What was left out, such as "100000 removed rows of data".
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Strategy {
    /// Every agent on the whole change.
    Standard,
    /// Module-scoped agent loops, then integration agents.
    Msal,
    /// Every agent, in rounds that each fit the context, riskiest code first.
    Focused,
}
