//! What kind of content a changed file holds, which decides how deep its review has to be.

use super::Change;
use super::purpose::{self, Purpose};
use crate::domain::RepoPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    /// Source, tests, CI, settings, guidance for agents, and whatever is not known to be something else.
    Code,
    Prose,
}

impl Content {
    /// For a sentence such as "quick: the change holds only prose and data".
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Prose => "prose",
        }
    }

    /// The least depth at which it is reviewed when the setting is `auto`.
    pub fn depth(self) -> crate::domain::Depth {
        match self {
            Self::Code => crate::domain::Depth::Standard,
            Self::Prose => crate::domain::Depth::Quick,
        }
    }
}

impl Change {
    pub fn content_of(&self, path: &RepoPath) -> Content {
        if purpose::of(path) == Purpose::Documentation { Content::Prose } else { Content::Code }
    }
}
