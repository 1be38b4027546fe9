//! What a repository remembers from one pull request to the next: dismissals, and maintainers' notes.

use serde::{Deserialize, Serialize};

use super::ledger::{Basis, Decision};
use super::{Finding, MemoryId, PullNumber};

/// For each repository. A further dismissal replaces the oldest one, and a further note is refused.
pub const MAX_DISMISSALS: usize = 200;
pub const MAX_NOTES: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    pub id: MemoryId,
    /// Where it was decided.
    pub pull: PullNumber,
    /// For a note, the reason is its text.
    pub decision: Decision,
    /// Absent for a note.
    pub dismissed: Option<RememberedFinding>,
}

impl Memory {
    /// The decision, as it applies to a later finding.
    pub fn later_decision(&self) -> Decision {
        let basis = Basis::Remembered { entry: self.id, pull: self.pull };
        Decision { basis: Some(basis), ..self.decision.clone() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RememberedFinding {
    pub finding: Finding,
    pub other_titles: Vec<String>,
    pub code: CodeId,
}

/// Identifies some code in a file, whatever its formatting, comments and line numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodeId {
    /// A digest of the tokens of the definition around the code.
    pub definition: String,
    /// The code's own tokens, by their positions among those.
    pub first: usize,
    pub last: usize,
}

impl CodeId {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.definition == other.definition && self.first <= other.last && other.first <= self.last
    }
}
