//! A change whose defects are known, against which a review can be scored.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{LineRange, RepoPath, Severity, Side};

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub name: String,
    pub source: Source,
    pub base: String,
    pub head: String,
    /// Stands in for a pull request's title and description. Without it, the commit messages do.
    pub description: Option<String>,
    /// Absent if nobody has labelled the change. Empty if it is known to be clean.
    pub expected: Option<Vec<Expected>>,
    /// Present if the case is an escaped bug: a merged change that later needed a fix.
    pub evidence: Option<Evidence>,
}

/// Why a change is believed to have brought in a bug.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    pub kind: EvidenceKind,
    /// The commit that fixed or reverted the change.
    pub fix: String,
    /// The words of its message that name the change, or the model's reason.
    pub reason: String,
    pub lines_from: LinesFrom,
    /// The model that confirmed the change and wrote the label, if one did.
    pub model: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EvidenceKind {
    /// The fix's message names the change.
    Named,
    Revert,
    /// Blame or a mention pointed to the change, and a model confirmed it.
    Confirmed,
}

/// Where a label's lines come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LinesFrom {
    /// The change's lines that the fix edited, or edited next to.
    Blame,
    /// Nothing says where the bug is, so all of the change's code counts.
    WholeChange,
    Model,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeRange {
    pub path: RepoPath,
    #[serde(flatten)]
    pub lines: LineRange,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A repository, or a file of patches that builds one.
    Path(PathBuf),
    Url {
        url: String,
        pull: Option<u64>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Expected {
    pub path: RepoPath,
    pub side: Side,
    #[serde(flatten)]
    pub lines: LineRange,
    /// Further places at which a finding of this one defect counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_at: Vec<CodeRange>,
    pub severity: Option<Severity>,
    pub title: String,
    #[serde(default)]
    pub body: String,
}

impl Expected {
    pub fn places(&self) -> impl Iterator<Item = (&RepoPath, LineRange)> {
        let others = self.also_at.iter().map(|place| (&place.path, place.lines));
        std::iter::once((&self.path, self.lines)).chain(others)
    }
}

/// An expected finding that a review did not report.
pub struct Miss {
    pub case: String,
    pub expected: Expected,
    pub evidence: Option<Evidence>,
    /// Why no agent was given its file, if none was.
    pub unread: Option<String>,
}
