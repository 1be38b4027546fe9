//! The results of verification.

use crate::domain::Finding;
use crate::review::merge::Group;

/// The outcome for the candidates of one defect.
pub struct Decision {
    pub group: Group,
    pub outcome: Outcome,
}

pub enum Outcome {
    /// The ledger already has this finding.
    Duplicate,
    Refuted(String),
    Upheld(Box<Finding>),
}

impl Outcome {
    pub(super) fn finding(&self) -> Option<&Finding> {
        match self {
            Self::Upheld(finding) => Some(finding),
            Self::Duplicate | Self::Refuted(_) => None,
        }
    }
}

/// A verifier's answer about a merged group.
pub enum VerifierResult {
    Decided(Outcome),
    /// The numbers of the group's parts that are different defects.
    WronglyMerged(Vec<usize>),
}
