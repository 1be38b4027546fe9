//! The requests that each provider rejects as invalid. The lists of fields are those of the makers' SDKs.

use serde_json::Value;

use super::cache::Prefixes;
use super::wire::list;
use super::{Request, Wire, anthropic};

/// The clouds take the version in the body.
const ANTHROPIC_FIELDS: &str = "anthropic_version cache_control container diagnostics inference_geo max_tokens \
    messages metadata model output_config service_tier speed stop_sequences stream system thinking tool_choice tools";
const RESPONSES_FIELDS: &str = "background conversation include input instructions max_output_tokens \
    max_tool_calls metadata model parallel_tool_calls previous_response_id prompt prompt_cache_key \
    prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier store stream stream_options \
    temperature text tool_choice tools top_logprobs top_p truncation user";
const CHAT_FIELDS: &str = "frequency_penalty logit_bias logprobs max_completion_tokens max_tokens messages metadata \
    model n parallel_tool_calls presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention \
    reasoning_effort response_format safety_identifier seed service_tier stop store stream stream_options \
    temperature tool_choice tools top_logprobs top_p user verbosity";
const GEMINI_FIELDS: &str =
    "cachedContent contents generationConfig labels safetySettings systemInstruction toolConfig tools";

/// The only beta that the scripted model knows, for tests of the `headers` setting.
const OPERATORS_BETA: &str = "operators-beta";
const LONGEST_UNSTREAMED_ANSWER: u64 = 21_333;

pub fn objection(request: &Request) -> Option<String> {
    if request.wire == Wire::Anthropic
        && let Some(rule) = anthropic::objection(request)
    {
        return Some(rule.to_owned());
    }
    // Coding CLIs use betas and fields that only their own maker knows.
    if request.is_from_coding_cli() {
        return None;
    }
    unknown_field(request).or_else(|| broken_rule(request).map(String::from))
}

fn unknown_field(request: &Request) -> Option<String> {
    let known = match request.wire {
        Wire::Anthropic => ANTHROPIC_FIELDS,
        Wire::Responses => RESPONSES_FIELDS,
        Wire::Chat if request.gpt_version().is_some() => CHAT_FIELDS,
        // Other servers ignore what they do not know.
        Wire::Chat => return None,
        Wire::Gemini => GEMINI_FIELDS,
    };
    let mut fields = request.body.as_object()?.keys();
    let unknown = fields.find(|field| !known.split_whitespace().any(|known| known == field.as_str()))?;
    Some(format!("Unknown parameter: '{unknown}'."))
}

fn broken_rule(request: &Request) -> Option<&'static str> {
    let body = &request.body;
    let has = |field: &str| !body[field].is_null();
    let marks = |field: &str| {
        let messages = list(&body["messages"]).iter().chain(list(&body["input"]));
        let blocks = messages.flat_map(|message| list(&message["content"]).iter().chain([message]));
        blocks.filter(|block: &&Value| block.get(field).is_some()).count()
    };
    let version = request.gpt_version();
    let is_anthropic = request.wire == Wire::Anthropic;
    let has_unknown_beta =
        request.headers.get_all("anthropic-beta").iter().any(|beta| beta != OPERATORS_BETA);
    let is_long = body["max_tokens"].as_u64() > Some(LONGEST_UNSTREAMED_ANSWER);
    [
        (has_unknown_beta, "Unexpected value for the `anthropic-beta` header."),
        (
            !body["thinking"]["block_binding"].is_null(),
            "thinking.block_binding: Extra inputs are not permitted",
        ),
        (
            is_anthropic && is_long && !request.is_streamed(),
            "An answer of this length may take more than 10 minutes, and cannot be sent whole.",
        ),
        (
            has("stream_options") && !request.is_streamed(),
            "The 'stream_options' parameter is only allowed when 'stream' is enabled.",
        ),
        (
            version >= Some(5.0) && request.wire == Wire::Chat && has("max_tokens"),
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
        ),
        (version.is_some() && marks("cache_control") > 0, "Unknown parameter: 'cache_control'."),
        (
            version.is_some_and(|version| version < 5.6) && marks("prompt_cache_breakpoint") > 0,
            "prompt_cache_breakpoint is not supported on this model.",
        ),
        (
            !is_anthropic && Prefixes::of(request).breakpoints() > 4,
            "A maximum of 4 cache breakpoints may be provided.",
        ),
    ]
    .into_iter()
    .find_map(|(broken, rule)| broken.then_some(rule))
}
