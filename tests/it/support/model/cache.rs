//! Counts a prompt's tokens, and applies its provider's rules for caching it.
//!
//! An entry is an exact prefix (tools, system, messages) that ended at a breakpoint. A request finds one at a
//! breakpoint of its own or before it, and only once the answer that wrote it has begun.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::request::tokens;
use super::wire::list;
use super::{Request, Usage, Wire};

#[derive(Clone, Copy, PartialEq)]
enum Rules {
    /// Breakpoints are only where the request marks them, also behind a gateway.
    Claude,
    /// From GPT-5.6 on: where the request marks them, and at its end.
    Gpt,
    /// Before that: everywhere, and a write costs nothing extra.
    EarlyGpt,
    NoCache,
}

#[derive(Default)]
pub struct Cache(HashSet<u64>);

/// A prompt, cut after each of its blocks in turn.
pub struct Prefixes {
    rules: Rules,
    all: Vec<Prefix>,
}

struct Prefix {
    hash: u64,
    tokens: u64,
    breakpoint: bool,
}

impl Rules {
    fn of(request: &Request) -> Self {
        match (request.wire, request.gpt_version()) {
            (Wire::Anthropic, _) => Self::Claude,
            (Wire::Chat, _) if request.model.contains("claude") => Self::Claude,
            (_, Some(version)) if version < 5.6 => Self::EarlyGpt,
            (Wire::Responses, _) | (_, Some(_)) => Self::Gpt,
            (Wire::Chat | Wire::Gemini, None) => Self::NoCache,
        }
    }

    fn mark(self) -> &'static str {
        if self == Self::Claude { "cache_control" } else { "prompt_cache_breakpoint" }
    }

    fn min_tokens(self) -> u64 {
        if self == Self::Claude { 512 } else { 1024 }
    }

    /// In blocks.
    fn look_back(self) -> usize {
        if self == Self::Claude { 20 } else { usize::MAX }
    }
}

impl Prefixes {
    pub fn of(request: &Request) -> Self {
        let (body, rules) = (&request.body, Rules::of(request));
        if rules == Rules::NoCache {
            return Self {
                rules,
                all: vec![Prefix { hash: 0, tokens: tokens(size(body)), breakpoint: false }],
            };
        }
        let mut hasher = DefaultHasher::new();
        (&request.model, body["output_config"]["format"].to_string()).hash(&mut hasher);
        let (mut all, mut bytes) = (Vec::new(), 0);
        for mut block in blocks(body) {
            let marker = block.as_object_mut().and_then(|block| block.shift_remove(rules.mark()));
            block.to_string().hash(&mut hasher);
            bytes += size(&block);
            let breakpoint = rules == Rules::EarlyGpt || marker.is_some_and(|marker| !marker.is_null());
            all.push(Prefix { hash: hasher.finish(), tokens: tokens(bytes), breakpoint });
        }
        // For Claude, a marker on the request as a whole stands for one on its last block.
        if let Some(last) = all.last_mut() {
            last.breakpoint |= rules == Rules::Gpt || !body["cache_control"].is_null();
        }
        Self { rules, all }
    }

    /// How many count against the provider's limit.
    pub fn breakpoints(&self) -> usize {
        match self.rules {
            Rules::Claude | Rules::Gpt => self.all.iter().filter(|prefix| prefix.breakpoint).count(),
            Rules::EarlyGpt | Rules::NoCache => 0,
        }
    }

    fn cacheable(&self) -> impl Iterator<Item = (usize, &Prefix)> {
        let min_tokens = self.rules.min_tokens();
        self.all
            .iter()
            .enumerate()
            .filter(move |(_, prefix)| prefix.breakpoint && prefix.tokens >= min_tokens)
    }
}

impl Cache {
    pub fn look_up(&self, prefixes: &Prefixes) -> Usage {
        let look_back = prefixes.rules.look_back();
        let within_reach =
            prefixes.cacheable().flat_map(|(at, _)| prefixes.all[..=at].iter().rev().take(look_back));
        let read = within_reach.filter(|it| self.0.contains(&it.hash)).map(|it| it.tokens).max().unwrap_or(0);
        let cached = match prefixes.rules {
            Rules::EarlyGpt => read,
            _ => prefixes.cacheable().last().map_or(0, |(_, prefix)| prefix.tokens),
        };
        let total = prefixes.all.last().map_or(0, |prefix| prefix.tokens);
        Usage { input: total - cached, cache_read: read, cache_write: cached - read, output: 0 }
    }

    pub fn store(&mut self, prefixes: &Prefixes) {
        self.0.extend(prefixes.cacheable().map(|(_, prefix)| prefix.hash));
    }
}

/// In the order in which the model reads them. A message without a list of blocks is one block.
fn blocks(body: &Value) -> Vec<Value> {
    let mut blocks = Vec::new();
    let messages = list(&body["messages"]).iter().chain(list(&body["input"]));
    let contents =
        messages.map(|message| if message["content"].is_array() { &message["content"] } else { message });
    for value in [&body["tools"], &body["system"], &body["instructions"]].into_iter().chain(contents) {
        match value {
            Value::Null => {}
            Value::Array(items) => blocks.extend(items.iter().cloned()),
            block => blocks.push(block.clone()),
        }
    }
    blocks
}

/// The bytes that a model would read, without JSON's punctuation and escapes.
fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + size(value)).sum(),
        other => other.to_string().len(),
    }
}
