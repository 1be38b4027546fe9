//! The ways in which a server can differ from a well-behaved provider, whatever the model says.

use std::sync::Arc;

use serde_json::{Value, json};

use super::request::tokens;
use super::{Delivery, Model, Request, Usage, Wire};
use crate::support::wait::lock;

pub const SIGNATURE: &str = "c2lnbmVkIGJ5IHRoZSBzY3JpcHRlZCBtb2RlbA==";
pub const THOUGHT: &str = "Who calls “find_user”?";

type Edit = Arc<dyn Fn(&Request, &mut Value) + Send + Sync>;
type DeliveryRule = Arc<dyn Fn(&Request) -> Option<Delivery> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Quirks {
    edits: Vec<Edit>,
    deliveries: Vec<DeliveryRule>,
    truncation: Option<Truncation>,
}

/// What a server silently does to a prompt of more than this many tokens.
#[derive(Clone, Copy, Debug)]
pub enum Truncation {
    KeepsLast(u64),
    /// As Ollama does: the oldest message goes first, and the system prompt stays.
    DropsBriefing(u64),
}

impl Model {
    /// Changes each reply, in its provider's format, before it is sent or streamed.
    pub fn edits_replies(&self, edit: impl Fn(&Request, &mut Value) + Send + Sync + 'static) {
        lock(&self.state).quirks.edits.push(Arc::new(edit));
    }

    /// Sends the replies for which `rule` returns something in that way, whatever was asked for.
    pub fn delivers(&self, rule: impl Fn(&Request) -> Option<Delivery> + Send + Sync + 'static) {
        lock(&self.state).quirks.deliveries.push(Arc::new(rule));
    }

    /// The script sees only what is left of a prompt, and the reply counts only that.
    pub fn truncates(&self, truncation: Truncation) {
        lock(&self.state).quirks.truncation = Some(truncation);
    }

    /// Each turn with tool calls begins with reasoning, signed where the format has signatures.
    pub fn reasons(&self) {
        self.edits_replies(|request, reply| {
            let (place, block) = match request.wire {
                Wire::Anthropic => {
                    ("content", json!({ "type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE }))
                }
                Wire::Responses => {
                    let id = format!("rs_{}", request.turn);
                    let item =
                        json!({ "type": "reasoning", "id": id, "summary": [], "encrypted_content": SIGNATURE });
                    ("output", item)
                }
                Wire::Chat => {
                    reply["choices"][0]["message"]["reasoning_content"] = json!(THOUGHT);
                    return;
                }
                Wire::Gemini => {
                    reply["candidates"][0]["content"]["parts"][0]["thoughtSignature"] = json!(SIGNATURE);
                    return;
                }
            };
            reply[place].as_array_mut().unwrap().insert(0, block);
        });
    }
}

impl Quirks {
    pub(super) fn truncate(&self, request: &mut Request) {
        let prompt = request.usage.prompt();
        let kept = match self.truncation {
            Some(Truncation::KeepsLast(limit)) if prompt > limit => {
                let mut excess = (prompt - limit) as usize * 4;
                let opening = [&mut request.system, &mut request.briefing, &mut request.assignment];
                for text in opening.into_iter().chain(&mut request.tool_results) {
                    let dropped = text.floor_char_boundary(excess);
                    text.drain(..dropped);
                    excess -= dropped;
                }
                limit
            }
            Some(Truncation::DropsBriefing(limit)) if prompt > limit => {
                prompt - tokens(std::mem::take(&mut request.briefing).len())
            }
            _ => return,
        };
        request.usage = Usage { input: kept, ..Usage::default() };
    }

    pub(super) fn edit(&self, request: &Request, reply: &mut Value) {
        if let Some(Truncation::DropsBriefing(_)) = self.truncation {
            reply["system_fingerprint"] = json!("fp_ollama");
        }
        self.edits.iter().for_each(|edit| edit(request, reply));
    }

    pub(super) fn delivery(&self, request: &Request) -> Delivery {
        let scripted = self.deliveries.iter().rev().find_map(|rule| rule(request));
        scripted.unwrap_or_else(|| Delivery::asked_for(request))
    }
}
