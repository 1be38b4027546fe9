//! The implementer's side of a fix: its assignment, its answer, and its feedback after each round.

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::ROUNDS;
use super::contract;
use crate::agent::prompts::{self, fence, quote_lines};
use crate::agent::{Answer, Assignment};
use crate::config::FixPolicy;
use crate::domain::cross::{GateResult, GateState};
use crate::domain::fix::Fix;
use crate::domain::proof::ProofTest;
use crate::domain::text::shorten;
use crate::domain::{RepoPath, Stage};

pub const SYSTEM: &str = include_str!("../../prompts/fix/fixer-system.md");
const MAX_SUMMARY_BYTES: usize = 4000;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FixSummary {
    /// For the author: what you changed for each item, and what you left and why.
    summary: String,
}

impl Answer for FixSummary {
    const TOOL: &str = "submit_fix";
    const DESCRIPTION: &str = "Ends your work, and hands your edits over to be tested and reviewed.";
}

impl FixSummary {
    pub fn summary(&self) -> String {
        shorten(self.summary.trim(), MAX_SUMMARY_BYTES)
    }
}

/// `tests` are those of earlier proofs.
pub fn assignment(briefing: String, policy: &FixPolicy, tests: &[&ProofTest]) -> Assignment {
    let gates: String = policy.gates.iter().map(|(name, command)| format!("- {name}: {command}\n")).collect();
    let tests: String = tests.iter().map(|test| format!("- {}\n", test.path)).collect();
    Assignment {
        stage: Stage::Fixer,
        shared_notes: String::new(),
        label: "fixer".to_owned(),
        key: "fixer".to_owned(),
        briefing: briefing.into(),
        text: prompts::FIXER.fill(context! { gates => fence(&gates), tests => fence(&tests) }),
    }
}

/// For a new conversation that takes over after the rounds that `fix` has finished.
pub fn resumed(assignment: Assignment, fix: &Fix, edited: &[RepoPath]) -> Assignment {
    let files: String = edited.iter().map(|path| format!("- {path}\n")).collect();
    let summary = fix.rounds.last().map(|round| quote_lines(&round.summary)).unwrap_or_default();
    let text = prompts::FIXER_RESUMED.fill(context! {
        assignment => assignment.text,
        files => fence(&files),
        summary => fence(&summary),
        feedback => feedback(fix),
    });
    Assignment { key: format!("fixer after round {}", fix.rounds.len()), text, ..assignment }
}

fn red_gates(fix: &Fix) -> impl Iterator<Item = &GateResult> {
    fix.last_judgement().into_iter().flat_map(|it| &it.gates).filter(|gate| gate.state == GateState::Red)
}

/// The red gates of the last round, or else the open blocking issues.
pub fn feedback(fix: &Fix) -> String {
    let failures: String = red_gates(fix)
        .map(|gate| format!("{} ({}):\n{}", gate.name, gate.detail, quote_lines(&gate.output)))
        .collect();
    let tasks: String = fix
        .open_tasks()
        .map(|task| format!("Task {}:\n{}", task.id, quote_lines(&contract::issue(&task.issue))))
        .collect();
    prompts::FIXER_NEXT_ROUND.fill(context! {
        round => fix.rounds.len() + 1,
        rounds => ROUNDS,
        failures => fence(&failures),
        tasks => fence(&tasks),
    })
}
