//! Counts a prompt's tokens, and applies Anthropic's rules for caching it.
//!
//! An entry is an exact prefix (tools, system, messages) that ended at a breakpoint. A request finds one at a
//! breakpoint of its own or shortly before it, and only once the answer that wrote it has begun.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use super::request::tokens;
use super::wire::list;
use super::{Request, Usage, Wire};

const LOOK_BACK: usize = 20;
const MIN_TOKENS: u64 = 512;

#[derive(Default)]
pub struct Cache(HashSet<u64>);

/// A prompt, cut after each of its blocks in turn.
pub struct Prefixes(Vec<Prefix>);

struct Prefix {
    hash: u64,
    tokens: u64,
    breakpoint: bool,
}

impl Prefixes {
    pub fn of(request: &Request) -> Self {
        let body = &request.body;
        if request.wire != Wire::Anthropic {
            return Self(vec![Prefix { hash: 0, tokens: tokens(size(body)), breakpoint: false }]);
        }
        let blocks =
            |value| if let &Value::String(_) = value { std::slice::from_ref(value) } else { list(value) };
        let contents = list(&body["messages"]).iter().map(|message| &message["content"]);
        let mut hasher = DefaultHasher::new();
        (&request.model, body["output_config"]["format"].to_string()).hash(&mut hasher);
        let (mut prefixes, mut bytes) = (Vec::new(), 0);
        for mut block in
            [&body["tools"], &body["system"]].into_iter().chain(contents).flat_map(blocks).cloned()
        {
            let marker = block.as_object_mut().and_then(|block| block.remove("cache_control"));
            block.to_string().hash(&mut hasher);
            bytes += size(&block);
            let breakpoint = marker.is_some_and(|marker| !marker.is_null());
            prefixes.push(Prefix { hash: hasher.finish(), tokens: tokens(bytes), breakpoint });
        }
        // A marker on the request as a whole stands for one on its last block.
        if let Some(last) = prefixes.last_mut() {
            last.breakpoint |= !body["cache_control"].is_null();
        }
        Self(prefixes)
    }

    pub fn breakpoints(&self) -> usize {
        self.0.iter().filter(|prefix| prefix.breakpoint).count()
    }

    fn cacheable(&self) -> impl Iterator<Item = (usize, &Prefix)> {
        self.0.iter().enumerate().filter(|(_, prefix)| prefix.breakpoint && prefix.tokens >= MIN_TOKENS)
    }
}

impl Cache {
    pub fn look_up(&self, prefixes: &Prefixes) -> Usage {
        let within_reach =
            prefixes.cacheable().flat_map(|(at, _)| prefixes.0[..=at].iter().rev().take(LOOK_BACK));
        let read = within_reach.filter(|it| self.0.contains(&it.hash)).map(|it| it.tokens).max().unwrap_or(0);
        let cached = prefixes.cacheable().last().map_or(0, |(_, prefix)| prefix.tokens);
        let total = prefixes.0.last().map_or(0, |prefix| prefix.tokens);
        Usage { input: total - cached, cache_read: read, cache_write: cached - read, output: 0 }
    }

    pub fn store(&mut self, prefixes: &Prefixes) {
        self.0.extend(prefixes.cacheable().map(|(_, prefix)| prefix.hash));
    }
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
