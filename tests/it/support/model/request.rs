//! A request to the model, in no provider's format.

use axum::http::{HeaderMap, Uri};
use serde_json::Value;

use super::wire::Wire;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub wire: Wire,
    pub model: String,
    /// From the `Role: NAME` line that opens the assignment; empty without one.
    pub role: String,
    pub system: String,
    /// What the first user message says before the assignment.
    pub briefing: String,
    pub assignment: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// How many answers the conversation holds already.
    pub turn: usize,
    /// How many it held when the latest round of a fix began.
    pub first_turn_of_round: usize,
    /// All of the conversation's, oldest first.
    pub tool_results: Vec<String>,
    /// The text of the user's later messages.
    pub reminders: Vec<String>,
    /// What was billed; nothing for a request that got an error or no answer.
    pub usage: Usage,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Neither read from the cache nor written to it.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

/// One piece of a conversation, as a wire format hands it over.
pub(super) enum Part<'a> {
    System(&'a str),
    User(&'a str),
    /// Anything that the model said. Neighbours belong to the same answer.
    Assistant,
    ToolResult(String),
}

pub(super) fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(4) as u64
}

impl Usage {
    pub fn prompt(&self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }
}

impl Request {
    pub(super) fn parse(uri: &Uri, headers: HeaderMap, body: &[u8]) -> Option<Self> {
        let wire = Wire::serving(uri.path())?;
        let body: Value = serde_json::from_slice(body).ok()?;
        let named_in_path = || uri.path().rsplit('/').next()?.split(':').next();
        let model = body["model"].as_str().or_else(named_in_path)?.into();
        let mut request =
            Self { wire, model, tools: wire.tools(&body), uri: uri.clone(), headers, ..Self::default() };

        let (mut opening, mut answering) = (Vec::new(), false);
        for part in wire.parts(&body) {
            let was_answering = std::mem::replace(&mut answering, matches!(part, Part::Assistant));
            match part {
                Part::System(text) => request.system.push_str(text),
                Part::User(text) if request.turn == 0 => opening.push(text),
                Part::User(text) => {
                    let round = request.round();
                    request.reminders.push(text.into());
                    if request.round() > round {
                        request.first_turn_of_round = request.turn;
                    }
                }
                Part::Assistant => request.turn += usize::from(!was_answering),
                Part::ToolResult(text) => request.tool_results.push(text),
            }
        }
        // Some clients join a message's blocks, so the assignment is found by its first line.
        let opening = opening.join("\n");
        let start = opening.rfind("\nRole: ").map(|at| at + 1).or(opening.starts_with("Role: ").then_some(0));
        let (briefing, assignment) = opening.split_at(start.unwrap_or(opening.len()));
        (request.briefing, request.assignment) = (briefing.into(), assignment.into());
        request.role = request.field("Role").unwrap_or_default().into();
        Some(Self { body, ..request })
    }

    pub fn is_streamed(&self) -> bool {
        self.body["stream"] == true || self.uri.path().ends_with(":streamGenerateContent")
    }

    /// A coding CLI streams, and offers none of Tribunal's tools for an answer.
    pub(super) fn is_from_coding_cli(&self) -> bool {
        self.is_streamed() && !self.tools.iter().any(|tool| tool.starts_with("submit_"))
    }

    /// 6.1 for `gpt-6.1-sol`.
    pub(super) fn gpt_version(&self) -> Option<f64> {
        self.model.strip_prefix("gpt-")?.split(['-', 'o']).next()?.parse().ok()
    }

    /// The value of the assignment's first `Name: value` line.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.assignment.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).map(str::trim)
    }

    /// The manifest items in the briefing: the id of each, and the rest of its line.
    pub fn items(&self) -> Vec<(String, String)> {
        let item = |line: &str| {
            let (number, label) = line.trim_start().strip_prefix("[M")?.split_once("] ")?;
            Some((format!("M{}", number.parse::<u32>().ok()?), label.to_owned()))
        };
        self.briefing.lines().filter_map(item).collect()
    }

    /// The entries of a batch-verifier's assignment: the id and the title of each.
    pub fn batch(&self) -> Vec<(String, String)> {
        let entry = |line: &str| {
            let (number, title) = line.strip_prefix("[F")?.split_once("] ")?;
            Some((format!("F{number}"), title.to_owned()))
        };
        self.assignment.lines().filter_map(entry).collect()
    }

    pub fn item_ids(&self) -> Vec<String> {
        self.items().into_iter().map(|(id, _)| id).collect()
    }

    /// Whether the text stands anywhere in what the model was given to read.
    pub fn shows(&self, text: &str) -> bool {
        let opening = [&self.system, &self.briefing, &self.assignment];
        opening.into_iter().chain(&self.tool_results).chain(&self.reminders).any(|part| part.contains(text))
    }
}
