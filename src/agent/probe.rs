//! The smallest assignment there is, to see whether a model can be worked with at all.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Answer, AnswerTool, Assignment, Failure, MemoryJournal, Runner, Setup};
use crate::config::{Policy, RepoSettings, Settings};
use crate::domain::Stage;
use crate::git::Scratch;
use crate::llm::Models;

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Ready {
    ready: bool,
}

impl Answer for Ready {
    const TOOL: &str = "submit_ready";
    const DESCRIPTION: &str = "Says that you can call tools.";
}

/// Tries the model of the agents' stage.
pub async fn probe(models: Models, settings: &Settings) -> Result<(), Failure> {
    let runner = Runner::new(Setup {
        models,
        journal: Arc::new(MemoryJournal::default()),
        ceilings: Policy::resolve(settings, &RepoSettings::default()).ceilings,
        deadline: Instant::now() + PATIENCE,
        progress: Arc::new(drop),
        repository: None,
        scratch: Scratch::default(),
        system: "You are checking a connection.".to_owned(),
        answers: vec![AnswerTool::of::<Ready>()],
    });
    let (label, key, text) =
        ("probe".to_owned(), "probe".to_owned(), "Role: probe\n\nCall `submit_ready`.".to_owned());
    let assignment =
        Assignment { stage: Stage::Agents, handover: String::new(), label, key, briefing: "".into(), text };
    match runner.run(assignment, async |_: Ready| None).await {
        Err(Failure::Deadline) => {
            Err(Failure::Unusable("it did not answer in two minutes; check base_url".to_owned()))
        }
        result => result.map(drop),
    }
}
