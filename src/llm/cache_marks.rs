//! Tells a provider which prefixes of a prompt to cache.
//!
//! The leading blocks of the first user message are shared between conversations: the briefing, and then the
//! shared notes if there are any.

use serde_json::{Value, json};

use super::Spec;
use crate::config::Api;

const MAX_CLAUDE_MARKS: usize = 4;
/// The fourth is the implicit one at the end of the prompt.
const MAX_OPENAI_MARKS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CacheMark {
    Claude,
    Openai,
}

impl CacheMark {
    /// None for a model that caches without being told, or not at all.
    pub fn for_model(api: Api, spec: &Spec) -> Option<Self> {
        match api {
            Api::Anthropic => Some(Self::Claude),
            Api::OpenaiCompatible if spec.family.as_deref() == Some("anthropic") => Some(Self::Claude),
            Api::Openai | Api::OpenaiCompatible if spec.dialect.needs_cache_breakpoint => Some(Self::Openai),
            Api::Openai | Api::OpenaiCompatible | Api::Gemini => None,
        }
    }

    pub fn field(self) -> &'static str {
        match self {
            Self::Claude => "cache_control",
            Self::Openai => "prompt_cache_breakpoint",
        }
    }

    pub fn write(self, api: Api, shared_blocks: usize, body: &mut Value) {
        let shared = (0..shared_blocks).rev().map(|block| match api {
            // Here each block is a message of its own.
            Api::Openai => format!("/input/{block}/content/0"),
            Api::OpenaiCompatible => format!("/messages/1/content/{block}"),
            Api::Anthropic | Api::Gemini => format!("/messages/0/content/{block}"),
        });
        let (places, mark): (Vec<_>, _) = match self {
            Self::Openai => (shared.take(MAX_OPENAI_MARKS).collect(), json!({ "mode": "explicit" })),
            Self::Claude => {
                wrap_user_texts(body);
                let system = if api == Api::Anthropic { "/system/0" } else { "/messages/0/content/0" };
                let by_priority = turn_ends(body).into_iter().chain(shared).chain([system.to_owned()]);
                (by_priority.take(MAX_CLAUDE_MARKS).collect(), json!({ "type": "ephemeral" }))
            }
        };
        for place in places {
            if let Some(Value::Object(block)) = body.pointer_mut(&place) {
                block.insert(self.field().to_owned(), mark.clone());
            }
        }
    }
}

/// Chat Completions sends a lone text as a string, which cannot carry a mark.
fn wrap_user_texts(body: &mut Value) {
    for message in body["messages"].as_array_mut().into_iter().flatten() {
        if message["role"] == "user" && message["content"].is_string() {
            message["content"] = json!([{ "type": "text", "text": message["content"] }]);
        }
    }
}

/// Where this request ends, and where the one before it did.
///
/// A first turn may be the last, so its end is not worth the price of a write. The end of the turn before is marked
/// because the cache looks back only 20 blocks from a mark, and a turn with many tool calls has more.
fn turn_ends(body: &Value) -> Vec<String> {
    let messages = body["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let is_answer = |message: &Value| message["role"] == "assistant";
    let first_answer = messages.iter().position(is_answer).unwrap_or(messages.len());
    let mut ends = Vec::new();
    for (at, message) in messages.iter().enumerate().skip(first_answer).rev() {
        if is_answer(message) || !messages.get(at + 1).is_none_or(is_answer) {
            continue;
        }
        ends.push(match message["content"].as_array() {
            Some(blocks) => format!("/messages/{at}/content/{}", blocks.len().saturating_sub(1)),
            // A gateway turns a tool's message into one block, so the message carries the mark.
            None => format!("/messages/{at}"),
        });
    }
    ends.truncate(2);
    ends
}
