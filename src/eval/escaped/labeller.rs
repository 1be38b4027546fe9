//! Asks a model which candidate, if any, brought in the bug that a fix repairs, and to write the label.

use std::sync::Arc;

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::code_change::{CodeChange, Origin};
use crate::agent::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{Answer, Assignment, Failure, MemoryStore, Runner, Setup};
use crate::config::Policy;
use crate::domain::case::{CodeRange, Evidence, EvidenceKind, Expected, LinesFrom};
use crate::domain::text::{one_line, prefix, shorten};
use crate::domain::{LineRange, Progress, RepoPath, Severity, Side, Stage, Usage};
use crate::llm::{Models, Spec};

const SYSTEM: &str = include_str!("../../../prompts/labeller-system.md");
const ASSIGNMENT: &str =
    "Role: labeller\n\nDecide which candidate, if any, brought in the bug, and call `submit_label`.";
/// The labeller has no stage of its own, and runs as this one.
const STAGE: Stage = Stage::Verifier;
const MAX_DIFF_BYTES: usize = 24_000;
/// Any finding on a label's lines matches it, so a wide label would flatter the reviewer.
const MAX_LABEL_LINES: u32 = 40;
const MAX_MESSAGE_BYTES: usize = 3000;

pub struct Labeller {
    models: Models,
    /// Its budget for one review is the budget for all of the labeller's calls.
    policy: Policy,
    store: Arc<MemoryStore>,
    progress: Progress,
    pub usage: Usage,
}

pub struct Confirmed {
    /// The index of the guilty candidate.
    pub candidate: usize,
    pub label: Expected,
    pub evidence: Evidence,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct LabelAnswer {
    /// What the fix repairs, and why this candidate, or none, brought that in.
    reason: String,
    /// Leave it out if the fix repairs no bug, or if no candidate brought it in.
    bug: Option<Bug>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Bug {
    /// The candidate's number.
    candidate: usize,
    /// A file in that candidate's diff.
    path: String,
    /// The faulty lines, by the numbers that its diff gives to added and unchanged lines.
    start_line: u32,
    end_line: u32,
    severity: Severity,
    /// One sentence that says what goes wrong.
    title: String,
    /// The trigger and the harm, as a reviewer of the candidate would have put them.
    body: String,
}

impl Answer for LabelAnswer {
    const TOOL: &str = "submit_label";
    const DESCRIPTION: &str = "Ends the assignment.";
}

impl Bug {
    fn place(&self) -> CodeRange {
        CodeRange {
            path: RepoPath::new(self.path.trim()),
            lines: LineRange { start: self.start_line, end: self.end_line },
        }
    }

    fn objection(&self, candidates: &[CodeChange]) -> Option<String> {
        let Some(candidate) = self.candidate.checked_sub(1).and_then(|index| candidates.get(index)) else {
            return Some(format!("`candidate` must be from 1 to {}.", candidates.len()));
        };
        if self.end_line.saturating_sub(self.start_line) >= MAX_LABEL_LINES {
            return Some(format!("Point to at most {MAX_LABEL_LINES} lines."));
        }
        let is_valid = self.start_line > 0 && candidate.shows(&self.place()) && !self.title.trim().is_empty();
        (!is_valid)
            .then(|| "Give a title, and a file and lines that are in that candidate's own diff.".to_owned())
    }
}

impl Labeller {
    pub fn new(models: Models, policy: Policy, progress: Progress) -> Self {
        Self { models, policy, store: Arc::default(), progress, usage: Usage::default() }
    }

    pub fn spec(&self) -> &Spec {
        self.models.for_stage(STAGE).spec()
    }

    pub(super) async fn confirm(
        &mut self,
        fix: &CodeChange<'_>,
        candidates: &[CodeChange<'_>],
        origins: &[Origin],
    ) -> Result<Option<Confirmed>, Failure> {
        // A fallback model's label would be credited to the wrong model.
        let models = self.models.clone().without_fallback();
        let setup = Setup::without_repository::<LabelAnswer>(
            SYSTEM,
            &self.policy,
            models,
            self.store.clone(),
            self.progress.clone(),
        );
        let runner = Runner::new(setup);
        let assignment = Assignment {
            stage: STAGE,
            shared_notes: String::new(),
            label: format!("labeller {}", prefix(&fix.commit.id, 7)),
            key: fix.commit.id.clone(),
            briefing: briefing(fix, candidates, origins, runner.max_prompt_bytes(STAGE)).into(),
            text: ASSIGNMENT.to_owned(),
        };
        let answers =
            runner.run(assignment, async |answer: LabelAnswer| answer.bug?.objection(candidates)).await;
        self.usage += runner.usage().iter().map(|stage| stage.usage).sum();

        let Some(LabelAnswer { reason, bug: Some(bug) }) = answers?.pop() else { return Ok(None) };
        if let Some(objection) = bug.objection(candidates) {
            return Err(Failure::Unusable(format!("the model's label is not valid ({objection})")));
        }
        let CodeRange { path, lines } = bug.place();
        Ok(Some(Confirmed {
            candidate: bug.candidate - 1,
            label: Expected {
                path,
                side: Side::New,
                lines,
                also_at: Vec::new(),
                severity: Some(bug.severity),
                title: shorten(&one_line(&bug.title), 240),
                body: shorten(bug.body.trim(), 2000),
            },
            evidence: Evidence {
                kind: EvidenceKind::Confirmed,
                fix: fix.commit.id.clone(),
                reason: shorten(&one_line(&reason), 1000),
                lines_from: LinesFrom::Model,
                model: Some(self.spec().model.clone()),
            },
        }))
    }
}

fn briefing(fix: &CodeChange, candidates: &[CodeChange], origins: &[Origin], room: usize) -> String {
    let share = room / (candidates.len() + 2);
    let describe = |change: &CodeChange| {
        let own = origins.iter().filter(|origin| origin.commit == change.commit.id);
        let blamed: Vec<_> = own
            .clone()
            .filter(|it| it.was_removed)
            .take(20)
            .map(|it| format!("{}:{}", it.path, it.line))
            .collect();
        context! {
            message => fence(&quote_lines(&excerpt(&change.commit.message, MAX_MESSAGE_BYTES.min(share / 4)))),
            diff => fence(&excerpt(&change.diff(own), MAX_DIFF_BYTES.min(share * 3 / 4))),
            blamed => fence(&blamed.join(", ")),
        }
    };
    let candidates: Vec<_> = candidates.iter().map(describe).collect();
    prompts::LABELLER_BRIEFING.fill(context! { fix => describe(fix), candidates })
}
