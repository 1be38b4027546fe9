//! What a request asks for besides its conversation, and how each wire format spells that.

use http::HeaderMap;
use serde_json::{Value, json};

use super::cache_marks::CacheMark;
use super::extras::remove;
use super::{Conversation, Spec};
use crate::config::{Api, Effort};

#[derive(Clone, Copy, Debug)]
pub struct CallOptions {
    pub max_output: u64,
    pub effort: Option<Effort>,
}

#[derive(Clone, Debug)]
pub(super) struct Parameters {
    pub api: Api,
    pub is_streamed: bool,
    /// Chat Completions counts the tokens of a stream only when asked to.
    pub asks_for_usage: bool,
    pub asks_for_encrypted_reasoning: bool,
    pub max_output: u64,
    /// Chat Completions has two names for `max_output`, and most models take only one.
    pub output_field: OutputField,
    pub effort: Option<Effort>,
    pub cache_mark: Option<CacheMark>,
    /// Routes requests with the same prefix to the same cache.
    pub cache_key: Option<String>,
    shared_blocks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum OutputField {
    MaxTokens,
    MaxCompletionTokens,
}

impl OutputField {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// OpenAI's reasoning models, which are the o series and GPT-5 and later, reject the older name.
    fn for_model(id: &str) -> Self {
        let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        let is_early = ["gpt-3", "gpt-4"].iter().any(|early| id.starts_with(early));
        let version = id.strip_prefix("gpt-").or_else(|| id.strip_prefix('o'));
        if version.is_some_and(starts_with_digit) && !is_early {
            Self::MaxCompletionTokens
        } else {
            Self::MaxTokens
        }
    }
}

impl Parameters {
    pub fn new(
        api: Api,
        spec: &Spec,
        conversation: &Conversation,
        options: CallOptions,
        is_streamed: bool,
    ) -> Self {
        let cache_mark = CacheMark::for_model(api, spec);
        let takes_cache_key = api == Api::Openai || cache_mark == Some(CacheMark::Openai);
        Self {
            api,
            is_streamed,
            asks_for_usage: api == Api::OpenaiCompatible,
            asks_for_encrypted_reasoning: api == Api::Openai,
            max_output: options.max_output,
            output_field: OutputField::for_model(spec.dialect.vendor_id.as_deref().unwrap_or(&spec.model)),
            effort: options.effort,
            cache_mark,
            cache_key: takes_cache_key.then(|| conversation.cache_key.clone()),
            shared_blocks: conversation.shared_blocks,
        }
    }

    /// Finishes the request that rig encoded. `body` must be an object.
    pub fn write(&self, headers: &mut HeaderMap, body: &mut Value) {
        match self.api {
            Api::Anthropic => {
                // rig turns on a beta for histories that are edited. Ours only grow, and gateways reject betas.
                headers.remove("anthropic-beta");
                remove(body, "thinking");
                // It also spells out this default, but only for a stream.
                remove(body, "tool_choice");
            }
            Api::Openai if !self.asks_for_encrypted_reasoning => remove(body, "include"),
            Api::Openai => {}
            Api::OpenaiCompatible => {
                remove(body, OutputField::MaxTokens.name());
                remove(body, OutputField::MaxCompletionTokens.name());
                body[self.output_field.name()] = json!(self.max_output);
                if !self.asks_for_usage {
                    remove(body, "stream_options");
                }
            }
            Api::Gemini => {
                if let Some(fields) = body.as_object_mut() {
                    fields.retain(|_, value| !value.is_null());
                }
            }
        }
        if let Some(effort) = self.effort {
            write_effort(self.api, effort, body);
        }
        if let Some(mark) = self.cache_mark {
            mark.write(self.api, self.shared_blocks, body);
        }
        if let Some(key) = &self.cache_key {
            body["prompt_cache_key"] = json!(key);
        }
    }
}

fn write_effort(api: Api, effort: Effort, body: &mut Value) {
    match api {
        Api::Anthropic => body["output_config"] = json!({ "effort": effort }),
        Api::Openai => body["reasoning"] = json!({ "effort": effort }),
        Api::OpenaiCompatible => body["reasoning_effort"] = json!(effort),
        Api::Gemini => {
            let level = match effort {
                Effort::Low => "LOW",
                Effort::Medium => "MEDIUM",
                Effort::High | Effort::Xhigh | Effort::Max => "HIGH",
            };
            body["generationConfig"]["thinkingConfig"] = json!({ "thinkingLevel": level });
        }
    }
}
