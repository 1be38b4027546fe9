//! What parsing both versions of a file showed.

use crate::change::syntax::{Definition, Outline};
use crate::domain::{FileStatus, Side};

#[derive(Debug)]
pub struct Analysis {
    pub(super) old: Outline,
    pub(super) new: Outline,
    /// For each line of the hunks, the position of its item among the file's. Context lines have none.
    pub owners: Vec<Option<u32>>,
    /// Every line of the hunks that ends at all ends in CRLF.
    pub is_crlf: bool,
}

impl Analysis {
    pub fn outline(&self, side: Side) -> &Outline {
        match side {
            Side::Old => &self.old,
            Side::New => &self.new,
        }
    }
}

/// A definition that has changed lines, as it was and as it is. The file's own item has neither.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct DefinitionPair {
    pub(super) old: Option<usize>,
    pub(super) new: Option<usize>,
}

impl DefinitionPair {
    pub(super) fn definition(self, analysis: &Analysis) -> Option<&Definition> {
        let new = self.new.map(|index| &analysis.new.definitions[index]);
        new.or(self.old.map(|index| &analysis.old.definitions[index]))
    }

    pub(super) fn status(self) -> Option<FileStatus> {
        match (self.old, self.new) {
            (Some(_), Some(_)) => Some(FileStatus::Modified),
            (Some(_), None) => Some(FileStatus::Deleted),
            (None, Some(_)) => Some(FileStatus::Added),
            (None, None) => None,
        }
    }
}
