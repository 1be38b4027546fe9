//! The implementer's side of a fix: its assignment, its answer, and what it is told when its work comes back.

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{FixContext, ROUNDS, contract};
use crate::agent::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{AgentStore, Answer, AnswerTool, Assignment, Deadline, Interrupted, Repository, Runner};
use crate::domain::Stage;
use crate::domain::cross::{GateResult, GateState};
use crate::domain::fix::Fix;
use crate::domain::text::{digest, shorten};
use crate::git::{self, Draft};
use crate::review::{self, Guidance};

const SYSTEM: &str = include_str!("../../prompts/fix/fixer-system.md");
const MAX_SUMMARY_BYTES: usize = 4000;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    /// For the author: what you changed for each item, and what you left and why.
    summary: String,
}

impl Answer for Account {
    const TOOL: &str = "submit_fix";
    const DESCRIPTION: &str = "Ends your work, and hands your edits over to be tested and reviewed.";
}

impl Account {
    pub fn summary(&self) -> String {
        shorten(self.summary.trim(), MAX_SUMMARY_BYTES)
    }
}

pub async fn engage(
    bench: &FixContext<'_>,
    draft: &Draft,
    contract: &str,
    deadline: &Deadline,
) -> Result<(Runner, Assignment), git::Error> {
    let (checkout, policy) = (bench.checkout, bench.policy);
    let change = review::change_of(checkout.diff(&policy.ignore, &policy.generated).await?).await?;
    let paths: Vec<_> = change.files().iter().map(|file| file.path.clone()).collect();
    let guidance = Guidance::load(checkout, policy, &change).await?.for_paths(&paths).join("\n\n");
    let repository = Repository::to_edit(draft.clone(), change);
    let runner =
        bench.runner(bench.models.clone(), Some(repository), SYSTEM, AnswerTool::of::<Account>(), deadline);
    let room = runner.room(Stage::Fixer);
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
        handover: String::new(),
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

/// What the implementer is told after a round. Gates print other timings on each run, so the text is saved for a
/// later attempt, whose replay of the next round needs the same words.
pub async fn sequel(store: &dyn AgentStore, fix: &Fix) -> Result<String, Interrupted> {
    let problems =
        red_gates(fix).map(|gate| &gate.name).chain(fix.open_tasks().map(|task| &task.issue.title));
    let key = format!("fixer/round {}/{}", fix.rounds.len(), digest(problems.chain([&fix.patch])));
    if let Some(text) = store.load(&key).await? {
        return Ok(text);
    }
    let text = write_sequel(fix);
    store.save(&key, text.clone()).await?;
    Ok(text)
}

/// The red gates of the last round, or else the open fix-tasks.
fn write_sequel(fix: &Fix) -> String {
    let failures: String = red_gates(fix)
        .map(|gate| format!("{} ({}):\n{}", gate.name, gate.detail, quote_lines(&gate.output)))
        .collect();
    let tasks: String = fix
        .open_tasks()
        .map(|task| format!("Task {}:\n{}", task.id, quote_lines(&contract::issue(&task.issue))))
        .collect();
    prompts::FIXER_SEQUEL.fill(context! {
        round => fix.rounds.len() + 1,
        rounds => ROUNDS,
        failures => fence(&failures),
        tasks => fence(&tasks),
    })
}
