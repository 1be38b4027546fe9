//! A change whose defects are known, against which a review can be scored.

use std::path::PathBuf;

use serde::Serialize;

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

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Expected {
    pub path: RepoPath,
    pub side: Side,
    #[serde(flatten)]
    pub lines: LineRange,
    pub severity: Option<Severity>,
    pub title: String,
    #[serde(skip)]
    pub body: String,
}
