//! A provider's own count of a call's tokens.

use serde_json::Value;

use crate::config::Api;
use crate::domain::Tokens;

/// No request or answer is empty, so zero stands for a count that the server did not give.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Counts {
    /// With or without the cached tokens, as `is_cache_separate` says.
    prompt: u64,
    cache_read: u64,
    cache_write: u64,
    output: u64,
    is_cache_separate: bool,
    /// A gateway passed Anthropic's cache counts on, and may have passed on its way of counting too.
    may_be_cache_separate: bool,
}

/// The counts in a reply, or in an event of one.
pub(super) fn usage_of(document: &Value) -> Option<&Value> {
    let places = ["/usage", "/usageMetadata", "/message/usage", "/response/usage", "/choices/0/usage"];
    places.into_iter().filter_map(|place| document.pointer(place)).find(|usage| usage.is_object())
}

impl Counts {
    pub fn read(api: Api, usage: &Value) -> Self {
        let count =
            |place: &str| usage.pointer(place).and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into());
        let (claude_read, claude_write) =
            (count("/cache_read_input_tokens"), count("/cache_creation_input_tokens"));
        let (prompt, cache_read, cache_write, output) = match api {
            Api::Anthropic => (count("/input_tokens"), claude_read, claude_write, count("/output_tokens")),
            Api::Openai => (
                count("/input_tokens"),
                count("/input_tokens_details/cached_tokens"),
                count("/input_tokens_details/cache_write_tokens"),
                count("/output_tokens"),
            ),
            Api::OpenaiCompatible => (
                count("/prompt_tokens"),
                claude_read
                    .max(count("/prompt_tokens_details/cached_tokens"))
                    .max(count("/prompt_cache_hit_tokens"))
                    .max(count("/num_cached_tokens")),
                claude_write
                    .max(count("/prompt_tokens_details/cache_write_tokens"))
                    .max(count("/prompt_tokens_details/cache_creation_tokens")),
                count("/completion_tokens"),
            ),
            Api::Gemini => (
                count("/promptTokenCount") + count("/toolUsePromptTokenCount"),
                count("/cachedContentTokenCount"),
                0,
                count("/candidatesTokenCount") + count("/thoughtsTokenCount"),
            ),
        };
        let cached = cache_read + cache_write;
        let total = count("/total_tokens");
        let adds_up_separately = cached > 0 && total == prompt + cached + output;
        let is_cache_separate = api == Api::Anthropic || cached > prompt || adds_up_separately;
        let may_be_cache_separate = claude_read + claude_write > 0;
        // Some servers count thinking only in the total.
        let output =
            if is_cache_separate || prompt == 0 { output } else { output.max(total.saturating_sub(prompt)) };
        Self { prompt, cache_read, cache_write, output, is_cache_separate, may_be_cache_separate }
    }

    /// These counts, with those of an `earlier` event of the stream where they have none.
    pub fn or(self, earlier: Self) -> Self {
        let or = |count, earlier| if count == 0 { earlier } else { count };
        Self {
            prompt: or(self.prompt, earlier.prompt),
            cache_read: or(self.cache_read, earlier.cache_read),
            cache_write: or(self.cache_write, earlier.cache_write),
            output: or(self.output, earlier.output),
            ..self
        }
    }

    /// Decides whether the cached tokens are counted separately, by the `fewest` tokens that the prompt can have.
    pub fn for_prompt_of(self, fewest: u64) -> Self {
        let is_cache_separate =
            self.is_cache_separate || (self.may_be_cache_separate && self.prompt < fewest);
        Self { is_cache_separate, ..self }
    }

    /// The whole prompt, cached or not. A count of one is a placeholder, as zero is.
    pub fn input(self) -> Option<u64> {
        let apart = if self.is_cache_separate { self.cache_read + self.cache_write } else { 0 };
        Some(self.prompt + apart).filter(|input| *input > 1)
    }

    /// With the estimates in the place of any count that is missing.
    pub fn tokens(self, estimated_input: u64, estimated_output: u64) -> Tokens {
        let input = self.input().unwrap_or(estimated_input);
        Tokens {
            input_tokens: input.saturating_sub(self.cache_read + self.cache_write),
            cache_read_tokens: self.cache_read,
            cache_write_tokens: self.cache_write,
            output_tokens: if self.output == 0 { estimated_output } else { self.output },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cached_tokens_count_once_however_a_gateway_reports_them() {
        let expected =
            Tokens { input_tokens: 3000, cache_read_tokens: 2000, cache_write_tokens: 0, output_tokens: 50 };
        let details = json!({ "cached_tokens": 2000 });
        for usage in [
            json!({ "prompt_tokens": 5000, "completion_tokens": 50, "prompt_tokens_details": details }),
            json!({ "prompt_tokens": 5000, "completion_tokens": 50, "cache_read_input_tokens": 2000 }),
            json!({ "prompt_tokens": 3000, "completion_tokens": 50, "cache_read_input_tokens": 2000 }),
            json!({ "prompt_tokens": 3000, "completion_tokens": 50, "total_tokens": 5050, "num_cached_tokens": 2000 }),
            json!({ "prompt_tokens": 5000, "completion_tokens": 9, "total_tokens": 5050, "num_cached_tokens": 2000 }),
        ] {
            let counts = Counts::read(Api::OpenaiCompatible, &usage).for_prompt_of(4000);
            assert_eq!(counts.tokens(0, 0), expected, "{usage}");
        }
    }

    #[test]
    fn a_cached_part_does_not_make_up_for_a_short_count() {
        let usage = json!({ "prompt_tokens": 4096, "prompt_tokens_details": { "cached_tokens": 3000 } });
        assert_eq!(Counts::read(Api::OpenaiCompatible, &usage).for_prompt_of(6000).input(), Some(4096));
    }

    #[test]
    fn the_end_of_a_stream_adds_to_its_start() {
        let start = json!({ "input_tokens": 10, "cache_read_input_tokens": 900, "output_tokens": 1 });
        let end = Counts::read(Api::Anthropic, &json!({ "output_tokens": 70 }));
        let tokens = end.or(Counts::read(Api::Anthropic, &start)).tokens(0, 0);
        assert_eq!((tokens.input_tokens, tokens.cache_read_tokens, tokens.output_tokens), (10, 900, 70));
    }
}
