//! A provider's answer, with its many stop reasons sorted into the few that matter.

use rig_core::completion::message::{AssistantContent, Message};
use rig_core::completion::{CompletionResponse, FinishReason, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::endpoint::Endpoint;
use super::error::quote;
use super::{BYTES_PER_TOKEN, ToolCall, estimate_tokens};
use crate::config::Api;
use crate::domain::Tokens;

/// It is stored as a checkpoint, and must continue a conversation in the same way when it is read back.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub stop: Stop,
    pub tokens: Tokens,
    /// The provider did not count, so `tokens` is an estimate.
    pub is_estimated: bool,
    pub(super) message: Option<Message>,
    /// The size of the conversation with this reply in it.
    pub(super) context_tokens: u64,
}

/// Only a finished turn has tool calls, so those of any other cannot be used by mistake.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// The model ended its turn itself. With no calls, it wrote only prose or nothing.
    Finished(Vec<ToolCall>),
    /// It reached the limit on the answer's length.
    CutOff,
    /// It reached the end of the context.
    ContextFull,
    /// The model declined, or the provider's filter stepped in, with the reason if it gave one.
    Refused(Option<String>),
    /// Any other end, in the provider's words.
    Broken(String),
}

impl Reply {
    /// `input` is the estimate of the request's size.
    pub(super) fn of(
        endpoint: &Endpoint,
        response: &CompletionResponse,
        input: u64,
        max_output: u64,
    ) -> Self {
        let output = response.choice.iter().map(replayed_tokens).sum();
        let tokens = tokens(&response.usage, input, output);
        // The provider's count corrects an estimate that was too low, up to a token for every byte.
        let counted = (tokens.total() - tokens.output_tokens).min(input * BYTES_PER_TOKEN as u64);
        Self {
            stop: stop(endpoint, response, max_output),
            tokens,
            is_estimated: response.usage.input_tokens.unwrap_or(0) == 0,
            message: response.message(),
            context_tokens: input.max(counted) + output.max(tokens.output_tokens.min(max_output)),
        }
    }

    pub(super) fn blocked(input: u64) -> Self {
        let tokens = Tokens { input_tokens: input, ..Tokens::default() };
        Self { stop: Stop::Refused(None), tokens, is_estimated: true, message: None, context_tokens: input }
    }
}

fn stop(endpoint: &Endpoint, response: &CompletionResponse, max_output: u64) -> Stop {
    let raw = &response.raw;
    let items = || list(&raw["output"]);
    let message = &raw["choices"][0]["message"];
    // OpenAI's refusals come with an ordinary stop reason.
    let refused = message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty())
        || items()
            .chain([message])
            .flat_map(|item| list(&item["content"]))
            .any(|part| part["type"] == "refusal");
    // llama.cpp's Responses route says `completed` when it is cut off.
    let ran_out = endpoint.api == Api::Openai
        && (response.usage.output_tokens.is_some_and(|tokens| tokens >= max_output)
            || items().any(|item| item["status"] == "incomplete"));
    let broken = |reason: &str| Stop::Broken(quote(endpoint, reason));
    match (raw["stop_reason"].as_str(), response.finish_reason()) {
        (_, Some(FinishReason::ContentFilter)) => Stop::Refused(None),
        _ if refused => Stop::Refused(None),
        (Some("model_context_window_exceeded"), _) => Stop::ContextFull,
        (Some(reason @ "pause_turn"), _) => broken(reason),
        (_, Some(FinishReason::Length)) => Stop::CutOff,
        (_, Some(FinishReason::Other(reason))) => broken(&reason),
        _ if ran_out => Stop::CutOff,
        (_, Some(FinishReason::Stop | FinishReason::ToolCalls)) => {
            match response.error.as_ref().or(response.aborted.as_ref()) {
                Some(reason) => broken(reason),
                None => Stop::Finished(response.tool_calls().cloned().map(ToolCall).collect()),
            }
        }
        _ => broken("no stop reason"),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// No request or answer is empty, so a count of zero is a server that does not count.
fn tokens(usage: &Usage, estimated_input: u64, estimated_output: u64) -> Tokens {
    let sane = |count: Option<u64>| count.filter(|count| *count > 0).map(|count| count.min(u32::MAX.into()));
    let cache_read_tokens = sane(usage.cached_input_tokens).unwrap_or(0);
    let cache_write_tokens = sane(usage.cache_creation_input_tokens).unwrap_or(0);
    let input = sane(usage.input_tokens).unwrap_or(estimated_input);
    Tokens {
        input_tokens: input.saturating_sub(cache_read_tokens + cache_write_tokens),
        cache_read_tokens,
        cache_write_tokens,
        output_tokens: sane(usage.output_tokens).unwrap_or(estimated_output),
    }
}

fn replayed_tokens(block: &AssistantContent) -> u64 {
    let json = match block.native_item() {
        Some(item) => serde_json::to_string(item),
        None => serde_json::to_string(block),
    };
    let text = match block {
        AssistantContent::Text(text) => estimate_tokens(&text.text),
        _ => 0,
    };
    estimate_tokens(&json.unwrap_or_default()).max(text)
}
