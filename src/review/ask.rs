//! Answers a person's question about a change. It uses the agents' tools and budget, and cannot affect the verdict.

use std::sync::Arc;

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::briefing::{RelatedCode, SizeLimits};
use super::candidate::FindingText;
use super::input::{Error, Input};
use super::prepare::{PrepareError, prepare};
use super::prompts::{self, excerpt, fence, quote_lines};
use super::session::Session;
use super::stage_runner::Request;
use crate::agent::{Answer, AnswerTool, Interrupted};
use crate::domain::ledger::State;
use crate::domain::{Finding, Stage};
use crate::git;

const ROLE: &str = "answerer";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Explanation {
    answer: String,
}

impl Answer for Explanation {
    const TOOL: &str = "submit_answer";
    const DESCRIPTION: &str = "Ends the assignment with your answer.";
}

/// Why a question or a reply got no answer.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// The model, the budget or the settings are at fault, and the person who asked is told.
    #[error("{0}")]
    Reason(String),
    #[error(transparent)]
    Failed(Error),
}

impl Unanswered {
    pub(super) fn of(session: &Session, label: &str) -> Self {
        Self::Reason(match session.judge.gaps().pop() {
            Some(gap) => gap.detail.trim_start_matches(&format!("{label}: ")).to_owned(),
            None => "the model's answer was empty.".to_owned(),
        })
    }
}

impl From<Interrupted> for Unanswered {
    fn from(error: Interrupted) -> Self {
        Self::Failed(error.into())
    }
}

impl From<git::Error> for Unanswered {
    fn from(error: git::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// `about` is the finding in whose thread it was asked.
pub async fn ask(input: Input<'_>, question: &str, about: Option<&Finding>) -> Result<String, Unanswered> {
    let session = open_session(&input, AnswerTool::of::<Explanation>()).await?;
    let open = input.ledger.entries.iter().filter(|entry| entry.state == State::Open);
    let open: String = open
        .map(|it| format!("- {}: {}\n", it.finding.id, FindingText::from(&it.finding).headline()))
        .collect();
    let text = prompts::ANSWERER.fill(context! {
        finding => about.map(|finding| fence(&FindingText::from(finding).in_full())),
        findings => fence(&excerpt(&open, 6000)),
        question => fence(&quote_lines(question)),
    });

    let briefings = briefings(&session, &text);
    let request = Request { stage: Stage::Agents, label: ROLE.to_owned(), key: ROLE.to_owned(), text };
    let explanation =
        session.judge.ask_first_fit(&briefings, request, async |_: Explanation| None).await?.pop();
    let answer = explanation.map(|explanation| explanation.answer).filter(|answer| !answer.trim().is_empty());
    answer.ok_or_else(|| Unanswered::of(&session, ROLE))
}

pub(super) async fn open_session(input: &Input<'_>, answer: AnswerTool) -> Result<Session, Unanswered> {
    match prepare(input.checkout, input.settings, &input.overrides).await {
        Ok(prepared) => Ok(Session::open(input, prepared, RelatedCode::default(), vec![answer]).await?),
        Err(PrepareError::Refused(refusal)) => Err(Unanswered::Reason(refusal.gap.detail)),
        Err(PrepareError::Git(error)) => Err(error.into()),
    }
}

/// The first has the diff if that fits in one round. Otherwise the model fetches what it needs.
pub(super) fn briefings(session: &Session, assignment: &str) -> Vec<Arc<str>> {
    let change = session.change();
    let items: Vec<_> = change.manifest().items.iter().map(|item| item.id).collect();
    let limits = SizeLimits {
        room: session.judge.max_prompt_bytes(Stage::Agents),
        assignment: assignment.len(),
        max_portion: usize::MAX,
        is_swept: false,
    };
    let rounds = session.briefing_builder.rounds(&change.portion(&items), limits, "");
    let mut briefings = session.overviews(Stage::Agents).to_vec();
    if let [only] = rounds.as_slice() {
        briefings.insert(0, only.briefing.clone());
    }
    briefings
}
