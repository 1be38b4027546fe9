//! The engine that proposes changes to a repository's settings, from past reviews and what people did with them.
//!
//! A model suggests. Code states the evidence, writes each diff, and decides what may be proposed.

mod edit;
mod evidence;
pub mod markdown;
mod rules;
mod suggestion;
mod toml_editor;

use std::sync::Arc;

use minijinja::context;
use serde::Serialize;

pub use edit::{Edit, SettingsFile};
pub use evidence::PastReview;

use crate::agent::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{AgentStore, Assignment, Failure, Runner, Setup};
use crate::domain::case::Miss;
use crate::domain::memory::Memory;
use crate::domain::proposal::Proposal;
use crate::domain::text::{digest, shorten};
use crate::domain::{Progress, SCHEMA_VERSION, Stage, Usage};
use crate::llm::Models;
use evidence::{Evidence, short_line};
use suggestion::{Suggestion, Suggestions};

const SYSTEM: &str = include_str!("../../prompts/evolve-system.md");
const ASSIGNMENT: &str = "Role: evolve\n\nWeigh the evidence, and call `submit_proposals`.";
const MAX_PROPOSALS: usize = 5;
/// Suggestions beyond these are not even listed as dropped.
const MAX_SUGGESTIONS: usize = 50;

pub struct Input<'a> {
    /// Newest first.
    pub runs: &'a [PastReview],
    /// What evaluations expected and no review found.
    pub misses: &'a [Miss],
    /// What the repository remembers.
    pub memories: &'a [Memory],
    pub file: &'a SettingsFile<'a>,
    pub models: &'a Models,
    pub store: Arc<dyn AgentStore>,
    pub progress: Progress,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EvolveReport {
    schema_version: u32,
    /// How many reviews the evidence is from.
    runs: usize,
    misses: usize,
    pub proposals: Vec<ProposedEdit>,
    pub dropped: Vec<Dropped>,
    pub notices: Vec<String>,
    usage: Usage,
}

#[derive(Serialize)]
pub struct ProposedEdit {
    #[serde(flatten)]
    pub proposal: Proposal,
    #[serde(skip)]
    pub edit: Edit,
    /// The settings file with the edit made.
    #[serde(skip)]
    pub after: String,
}

#[derive(Serialize)]
pub struct Dropped {
    pub title: String,
    pub reason: String,
}

pub async fn run(
    Input { runs, misses, memories, file, models, store, progress }: Input<'_>,
) -> Result<EvolveReport, Failure> {
    let setup =
        Setup::without_repository::<Suggestions>(SYSTEM, &file.policy, models.clone(), store, progress);
    let runner = Runner::new(setup);
    let evidence = Evidence::of(runs, misses, memories);
    let (briefing, left_out) = briefing(&evidence, file, runner.max_prompt_bytes(Stage::Agents));
    let assignment = Assignment {
        stage: Stage::Agents,
        shared_notes: String::new(),
        label: "evolve".to_owned(),
        key: digest([&briefing, &models.for_stage(Stage::Agents).spec().model]),
        briefing: briefing.into(),
        text: ASSIGNMENT.to_owned(),
    };
    let answer = runner.run(assignment, async |_: Suggestions| None).await?.pop();

    let mut report = EvolveReport {
        schema_version: SCHEMA_VERSION,
        runs: evidence.runs.len(),
        misses: misses.len(),
        proposals: Vec::new(),
        dropped: Vec::new(),
        notices: Vec::new(),
        usage: runner.usage().iter().map(|stage| stage.usage).sum(),
    };
    if left_out > 0 {
        report.notices.push(format!("The model's context had no room for {left_out} of the facts."));
    }
    let mut suggestions: Vec<_> =
        answer.into_iter().flat_map(|it| it.proposals).take(MAX_SUGGESTIONS).collect();
    suggestions.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    for suggestion in &suggestions {
        let title = short_line(&suggestion.title, 200);
        match report.to_proposal(suggestion, &title, &evidence, file) {
            Ok(proposed) => report.proposals.push(proposed),
            Err(reason) => report.dropped.push(Dropped { title, reason: short_line(&reason, 600) }),
        }
    }
    Ok(report)
}

impl EvolveReport {
    fn to_proposal(
        &self,
        suggestion: &Suggestion,
        title: &str,
        evidence: &Evidence,
        file: &SettingsFile,
    ) -> Result<ProposedEdit, String> {
        let rules::ValidSuggestion { edit, facts, narrows } = rules::validate(suggestion, evidence)?;
        let after = file.edited(&edit)?;
        if let Some(same) = self.proposals.iter().find(|proposed| proposed.after == after) {
            return Err(format!("it makes the same change as proposal {}", same.proposal.number));
        }
        if self.proposals.len() == MAX_PROPOSALS {
            return Err(format!("only the {MAX_PROPOSALS} with the highest confidence are kept"));
        }
        let proposal = Proposal {
            number: self.proposals.len() + 1,
            kind: suggestion.kind(),
            title: title.to_owned(),
            reason: shorten(suggestion.reason.trim(), 2000),
            evidence: facts,
            confidence: suggestion.confidence,
            narrows,
            diff: file.diff(&after),
            figures: None,
        };
        Ok(ProposedEdit { proposal, edit, after })
    }
}

/// The briefing, and how many facts did not fit.
fn briefing(evidence: &Evidence, file: &SettingsFile, room: usize) -> (String, usize) {
    let panel = file
        .panel
        .iter()
        .map(|agent| format!("{}:\n{}", agent.name, quote_lines(&short_line(&agent.brief, 500))));
    let mut facts = String::new();
    let mut shown = 0;
    for (index, fact) in evidence.facts.iter().enumerate() {
        let line = format!("[E{}] {}\n", index + 1, fact.in_full);
        if facts.len() + line.len() > (room / 2).min(200_000) {
            break;
        }
        facts += &line;
        shown += 1;
    }
    let text = prompts::EVOLVE_BRIEFING.fill(context! {
        panel => fence(&excerpt(&panel.collect::<String>(), room / 6)),
        settings => fence(&quote_lines(&excerpt(&file.text, (room / 6).min(30_000)))),
        suggests_fixes => file.policy.suggest_fixes,
        facts => fence(&facts),
    });
    (text, evidence.facts.len() - shown)
}
