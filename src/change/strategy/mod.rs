//! Chooses how a change is reviewed, from its size and its shape.

mod modules;
mod references;
mod risk;
#[cfg(test)]
mod tests;

use super::{Change, Selection};
use crate::domain::text::count;
use crate::domain::{ItemId, Strategy};
use modules::Module;

/// A change of exactly this many lines is neither small nor large.
const LINE_THRESHOLD: usize = 2_000;
const MAX_STANDARD_FILES: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub strategy: Strategy,
    pub reason: String,
    /// Largest first, with every item in exactly one. Empty unless the strategy is `msal`.
    pub modules: Vec<Module>,
}

impl Change {
    /// How to review `items`, which after a later push are only some of the manifest's.
    pub fn plan(&self, items: &[ItemId]) -> Plan {
        let files = self.select(items);
        let lines: usize = files.iter().map(Selection::lines).sum();
        let plan = |strategy, why: &str, modules| {
            let reason = format!("{} in {}: {why}", count(lines, "changed line"), count(files.len(), "file"));
            Plan { strategy, reason, modules }
        };

        if lines < LINE_THRESHOLD && files.len() <= MAX_STANDARD_FILES {
            let why = format!("under {LINE_THRESHOLD} lines and at most {MAX_STANDARD_FILES} files");
            plan(Strategy::Standard, &why, Vec::new())
        } else if lines < LINE_THRESHOLD {
            plan(Strategy::Focused, &format!("more than {MAX_STANDARD_FILES} files"), Vec::new())
        } else if lines == LINE_THRESHOLD {
            plan(Strategy::Focused, &format!("neither under nor over {LINE_THRESHOLD} lines"), Vec::new())
        } else if let Some(found) = modules::find(self, &files) {
            let why = format!("over {LINE_THRESHOLD} lines, in {} independent modules", found.independent);
            plan(Strategy::Msal, &why, found.modules)
        } else {
            let why = format!("over {LINE_THRESHOLD} lines, but not in independent modules");
            plan(Strategy::Focused, &why, Vec::new())
        }
    }
}
