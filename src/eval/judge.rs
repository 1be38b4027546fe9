//! Asks a model whether a finding and an expected one at the same location describe the same defect.

use std::sync::Arc;

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::matching::Pair;
use crate::agent::prompts::{self, excerpt, fence, quote_lines};
use crate::agent::{AgentStore, Answer, Assignment, Failure, Runner, Setup};
use crate::config::Policy;
use crate::domain::case::Expected;
use crate::domain::text::{digest, one_line};
use crate::domain::{Finding, Progress, Stage, Usage};
use crate::llm::{Models, Spec};

const SYSTEM: &str = include_str!("../../prompts/judge-system.md");
const ASSIGNMENT: &str = "Role: judge\n\nCompare the two remarks, and call `submit_match`.";
/// The judge has no stage of its own, and runs as this one.
const STAGE: Stage = Stage::Verifier;

pub struct Judge {
    models: Models,
    policy: Policy,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Comparison {
    reason: String,
    /// Whether both remarks are about the same problem.
    same: bool,
}

impl Answer for Comparison {
    const TOOL: &str = "submit_match";
    const DESCRIPTION: &str = "Ends the assignment.";
}

impl Judge {
    /// `None` if the operator has no model of that name.
    pub fn named(name: &str, models: &Models, policy: Policy) -> Option<Self> {
        Some(Self { models: models.with_named_model(STAGE, name)?, policy })
    }

    pub fn spec(&self) -> &Spec {
        self.models.for_stage(STAGE).spec()
    }

    /// Keeps the pairs that describe the same defect. Each is judged in its own call, so that verdicts are independent.
    pub(super) async fn filter_matches(
        &self,
        near: &[(Pair, &Finding, &Expected)],
        store: Arc<dyn AgentStore>,
        progress: Progress,
    ) -> (Result<Vec<Pair>, Failure>, Usage) {
        let models = self.models.clone();
        let setup = Setup::without_repository::<Comparison>(SYSTEM, &self.policy, models, store, progress);
        let runner = Runner::new(setup);
        let verdicts = near.iter().enumerate().map(async |(index, &(pair, finding, expected))| {
            // A label with no words has no meaning to compare.
            if expected.title.is_empty() && expected.body.trim().is_empty() {
                return Ok(Some(pair));
            }
            let briefing = briefing(finding, expected, runner.max_prompt_bytes(STAGE));
            let assignment = Assignment {
                stage: STAGE,
                shared_notes: String::new(),
                label: format!("judge {}", index + 1),
                key: digest([&self.spec().model, &briefing]),
                briefing: briefing.into(),
                text: ASSIGNMENT.to_owned(),
            };
            let answers = runner.run(assignment, async |_: Comparison| None).await?;
            Ok(answers.last().is_some_and(|answer| answer.same).then_some(pair))
        });
        let verdicts = futures::future::join_all(verdicts).await;
        let usage = runner.usage().iter().map(|stage| stage.usage).sum();
        (verdicts.into_iter().filter_map(Result::transpose).collect(), usage)
    }
}

fn briefing(finding: &Finding, expected: &Expected, room: usize) -> String {
    let shown = |text: &str| fence(&quote_lines(&excerpt(text, (room / 5).min(4000))));
    let remark = |title: &str, body: &str| {
        // A label's title may be only the start of its body.
        let is_repeat = one_line(body).starts_with(title.trim_end_matches('…'));
        shown(&if is_repeat { body.to_owned() } else { format!("{title}\n\n{body}") })
    };
    prompts::JUDGE_BRIEFING.fill(context! {
        code => shown(&format!("{}:{}\n{}", finding.location.path, finding.location.lines, finding.location.quote)),
        expected => remark(&expected.title, &expected.body),
        found => remark(&finding.title, &finding.body),
    })
}
