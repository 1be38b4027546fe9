//! How a model's context is shared between the briefing, what the tools return, and the answer.

use super::answer::all_tools;
use super::{AnswerTool, tools};
use crate::llm::{BYTES_PER_TOKEN, Conversation, Model, Spec, Tool};

/// Kept free for the loop's own notes and the framing of results.
const MARGIN_TOKENS: u64 = 256;

/// How long an answer may be.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputLimit {
    Usual,
    /// After an answer was cut off.
    Longest,
}

/// The bytes that briefing and assignment may take together, for a model that can read the repository.
pub fn max_prompt_bytes(spec: &Spec, system: &str, answers: &[AnswerTool]) -> usize {
    max_prompt_bytes_with(spec, system, &all_tools(tools::definitions(false, true), answers))
}

/// A third of the free space is left for reading, and for repairs.
pub(super) fn max_prompt_bytes_with(spec: &Spec, system: &str, tools: &[Tool]) -> usize {
    reading_bytes(spec, &Conversation::new(tools, system, "", &["", ""])) / 3 * 2
}

/// The bytes of tool results that still leave space for a whole answer.
pub(super) fn reading_bytes(spec: &Spec, conversation: &Conversation) -> usize {
    let taken = conversation.tokens() + spec.max_output_tokens + MARGIN_TOKENS;
    let free = usize::try_from(spec.context_tokens.saturating_sub(taken)).unwrap_or(usize::MAX);
    free.saturating_mul(BYTES_PER_TOKEN)
}

/// The limits on the next answer's length, from the best to the cheapest. None if the context is too full.
///
/// A limit shrinks, to half of the usual one at most, so that a repair still fits a full context.
pub(super) fn output_limits(model: &Model, conversation: &Conversation, wanted: OutputLimit) -> Vec<u64> {
    let spec = model.spec();
    let free = spec.context_tokens.saturating_sub(conversation.tokens());
    if free < spec.max_output_tokens.div_ceil(2) {
        return Vec::new();
    }
    let best = match wanted {
        OutputLimit::Usual => spec.max_output_tokens,
        OutputLimit::Longest => spec.longest_output_tokens,
    };
    let limits = [best, spec.max_output_tokens, model.reduced_output_tokens.min(spec.max_output_tokens)];
    let mut limits = limits.map(|limit| limit.min(free)).to_vec();
    limits.dedup();
    limits
}
