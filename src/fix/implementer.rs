//! The implementer's side of a fix: its assignment, its answer, and its feedback after each round.

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::{FixContext, ROUNDS};
use super::contract;
use crate::agent::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{AgentStore, Answer, Assignment, Deadline, Interrupted, Repository, Runner};
use crate::domain::Stage;
use crate::domain::cross::{GateResult, GateState};
use crate::domain::fix::Fix;
use crate::domain::text::{digest, shorten};
use crate::git::{self, Draft};
use crate::review::Guidance;

const SYSTEM: &str = include_str!("../../prompts/fix/fixer-system.md");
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

pub async fn prepare_assignment(
    context: &FixContext<'_>,
    draft: &Draft,
    contract: &str,
    deadline: &Deadline,
) -> Result<(Runner, Assignment), git::Error> {
    let FixContext { checkout, policy, .. } = *context;
    let change = context.change().await?;
    let paths: Vec<_> = change.files().iter().map(|file| file.path.clone()).collect();
    let guidance = Guidance::load(checkout, policy, &change).await?.for_paths(&paths).join("\n\n");
    let repository = Repository::to_edit(draft.clone(), change);
    let runner = context.runner::<FixSummary>(context.models.clone(), Some(repository), SYSTEM, deadline);
    let room = runner.max_prompt_bytes(Stage::Fixer);
    let files: String = paths.iter().map(|path| format!("- {path}\n")).collect();
    let gates: String =
        policy.fix.gates.iter().map(|(name, command)| format!("- {name}: {command}\n")).collect();
    let briefing = prompts::FIXER_BRIEFING.fill(context! {
        guidance => excerpt(&guidance, room / 4),
        files => fence(&excerpt(&files, room / 16)),
        contract => fence(&quote_lines(contract)),
    });
    let assignment = Assignment {
        stage: Stage::Fixer,
        shared_notes: String::new(),
        label: "fixer".to_owned(),
        key: "fixer".to_owned(),
        briefing: briefing.into(),
        text: prompts::FIXER.fill(context! { gates => fence(&gates) }),
    };
    Ok((runner, assignment))
}

fn red_gates(fix: &Fix) -> impl Iterator<Item = &GateResult> {
    fix.last_judgement().into_iter().flat_map(|it| &it.gates).filter(|gate| gate.state == GateState::Red)
}

/// The feedback after a round. It is checkpointed, because gate output differs between runs and a retry can only replay
/// the next round with identical text.
pub async fn feedback(store: &dyn AgentStore, fix: &Fix) -> Result<String, Interrupted> {
    let problems =
        red_gates(fix).map(|gate| &gate.name).chain(fix.open_tasks().map(|task| &task.issue.title));
    let key = format!("fixer/round {}/{}", fix.rounds.len(), digest(problems.chain([&fix.patch])));
    if let Some(text) = store.load(&key).await? {
        return Ok(text);
    }
    let text = write_feedback(fix);
    store.save(&key, text.clone()).await?;
    Ok(text)
}

/// The red gates of the last round, or else the open blocking issues.
fn write_feedback(fix: &Fix) -> String {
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
