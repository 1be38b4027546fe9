//! Changes to a request that a provider's error asks for.

use std::mem::discriminant;

use super::cache_marks::CacheMark;
use super::parameters::{OutputField, Parameters};
use crate::config::{Api, Effort};

/// Smaller numbers in an error are statuses, versions and the like.
const MIN_OUTPUT_LIMIT: u64 = 1000;

/// Anthropic expects a longer answer to outlast the ten minutes that it allows a call that is not streamed.
const MAX_UNSTREAMED_ANTHROPIC_OUTPUT: u64 = 21_333;

const OUTPUT_LIMIT: &[&str] = &[
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
    "maxoutputtokens",
    "maxtokens",
    "maximum tokens",
];
const TOO_HIGH: &[&str] = &[">", "<=", "at most", "maximum", "too large", "less than", "range", "exceed"];
const EFFORT: &[&str] = &["effort", "output_config", "thinkinglevel", "thinking_level", "thinkingconfig"];
const NO_REASONING: &[&str] = &["thinking level", "not support thinking", "'reasoning'", "\"reasoning\""];
/// An error about prompt and answer together names no maximum for the answer.
const PROMPT_TOO: &[&str] = &["prompt", "input", "context"];
const REJECTION: &[&str] = &[
    "support",
    "unknown",
    "unrecognized",
    "unexpected",
    "not allowed",
    "not permitted",
    "must be",
    "cannot",
    "disabled",
    "required",
];
const MUST_STREAM: &[&str] = &["must be set to true", "must be true", "is required", "only support"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub(super) enum Adaptation {
    #[strum(to_string = "answers are now limited to {0} tokens")]
    LowerOutputLimit(u64),
    #[strum(to_string = "the output limit is now sent as {0}")]
    RenameOutputLimit(OutputField),
    #[strum(to_string = "requests are now sent with stream = {0}")]
    Stream(bool),
    #[strum(to_string = "stream_options is now left out")]
    OmitStreamOptions,
    #[strum(to_string = "effort {0} is now left out")]
    OmitEffort(Effort),
    #[strum(to_string = "cache breakpoints are now left out")]
    OmitCacheMarks,
    #[strum(to_string = "prompt_cache_key is now left out")]
    OmitCacheKey,
    #[strum(to_string = "encrypted reasoning is no longer asked for")]
    OmitEncryptedReasoning,
}

impl Adaptation {
    /// What to change in the `sent` request, if the error `text` names a parameter that it had.
    pub fn for_rejection(text: &str, sent: &Parameters) -> Option<Self> {
        let text = text.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        // Validation errors start with "Input should be" and quote an `input`, whatever the field.
        let subject = text.replace("input should", "").replace("'input'", "").replace("\"input\"", "");
        let mentions_outside_validation =
            |phrases: &[&str]| phrases.iter().any(|phrase| subject.contains(phrase));
        let words = words(&text);

        if mentions(OUTPUT_LIMIT) && mentions(TOO_HIGH) && !mentions_outside_validation(PROMPT_TOO) {
            let numbers = words.iter().filter_map(|word| number(word));
            let limit = numbers.filter(|it| (MIN_OUTPUT_LIMIT..sent.max_output).contains(it)).max();
            if let Some(limit) = limit {
                return Some(Self::LowerOutputLimit(limit - u64::from(mentions(&["exclusive"]))));
            }
        }
        let other_field = match sent.output_field {
            OutputField::MaxTokens => OutputField::MaxCompletionTokens,
            OutputField::MaxCompletionTokens => OutputField::MaxTokens,
        };
        let wants_other_field =
            mentions(&[other_field.name()]) || (mentions(&[sent.output_field.name()]) && mentions(REJECTION));
        if sent.api == Api::OpenaiCompatible && wants_other_field && !mentions(TOO_HIGH) {
            return Some(Self::RenameOutputLimit(other_field));
        }
        if sent.is_streamed && sent.asks_for_usage && mentions(&["stream_options", "include_usage"]) {
            return Some(Self::OmitStreamOptions);
        }
        if let Some(effort) = sent.effort
            && (mentions(EFFORT) || mentions(NO_REASONING))
        {
            return Some(Self::OmitEffort(effort));
        }
        if sent.cache_mark.map(CacheMark::field).is_some_and(|field| mentions(&[field, "prompt caching"])) {
            return Some(Self::OmitCacheMarks);
        }
        if sent.cache_key.is_some() && mentions(&["prompt_cache_key"]) {
            return Some(Self::OmitCacheKey);
        }
        if sent.asks_for_encrypted_reasoning && mentions(&["'include'", "encrypted content is not supported"])
        {
            return Some(Self::OmitEncryptedReasoning);
        }
        let names_stream = words.iter().any(|word| matches!(*word, "stream" | "streaming"));
        if names_stream && mentions(if sent.is_streamed { REJECTION } else { MUST_STREAM }) {
            return Some(Self::Stream(!sent.is_streamed));
        }
        None
    }

    pub fn is_same_kind(self, other: Self) -> bool {
        discriminant(&self) == discriminant(&other)
    }
}

/// An id such as `claude-3-haiku-20240307` stays one word, and so does `8,192`.
fn words(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | ','));
    words.map(|word| word.trim_matches(',')).collect()
}

/// `8192` or `8,192`, or the end of the range `1,8192`.
fn number(word: &str) -> Option<u64> {
    match word.rsplit_once(',') {
        Some((_, last)) if last.len() != 3 => last.parse().ok(),
        _ => word.replace(',', "").parse().ok(),
    }
}

impl Parameters {
    /// The parameters as they are sent.
    pub fn adapted<'a>(&self, adaptations: impl Iterator<Item = &'a Adaptation>) -> Self {
        let mut adapted = self.clone();
        for adaptation in adaptations {
            match *adaptation {
                Adaptation::LowerOutputLimit(limit) => adapted.max_output = adapted.max_output.min(limit),
                Adaptation::RenameOutputLimit(field) => adapted.output_field = field,
                Adaptation::Stream(is_streamed) => adapted.is_streamed = is_streamed,
                Adaptation::OmitStreamOptions => adapted.asks_for_usage = false,
                Adaptation::OmitEffort(effort) if adapted.effort == Some(effort) => adapted.effort = None,
                Adaptation::OmitEffort(_) => {}
                Adaptation::OmitCacheMarks => adapted.cache_mark = None,
                Adaptation::OmitCacheKey => adapted.cache_key = None,
                Adaptation::OmitEncryptedReasoning => adapted.asks_for_encrypted_reasoning = false,
            }
        }
        if adapted.api == Api::Anthropic && !adapted.is_streamed {
            adapted.max_output = adapted.max_output.min(MAX_UNSTREAMED_ANTHROPIC_OUTPUT);
        }
        adapted
    }
}

#[cfg(test)]
mod tests;
