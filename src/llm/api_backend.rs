//! A model that Tribunal calls through its HTTP API, over one of the four wire formats.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rig_core::completion::CompletionResponse;
use rig_core::operation::Completion;
use rig_core::providers::anthropic::wire::{AnthropicConfig, Messages, ToolInputStreaming};
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::gemini::completion::GenerateContent;
use rig_core::providers::openai::OpenAIConfig;
use rig_core::providers::openai::responses_api::wire::Responses;
use rig_core::{DynModel, ProviderError};
use serde_json::json;

use super::adaptation::Adaptation;
use super::endpoint::Endpoint;
use super::error::Rejection;
use super::parameters::{CallOptions, Parameters};
use super::transport::Http;
use super::{CallMonitor, Conversation, Error, Reply, RetryPolicy, Spec};
use crate::config::{Api, ModelSettings};

const STREAMED_TIMEOUT: Duration = Duration::from_secs(3600);
const UNSTREAMED_TIMEOUT: Duration = Duration::from_secs(600);

pub struct ApiBackend {
    spec: Spec,
    endpoint: Arc<Endpoint>,
    client: reqwest::Client,
    streams: bool,
    timeout: Option<Duration>,
    idle_timeout_seconds: Option<u64>,
    /// Those that the provider has accepted, for as long as the process lives.
    adaptations: Mutex<Vec<Adaptation>>,
}

impl ApiBackend {
    pub(super) fn new(settings: &ModelSettings, endpoint: Endpoint, client: reqwest::Client) -> Self {
        Self {
            spec: Spec::of(settings),
            endpoint: Arc::new(endpoint),
            client,
            streams: settings.stream,
            timeout: settings.timeout_seconds.map(Duration::from_secs),
            idle_timeout_seconds: settings.idle_timeout_seconds,
            adaptations: Mutex::default(),
        }
    }

    /// Gets one reply. It sends again only after the provider has rejected a parameter, which costs nothing.
    pub async fn call(
        &self,
        conversation: &Conversation,
        options: CallOptions,
        monitor: Arc<CallMonitor>,
    ) -> Result<Reply, Error> {
        let usual = Parameters::new(self.endpoint.api, &self.spec, conversation, options, self.streams);
        let mut unconfirmed = Vec::new();
        loop {
            let parameters = usual.adapted(self.adaptations().iter().chain(&unconfirmed));
            let http = Http {
                client: self.client.clone(),
                endpoint: Arc::clone(&self.endpoint),
                parameters: parameters.clone(),
                idle_timeout_seconds: self.idle_timeout_seconds,
                monitor: Arc::clone(&monitor),
            };
            let error = match self.send(conversation, http).await {
                Ok(response) => {
                    self.save_adaptations(unconfirmed);
                    let bound = &conversation.lower_bound;
                    return Ok(Reply::of(
                        &self.endpoint,
                        response,
                        conversation.tokens(),
                        bound,
                        parameters.max_output,
                    ));
                }
                Err(error) => error,
            };
            let adaptation = match &error.rejection {
                Some(Rejection::Content(reason)) => {
                    return Ok(Reply::blocked(conversation.tokens(), reason.clone()));
                }
                Some(Rejection::Request(text)) => Adaptation::for_rejection(text, &parameters),
                None => None,
            };
            match adaptation {
                Some(new) if !unconfirmed.iter().any(|tried| new.is_same_kind(*tried)) => {
                    unconfirmed.push(new)
                }
                _ => return Err(error),
            }
        }
    }

    fn adaptations(&self) -> MutexGuard<'_, Vec<Adaptation>> {
        self.adaptations.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn save_adaptations(&self, accepted: Vec<Adaptation>) {
        let mut known = self.adaptations();
        for adaptation in accepted {
            if !known.contains(&adaptation) {
                tracing::warn!(model = self.spec.model, "the provider rejected a parameter; {adaptation}");
                known.push(adaptation);
            }
        }
    }

    async fn send(&self, conversation: &Conversation, http: Http) -> Result<CompletionResponse, Error> {
        let Parameters { max_output, is_streamed, .. } = http.parameters;
        let mut request = conversation.request(max_output);
        if self.endpoint.api == Api::Openai {
            // With nothing stored, rig asks for the reasoning in encrypted form and sends it back.
            request = request.additional_params(json!({ "store": false }));
        }
        let wire = self.wire(http);
        let exchange = async {
            if is_streamed { wire.stream(request)?.finish().await } else { wire.call(request).await }
        };
        let timeout = self.timeout.unwrap_or(if is_streamed { STREAMED_TIMEOUT } else { UNSTREAMED_TIMEOUT });
        let Ok(result) = tokio::time::timeout(timeout, exchange).await else {
            let seconds = timeout.as_secs();
            let reason = format!("the model did not answer in time (timeout_seconds is {seconds})");
            return Err(Error::new(RetryPolicy::Retry { after: None }, true, reason));
        };
        result.map_err(|error| self.error(error))
    }

    /// rig's encoder and decoder for the format. Each decoder takes a whole reply as well as a stream's events.
    fn wire(&self, http: Http) -> DynModel<Completion> {
        let name = self.spec.model.as_str();
        let base = self.endpoint.base();
        match self.endpoint.api {
            Api::Anthropic => {
                let messages = Messages {
                    provider: AnthropicConfig::new("").with_base_url(base),
                    model: name.to_owned(),
                    default_max_tokens: None,
                    // rig has no breakpoint for the briefing, so `cache_marks` sets them all.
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
        }
    }

    fn error(&self, error: ProviderError) -> Error {
        let endpoint = &*self.endpoint;
        let retry = RetryPolicy::Retry { after: None };
        match error {
            ProviderError::Request(source) => match source.downcast_ref::<Error>() {
                Some(ours) => ours.clone(),
                None => Error::unsendable(endpoint, &source.to_string()),
            },
            ProviderError::UnsupportedOption(option) => Error::unsendable(endpoint, &option.to_string()),
            ProviderError::Truncated => Error::unreadable(endpoint, retry, "it ended before it was complete"),
            error => Error::unreadable(endpoint, retry, &error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests;
