//! A model that Tribunal calls itself, over one of the four wire formats.

use std::sync::Arc;
use std::time::Duration;

use rig_core::operation::Completion;
use rig_core::providers::anthropic::wire::{AnthropicConfig, Messages, ToolInputStreaming};
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::gemini::completion::GenerateContent;
use rig_core::providers::openai::OpenAIConfig;
use rig_core::providers::openai::responses_api::wire::Responses;
use rig_core::{DynModel, ProviderError};
use serde_json::json;

use super::endpoint::Endpoint;
use super::transport::Http;
use super::{CallMonitor, Conversation, Error, Remedy, Reply, Spec};
use crate::config::{Api, Effort, ModelSettings};

pub struct Direct {
    wire: DynModel<Completion>,
    endpoint: Arc<Endpoint>,
}

#[derive(Clone, Copy, Debug)]
pub struct CallOptions {
    pub max_output: u64,
    pub effort: Option<Effort>,
}

impl Direct {
    pub(super) fn new(
        settings: &ModelSettings,
        _spec: &Spec,
        endpoint: Endpoint,
        client: reqwest::Client,
    ) -> Self {
        let (name, base, endpoint) = (settings.model.as_str(), endpoint.base(), Arc::new(endpoint));
        let timeout = Duration::from_secs(settings.timeout_seconds.unwrap_or(600));
        let http = Http { client, endpoint: Arc::clone(&endpoint), timeout };
        let wire = match endpoint.api {
            Api::Anthropic => {
                let messages = Messages {
                    provider: AnthropicConfig::new("").with_base_url(base),
                    model: name.to_owned(),
                    default_max_tokens: None,
                    // rig has no breakpoint for the briefing, so the transport sets them all.
                    prompt_caching: false,
                    static_prefix_cache_ttl: None,
                    strict_tools: false,
                    tool_input_streaming: ToolInputStreaming::Off,
                };
                rig_core::Model::new(messages, http).erase()
            }
            Api::Openai => {
                let responses = Responses::new(OpenAIConfig::new("").with_base_url(base), name);
                rig_core::Model::new(responses, http).erase()
            }
            Api::OpenaiCompatible => {
                rig_core::Model::new(OpenAIConfig::new("").with_base_url(base).chat(name), http).erase()
            }
            Api::Gemini => {
                let config = GeminiConfig::new("").with_base_url(base);
                rig_core::Model::new(GenerateContent::new(config, name.trim_start_matches("models/")), http)
                    .erase()
            }
        };
        Self { wire, endpoint }
    }

    /// Sends the conversation once.
    pub async fn call(
        &self,
        conversation: &Conversation,
        options: CallOptions,
        _monitor: Arc<CallMonitor>,
    ) -> Result<Reply, Error> {
        let max_output = options.max_output;
        let endpoint = &*self.endpoint;
        let mut request = conversation.request(max_output);
        if endpoint.api == Api::Openai {
            // With nothing stored, rig asks for the reasoning in encrypted form and sends it back.
            let stateless = json!({ "store": false, "prompt_cache_key": conversation.cache_key() });
            request = request.additional_params(stateless);
        }
        match self.wire.call(request).await {
            Ok(response) => Ok(Reply::of(endpoint, &response, conversation.tokens(), max_output)),
            Err(ProviderError::ProviderResponse(error)) if error.refusal => {
                Ok(Reply::blocked(conversation.tokens()))
            }
            Err(ProviderError::Request(source)) => Err(match source.downcast_ref::<Error>() {
                Some(ours) => ours.clone(),
                None => Error::unsendable(endpoint, &source.to_string()),
            }),
            Err(ProviderError::UnsupportedOption(option)) => {
                Err(Error::unsendable(endpoint, &option.to_string()))
            }
            Err(error) => {
                let remedy =
                    if error.is_retryable() { Remedy::Retry { after: None } } else { Remedy::GiveUp };
                Err(Error::unreadable(endpoint, remedy, &error.to_string()))
            }
        }
    }
}
