use super::*;
use crate::config::{ModelSettings, Provider};
use crate::llm::{CallOptions, Conversation, Spec};

fn adaptation(api: Api, is_streamed: bool, error: &str) -> Option<Adaptation> {
    let spec = Spec::of(&ModelSettings::named(Provider::OpenaiCompatible, "house-model"));
    let options = CallOptions { max_output: 100_000, effort: Some(Effort::Max) };
    let conversation = Conversation::new(&[], "System", "Briefing", &["Assignment"]);
    Adaptation::for_rejection(error, &Parameters::new(api, &spec, &conversation, options, is_streamed))
}

#[test]
fn the_maximum_is_read_from_each_providers_wording() {
    for (error, limit) in [
        ("max_tokens: 100000 > 4096, which is the maximum allowed for claude-3-haiku-20240307", 4096),
        ("Error 400: max_tokens is too large: 100000. This model supports at most 16384 tokens", 16_384),
        ("The maximum tokens you requested exceeds the model limit of 8,192.", 8192),
        (
            "maxOutputTokens value of 100000, supported range is from 1 (inclusive) to 65537 (exclusive)",
            65_536,
        ),
        ("Invalid max_tokens value, the valid range of max_tokens is [1,8192]", 8192),
        ("max_tokens: Input should be less than or equal to 8192", 8192),
        ("`max_tokens` must be less than or equal to `32768`", 32_768),
    ] {
        let found = adaptation(Api::OpenaiCompatible, true, error);
        assert_eq!(found, Some(Adaptation::LowerOutputLimit(limit)), "{error}");
    }
}

#[test]
fn only_a_parameter_that_was_sent_is_changed() {
    for (api, is_streamed, error) in [
        (Api::OpenaiCompatible, true, "The upstream server rejected the request"),
        (Api::OpenaiCompatible, true, "Unknown field: cache_control"),
        (Api::OpenaiCompatible, false, "Unknown field: stream_options"),
        (Api::OpenaiCompatible, false, "stream is not supported"),
        (Api::OpenaiCompatible, true, "prompt (3000) + max_tokens (100000) exceeds 8192"),
        (Api::OpenaiCompatible, true, "max_tokens must be less than the model's maximum"),
        (Api::OpenaiCompatible, true, "The backend closed the stream"),
        (Api::Anthropic, true, "max_tokens: Field required"),
        (Api::Anthropic, true, "messages.1.content.0: Invalid `signature` in `thinking` block"),
    ] {
        assert_eq!(adaptation(api, is_streamed, error), None, "{error}");
    }
}

#[test]
fn a_server_may_demand_a_stream_or_forbid_one() {
    assert_eq!(adaptation(Api::Openai, false, "Stream must be set to true"), Some(Adaptation::Stream(true)));
    let unverified = "Your organization must be verified to stream this model.";
    assert_eq!(adaptation(Api::Openai, true, unverified), Some(Adaptation::Stream(false)));
}
