//! Tells from a server's count of the prompt whether it silently dropped a part, as Ollama does.
//!
//! The count is compared with a lower bound, never against an average: a line of dashes is one token, and a line of
//! digits is dozens.

use serde::{Deserialize, Serialize};

use super::Tool;

/// How much of the lower bound a count must reach, where nothing else hints at truncation.
const REQUIRED_PERCENT: u64 = 95;
/// Some gateways estimate their counts at this rate, so the lower bound never asks for more.
const CHARS_PER_TOKEN: usize = 4;
/// A count of the full context falls short of it by at most this.
const CONTEXT_SLACK: u64 = 8;
const MIN_CONTEXT: u64 = 2048;

/// A server's count of one prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PromptCount {
    /// Another model has another tokenizer.
    pub model: String,
    pub tokens: u64,
}

/// The fewest tokens that a conversation's next prompt can have.
#[derive(Default)]
pub(super) struct LowerBound {
    text: u64,
    tools: u64,
    /// The model's own turns. They never count towards the bound, as servers may drop the thinking in them.
    answers: u64,
    measured: Option<Measured>,
}

/// What a model's earlier counts say about the next.
struct Measured {
    last: PromptCount,
    /// The most that a count exceeded the bound on its text by.
    surplus: u64,
}

impl LowerBound {
    /// Only what every way of presenting a tool keeps is counted.
    pub fn new(tools: &[Tool]) -> Self {
        let properties = tools.iter().filter_map(|tool| tool.schema["properties"].as_object()).flatten();
        let descriptions = properties.filter_map(|(_, property)| property["description"].as_str());
        let texts = tools.iter().flat_map(|tool| [tool.name, tool.description]);
        let tools = texts.map(fewest_tokens).sum::<u64>() + descriptions.map(fewest_tokens).sum::<u64>();
        Self { tools, ..Self::default() }
    }

    pub fn add_text(&mut self, text: &str) {
        self.text += fewest_tokens(text);
    }

    /// Records the `count` of the prompt so far, and the size of the answer to it.
    pub fn add_answer(&mut self, count: Option<PromptCount>, answer_tokens: u64) {
        if let Some(count) = count {
            let earlier = self.measured_by(&count.model).map_or(0, |measured| measured.surplus);
            let surplus = count.tokens.saturating_sub(self.text + self.answers).max(earlier);
            self.measured = Some(Measured { last: count, surplus });
        }
        self.answers += answer_tokens;
    }

    /// Without the tools, which some gateways do not count.
    pub fn tokens(&self) -> u64 {
        self.text * REQUIRED_PERCENT / 100
    }

    /// `is_exact` says that the server is known to count the whole prompt, tools included, with a real tokenizer.
    pub fn is_truncated(&self, count: &PromptCount, is_exact: bool) -> bool {
        let is_strict = is_exact || is_usual_context_size(count.tokens);
        let required = if is_strict { self.text + self.tools } else { self.tokens() };
        let failed_to_grow = self.measured_by(&count.model).is_some_and(|measured| {
            let expected = (self.text + measured.surplus) * REQUIRED_PERCENT / 100;
            count.tokens == measured.last.tokens || count.tokens < expected
        });
        count.tokens < required || failed_to_grow
    }

    fn measured_by(&self, model: &str) -> Option<&Measured> {
        self.measured.as_ref().filter(|measured| measured.last.model == model)
    }
}

/// Whether a count is exactly what a local server with a full context reports. That shows a loss too small for the
/// lower bound. A whole prompt has such a size about once in a thousand, and is then only split needlessly.
pub(super) fn fills_a_context(count: &PromptCount) -> bool {
    let context = count.tokens.next_power_of_two();
    context >= MIN_CONTEXT && context - count.tokens <= 1
}

fn is_usual_context_size(tokens: u64) -> bool {
    let context = tokens.saturating_sub(CONTEXT_SLACK).next_power_of_two();
    context >= MIN_CONTEXT && context.abs_diff(tokens) <= CONTEXT_SLACK
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Space,
    Symbol,
}

fn class(byte: u8) -> Class {
    match byte {
        b'0'..=b'9' => Class::Digit,
        _ if byte.is_ascii_whitespace() => Class::Space,
        _ if byte.is_ascii_alphabetic() || !byte.is_ascii() => Class::Letter,
        _ => Class::Symbol,
    }
}

/// Tokenizers cut text into words, groups of up to three digits, runs of symbols and indentation, and no token spans
/// two such pieces. The tokenizers of OpenAI, Anthropic and DeepSeek need 7% to 50% more tokens than this for code
/// and prose.
fn fewest_tokens(text: &str) -> u64 {
    let mut runs = text.as_bytes().chunk_by(|a, b| class(*a) == class(*b)).peekable();
    let mut pieces = 0;
    while let Some(run) = runs.next() {
        let next = runs.peek().and_then(|next| next.first()).map(|byte| class(*byte));
        pieces += match run.first().map(|byte| class(*byte)) {
            Some(Class::Letter) => 1,
            Some(Class::Digit) => run.len().div_ceil(3),
            // A line break joins the piece before it, and one space the piece after it.
            Some(Class::Space) => usize::from(run.ends_with(b"  ")),
            // One symbol joins the word after it.
            Some(Class::Symbol) => usize::from(run.len() > 1 || next != Some(Class::Letter)),
            None => 0,
        };
    }
    pieces.min(text.chars().count() / CHARS_PER_TOKEN) as u64
}

#[cfg(test)]
mod tests;
