//! A provider's answer, with its many stop reasons sorted into the few that matter.

use rig_core::completion::message::{AssistantContent, Message};
use rig_core::completion::{CompletionResponse, FinishReason};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counts::{Counts, usage_of};
use super::endpoint::Endpoint;
use super::truncation::{LowerBound, PromptCount, fills_a_context};
use super::{BYTES_PER_TOKEN, ToolCall, arguments, estimate_tokens};
use crate::config::Api;
use crate::domain::Tokens;

/// It is stored as a checkpoint, and must continue a conversation in the same way when it is loaded. The names
/// of its fields, and of the variants of [`Stop`], are part of the stored format.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub stop: Stop,
    pub tokens: Tokens,
    /// The provider did not count, so `tokens` is an estimate.
    pub is_estimated: bool,
    pub(super) message: Option<Message>,
    /// The size of the conversation with this reply in it.
    pub(super) context_tokens: u64,
    pub(super) prompt_count: Option<PromptCount>,
}

/// Only a finished turn has tool calls, so those of any other cannot be used by mistake.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stop {
    /// The model ended its turn itself. With no calls, it wrote only prose.
    Finished(Vec<ToolCall>),
    /// It ended its turn with neither text nor a call.
    Empty,
    /// It reached the limit on the answer's length.
    CutOff,
    /// It reached the end of the context.
    ContextFull,
    /// The server dropped a part of the prompt without saying so, and read only `counted` tokens.
    Truncated { counted: u64 },
    /// The model declined, or the provider's filter stepped in, with the reason if it gave one.
    Refused(Option<String>),
    /// Any other stop reason, as the provider gave it.
    Broken(String),
}

impl Reply {
    /// The `response` to a prompt of about `input` tokens.
    pub(super) fn of(
        endpoint: &Endpoint,
        mut response: CompletionResponse,
        input: u64,
        bound: &LowerBound,
        max_output: u64,
    ) -> Self {
        for block in &mut response.choice {
            if let AssistantContent::ToolCall(call) = block {
                arguments::repair(&mut call.function);
            }
        }
        let counts = usage_of(&response.raw).map(|usage| Counts::read(endpoint.api, usage));
        let counts = counts.unwrap_or_default().for_prompt_of(bound.tokens());
        let prompt_count =
            counts.input().map(|tokens| PromptCount { model: response.origin.model.clone(), tokens });

        let is_ollama = response.raw["system_fingerprint"] == "fp_ollama";
        // Local servers offer the vendors' formats too, but there a chance match must not cost a hosted model's turn.
        let is_suspect =
            |count: &PromptCount| endpoint.api == Api::OpenaiCompatible || count.tokens < input * 2 / 3;
        let stop = match (stop(endpoint, &response, max_output), &prompt_count) {
            (stop @ (Stop::Refused(_) | Stop::ContextFull), _) => stop,
            (_, Some(count))
                if bound.is_truncated(count, is_ollama) || (fills_a_context(count) && is_suspect(count)) =>
            {
                Stop::Truncated { counted: count.tokens }
            }
            (stop, _) => stop,
        };

        let output = response.choice.iter().map(replayed_tokens).sum();
        let tokens = counts.tokens(input, output);
        // The provider's count corrects an estimate that was too low, up to a token for every byte.
        let counted = (tokens.total() - tokens.output_tokens).min(input * BYTES_PER_TOKEN as u64);
        Self {
            stop,
            tokens,
            is_estimated: prompt_count.is_none(),
            message: response.message(),
            context_tokens: input.max(counted) + output.max(tokens.output_tokens.min(max_output)),
            prompt_count,
        }
    }

    /// What the model wrote outside its tool calls and its reasoning.
    pub fn prose(&self) -> String {
        let Some(Message::Assistant(message)) = &self.message else { return String::new() };
        let texts = message.content.iter().filter_map(|block| match block {
            AssistantContent::Text(text) => Some(text.text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// The provider's filter rejected a prompt of about `input` tokens.
    pub(super) fn blocked(input: u64, reason: String) -> Self {
        Self {
            stop: Stop::Refused(Some(reason)),
            tokens: Tokens { input_tokens: input, ..Tokens::default() },
            is_estimated: true,
            message: None,
            context_tokens: input,
            prompt_count: None,
        }
    }
}

fn stop(endpoint: &Endpoint, response: &CompletionResponse, max_output: u64) -> Stop {
    let raw = &response.raw;
    // llama.cpp's Responses route says `completed` when it is cut off.
    let ran_out = endpoint.api == Api::Openai
        && (response.usage.output_tokens.is_some_and(|tokens| tokens >= max_output)
            || list(&raw["output"]).any(|item| item["status"] == "incomplete"));
    let broken = |reason: &str| Stop::Broken(endpoint.quote(reason));
    let refused = |reason: Option<String>| Stop::Refused(reason.map(|reason| endpoint.quote(&reason)));
    if let Some(text) = refusal_text(raw) {
        return refused(Some(text.to_owned()));
    }
    match (raw["stop_reason"].as_str(), response.finish_reason()) {
        (_, Some(FinishReason::ContentFilter)) => refused(filter_reason(raw)),
        (Some(reason @ "guardrail_intervened"), _) => refused(Some(reason.to_owned())),
        (Some("model_context_window_exceeded"), _) => Stop::ContextFull,
        (Some(reason @ "pause_turn"), _) => broken(reason),
        (_, Some(FinishReason::Length)) => Stop::CutOff,
        (_, Some(FinishReason::Other(reason))) => broken(&reason),
        _ if ran_out => Stop::CutOff,
        (_, Some(FinishReason::Stop | FinishReason::ToolCalls)) => {
            let calls: Vec<_> = response.tool_calls().cloned().map(ToolCall).collect();
            match response.error.as_ref().or(response.aborted.as_ref()) {
                Some(reason) => broken(reason),
                None if calls.is_empty() && response.text().trim().is_empty() => Stop::Empty,
                None => Stop::Finished(calls),
            }
        }
        _ => broken("no stop reason"),
    }
}

/// OpenAI's refusals come with an ordinary stop reason.
fn refusal_text(raw: &Value) -> Option<&str> {
    let message = &raw["choices"][0]["message"];
    let mut parts = list(&raw["output"]).chain([message]).flat_map(|item| list(&item["content"]));
    match parts.find(|part| part["type"] == "refusal") {
        Some(part) => Some(part["refusal"].as_str().unwrap_or("no reason given")),
        None => message["refusal"].as_str().filter(|refusal| !refusal.is_empty()),
    }
}

/// A category and an explanation, as far as the provider gives them.
fn filter_reason(raw: &Value) -> Option<String> {
    let places = [
        "/stop_details/category",
        "/stop_details/explanation",
        "/candidates/0/finishReason",
        "/candidates/0/finishMessage",
        "/incomplete_details/reason",
        "/choices/0/finish_reason",
    ];
    let parts: Vec<_> = places.into_iter().filter_map(|place| raw.pointer(place)?.as_str()).collect();
    if parts.is_empty() { None } else { Some(parts.join(": ")) }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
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
