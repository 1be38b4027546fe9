//! The operator's `[required]` table: the weakest gate that a repository may choose.

use super::policy::is_listed;
use super::repository::GateTable;
use crate::domain::verdict::{Gate, Mode, OnIncomplete};

impl GateTable {
    pub(super) fn of(gate: Gate, override_by: &[String]) -> Self {
        Self {
            mode: Some(gate.mode),
            block_on: Some(gate.block_on),
            max_risk: gate.max_risk,
            approve: Some(gate.approve),
            on_incomplete: Some(gate.on_incomplete),
            author_may_dismiss: Some(gate.author_may_dismiss),
            withdraw_on_evidence: Some(gate.withdraw_on_evidence),
            prove: Some(gate.prove),
            override_by: (!override_by.is_empty()).then(|| override_by.to_vec()),
        }
    }

    /// For each key, the stricter of this table's value and the gate's.
    pub(super) fn tighten(&self, gate: Gate) -> Gate {
        Gate {
            mode: if self.mode == Some(Mode::Blocking) { Mode::Blocking } else { gate.mode },
            block_on: self.block_on.map_or(gate.block_on, |required| required.min(gate.block_on)),
            max_risk: [self.max_risk, gate.max_risk].into_iter().flatten().reduce(f64::min),
            on_incomplete: match self.on_incomplete {
                Some(OnIncomplete::Block) => OnIncomplete::Block,
                _ => gate.on_incomplete,
            },
            approve: gate.approve && self.approve != Some(false),
            author_may_dismiss: gate.author_may_dismiss && self.author_may_dismiss != Some(false),
            withdraw_on_evidence: gate.withdraw_on_evidence && self.withdraw_on_evidence != Some(false),
            prove: gate.prove || self.prove == Some(true),
        }
    }

    /// Those of `names` that this table's `override_by` has too, if it is set.
    pub(super) fn allowed_to_override(&self, mut names: Vec<String>) -> Vec<String> {
        if let Some(allowed) = &self.override_by {
            names.retain(|name| is_listed(allowed, name));
        }
        names
    }
}
