//! Answers a person's question about a change. It has the agents' tools and budget, and no say over the gate.

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::briefing::{Background, Fit};
use super::candidate::Statement;
use super::prompts::{self, excerpt, fence, quote_lines};
use super::session::Session;
use super::{Error, Job, prepare};
use crate::agent::{Answer, AnswerTool, Assignment};
use crate::domain::ledger::State;
use crate::domain::{Finding, Stage};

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
    job: Job<'_>,
    question: &str,
    about: Option<&Finding>,
) -> Result<Result<String, String>, Error> {
    let prepared = match prepare(job.checkout, job.settings, &job.overrides).await? {
        Ok(prepared) => prepared,
        Err(refusal) => return Ok(Err(refusal.gap.detail)),
    };
    let session =
        Session::open(&job, prepared, Background::default(), vec![AnswerTool::of::<Explanation>()]).await?;
    let (runner, change) = (&session.judging, session.change());

    let open = job.ledger.entries.iter().filter(|entry| entry.state == State::Open);
    let open: String = open
        .map(|it| format!("- {}: {}\n", it.finding.id, Statement::from(&it.finding).headline()))
        .collect();
    let text = prompts::ANSWERER.fill(context! {
        finding => about.map(|finding| fence(&Statement::from(finding).in_full())),
        findings => fence(&excerpt(&open, 6000)),
        question => fence(&quote_lines(question)),
    });

    // The diff comes along if it fits in one piece. Otherwise the model fetches what the question needs.
    let items: Vec<_> = change.manifest().items.iter().map(|item| item.id).collect();
    let fit = Fit {
        room: runner.room(Stage::Agents),
        assignment: text.len(),
        max_portion: usize::MAX,
        is_swept: false,
    };
    let rounds = session.briefer.rounds(&change.portion(&items), fit, "");
    let whole = rounds.first().filter(|_| rounds.len() == 1).map(|round| round.briefing.clone());
    let briefings: Vec<_> = whole.into_iter().chain(session.overviews(Stage::Agents)).collect();

    let name = || "answerer".to_owned();
    let assignment = |briefing| Assignment {
        stage: Stage::Agents,
        handover: String::new(),
        label: name(),
        key: name(),
        briefing,
        text: text.clone(),
    };
    let explanation = runner.ask_under(&briefings, assignment, async |_: Explanation| None).await?.pop();
    let answer = explanation.map(|explanation| explanation.answer).filter(|answer| !answer.trim().is_empty());
    Ok(answer.ok_or_else(|| match runner.gaps().pop() {
        Some(gap) => gap.detail.trim_start_matches(&format!("{}: ", name())).to_owned(),
        None => "the model's answer was empty.".to_owned(),
    }))
}
