//! A test assignment that shows whether a model is usable: it must read a long prompt whole, and call a tool.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Assignment, Deadline, Failure, MemoryStore, Runner, Setup};
use crate::config::{Policy, RepoSettings, Settings};
use crate::domain::{Stage, Usage};
use crate::llm::Models;

const TIMEOUT: Duration = Duration::from_secs(300);
/// About 15,000 tokens, which cost a few cents.
const PRICED_PROMPT_BYTES: usize = 60_000;
/// A model without a price is most likely on a local server, whose context may be smaller than the settings say.
const UNPRICED_PROMPT_BYTES: usize = 200_000;
const ASSIGNMENT: &str =
    "Role: probe\n\nCall `submit_ready`, with the check word from the first line above the list.";

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct Ready {
    ready: bool,
    /// The check word. Write "missing" if you cannot see one.
    word: Option<String>,
}

impl Answer for Ready {
    const TOOL: &str = "submit_ready";
    const DESCRIPTION: &str = "Says that you can call tools.";
}

/// Tries the model of the agents' stage, and returns the length of the prompt in kilobytes.
pub async fn probe(models: Models, settings: &Settings) -> Result<usize, Failure> {
    let is_priced = models.for_stage(Stage::Agents).spec().prices.is_some();
    let runner = Runner::new(Setup {
        deadline: Deadline::after(TIMEOUT),
        ..Setup::without_repository::<Ready>(
            "You are checking a connection.",
            &Policy::resolve(settings, &RepoSettings::default()),
            models.without_fallback().without_outage_grace(),
            Arc::new(MemoryStore::default()),
            Arc::new(drop),
        )
    });
    let wanted = if is_priced { PRICED_PROMPT_BYTES } else { UNPRICED_PROMPT_BYTES };
    let bytes = wanted.min(runner.max_prompt_bytes(Stage::Agents));
    let word = format!("maple{}", rand::random_range(1000..10_000));
    let assignment = Assignment {
        stage: Stage::Agents,
        label: "probe".to_owned(),
        key: "probe".to_owned(),
        briefing: long_prompt(&word, bytes).into(),
        shared_notes: String::new(),
        text: ASSIGNMENT.to_owned(),
    };
    let answers = match tokio::time::timeout(TIMEOUT, runner.run(assignment, async |_: Ready| None)).await {
        Ok(Err(Failure::Deadline)) | Err(_) => {
            return Err(Failure::Unusable("it did not answer in five minutes; check base_url".to_owned()));
        }
        Ok(result) => result?,
    };

    // Without the word, the provider's count of the prompt is the evidence. A short count was an overflow above.
    let usage: Usage = runner.usage().iter().map(|stage| stage.usage).sum();
    let read_it_all = match answers.last().and_then(|answer| answer.word.as_ref()) {
        Some(answer) => answer.to_lowercase().contains(&word),
        None => usage.estimated_calls == 0,
    };
    if !read_it_all {
        return Err(Failure::Unusable(format!(
            "it could not repeat a word from the start of a {} kB prompt, so its server may be dropping text. Raise \
             the server's context (Ollama: OLLAMA_CONTEXT_LENGTH), or lower the model's context_tokens",
            bytes / 1000
        )));
    }
    Ok(bytes / 1000)
}

fn long_prompt(word: &str, bytes: usize) -> String {
    let mut prompt = format!("The check word is {word}. The list below only makes this prompt long.\n\n");
    let mut number = 0;
    while prompt.len() < bytes {
        number += 1;
        prompt +=
            &format!("- Entry {number} of the list holds nothing that needs to be read or remembered.\n");
    }
    prompt
}
