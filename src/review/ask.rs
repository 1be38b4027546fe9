//! Answers a person's question about a change. It uses the agents' tools and budget, and cannot affect the verdict.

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
use crate::agent::{Answer, AnswerTool};
use crate::domain::ledger::State;
use crate::domain::{Finding, Stage};

const ROLE: &str = "answerer";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Explanation {
    answer: String,
}

impl Answer for Explanation {
    const TOOL: &str = "submit_answer";
    const DESCRIPTION: &str = "Ends the assignment with your answer.";
}

/// Gives the model's answer, or the reason why there is none. `about` is the finding in whose thread it was asked.
pub async fn ask(
    input: Input<'_>,
    question: &str,
    about: Option<&Finding>,
) -> Result<Result<String, String>, Error> {
    let prepared = match prepare(input.checkout, input.settings, &input.overrides).await {
        Ok(prepared) => prepared,
        Err(PrepareError::Refused(refusal)) => return Ok(Err(refusal.gap.detail)),
        Err(PrepareError::Git(error)) => return Err(error.into()),
    };
    let session =
        Session::open(&input, prepared, RelatedCode::default(), vec![AnswerTool::of::<Explanation>()])
            .await?;
    let runner = &session.judge;
    let change = session.change();

    let open = input.ledger.entries.iter().filter(|entry| entry.state == State::Open);
    let open: String = open
        .map(|it| format!("- {}: {}\n", it.finding.id, FindingText::from(&it.finding).headline()))
        .collect();
    let text = prompts::ANSWERER.fill(context! {
        finding => about.map(|finding| fence(&FindingText::from(finding).in_full())),
        findings => fence(&excerpt(&open, 6000)),
        question => fence(&quote_lines(question)),
    });

    // The diff is included if it fits in one round. Otherwise the model fetches what it needs.
    let items: Vec<_> = change.manifest().items.iter().map(|item| item.id).collect();
    let limits = SizeLimits {
        room: runner.max_prompt_bytes(Stage::Agents),
        assignment: text.len(),
        max_portion: usize::MAX,
        is_swept: false,
    };
    let rounds = session.briefing_builder.rounds(&change.portion(&items), limits, "");
    let mut briefings = session.overviews(Stage::Agents).to_vec();
    if let [only] = rounds.as_slice() {
        briefings.insert(0, only.briefing.clone());
    }

    let request = Request { stage: Stage::Agents, label: ROLE.to_owned(), key: ROLE.to_owned(), text };
    let explanation = runner.ask_first_fit(&briefings, request, async |_: Explanation| None).await?.pop();
    let answer = explanation.map(|explanation| explanation.answer).filter(|answer| !answer.trim().is_empty());
    Ok(answer.ok_or_else(|| match runner.gaps().pop() {
        Some(gap) => gap.detail.trim_start_matches(&format!("{ROLE}: ")).to_owned(),
        None => "the model's answer was empty.".to_owned(),
    }))
}
