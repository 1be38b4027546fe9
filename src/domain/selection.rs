//! The findings that a command is about.

use serde::{Deserialize, Serialize};

use super::{Finding, FindingId, Severity};

/// Which findings to fix or prove: those named, and those of a severity or worse. With neither, all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub ids: Vec<String>,
    pub severity: Option<Severity>,
}

impl Selection {
    /// The error is the word that is neither an id nor a severity.
    pub fn parse(words: &str) -> Result<Self, String> {
        let mut selection = Self::default();
        for word in words.split([' ', ',']).map(|word| word.trim_matches(['`', '#', '.']).to_lowercase()) {
            let severity = match word.as_str() {
                "" | "all" => continue,
                "critical" => Severity::Critical,
                "important" => Severity::Important,
                "suggestion" | "suggestions" => Severity::Suggestion,
                id if FindingId::is_shaped(id) => {
                    selection.ids.push(word);
                    continue;
                }
                _ => return Err(word),
            };
            selection.severity = Some(selection.severity.map_or(severity, |earlier| earlier.min(severity)));
        }
        Ok(selection)
    }

    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    pub fn names(&self, finding: &Finding) -> bool {
        self.ids.iter().any(|id| id == finding.id.as_str())
    }

    /// The error is an id that none of `open` has.
    pub fn pick(&self, mut open: Vec<Finding>) -> Result<Vec<Finding>, String> {
        if let Some(id) = self.ids.iter().find(|id| open.iter().all(|finding| finding.id.as_str() != *id)) {
            return Err(id.clone());
        }
        open.retain(|finding| {
            self.is_all()
                || self.names(finding)
                || self.severity.is_some_and(|least| finding.severity >= least)
        });
        Ok(open)
    }
}
