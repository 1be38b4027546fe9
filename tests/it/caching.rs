//! Agents pay the cached price for what they share, on every provider that has to be told what to cache.

use crate::support::model::Request;
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{Answer, Checkout, ToolCall, Wire};

const MODELS: [(Wire, &str); 4] = [
    (Wire::Anthropic, "claude-sonnet-5-5"),
    (Wire::Chat, "anthropic/claude-sonnet-5-5"),
    (Wire::Responses, "gpt-6.1-sol"),
    (Wire::Chat, "gpt-6.1-sol"),
];

async fn reviewed_by(wire: Wire, model: &str) -> Checkout {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&checkout.model.settings("default", wire));
    checkout.configure(&format!("models.default.model = '{model}'"));
    checkout
}

/// What a request paid the full price for, beyond its own assignment.
fn shared_but_not_cached(request: &Request) -> u64 {
    (request.usage.prompt() - request.usage.cache_read).saturating_sub(request.assignment.len() as u64 / 4)
}

#[tokio::test]
async fn agents_read_the_briefing_and_the_shared_notes_from_the_cache() {
    for (wire, model) in MODELS {
        let mut checkout = reviewed_by(wire, model).await;
        checkout.configure("limits.concurrent_calls = 1");
        checkout.model.finds("pre-audit", sql_injection());

        let report = checkout.review(&["--agents", "bugs,perf"]).await.exits(1).json();

        let requests = checkout.model.requests();
        let [sweep, first, second] = [&requests[0], &requests[1], &requests[2]];
        assert!(second.briefing.len() > sweep.briefing.len() + 200, "there are no shared notes");
        assert!(first.usage.cache_read > sweep.usage.prompt() / 2, "{model}: {:?}", first.usage);
        assert!(shared_but_not_cached(first) > 50, "{model}: {:?}", first.usage);
        assert!(shared_but_not_cached(second) < 20, "{model}: {:?}", second.usage);
        let read: u64 = requests.iter().map(|request| request.usage.cache_read).sum();
        let written: u64 = requests.iter().map(|request| request.usage.cache_write).sum();
        assert_eq!(report["usage"]["cacheReadTokens"], read, "{model}");
        assert_eq!(report["usage"]["cacheWriteTokens"], written, "{model}");
    }
}

#[tokio::test]
async fn each_turn_reads_the_one_before_from_the_cache_within_the_limit_on_breakpoints() {
    for (wire, model) in MODELS {
        let checkout = reviewed_by(wire, model).await;
        checkout.model.finds("pre-audit", sql_injection());
        checkout.model.answers_times("bugs", 3, Answer::Calls(vec![ToolCall::read_file("shop/db.py"); 16]));

        checkout.review(&["--agents", "bugs"]).await.exits(1);

        let turns: Vec<_> = checkout.model.requests_by("bugs").iter().map(|request| request.usage).collect();
        assert_eq!(turns.len(), 4, "{model}");
        assert_eq!([turns[2].cache_read, turns[3].cache_read], [turns[1].prompt(), turns[2].prompt()]);
    }
}

#[tokio::test]
async fn other_models_get_no_marks() {
    for (wire, model) in [(Wire::Responses, "gpt-5.2"), (Wire::Chat, "local-model")] {
        let checkout = reviewed_by(wire, model).await;

        checkout.review(&["--agents", "bugs"]).await.exits(0);

        for request in checkout.model.requests() {
            let body = request.body.to_string();
            assert!(!body.contains("cache_control") && !body.contains("prompt_cache_breakpoint"), "{model}");
        }
    }
}

#[tokio::test]
async fn an_alias_is_sent_what_the_model_that_it_is_like_needs() {
    for (like, mark, limit) in [
        ("gpt-6.1-sol", "prompt_cache_breakpoint", "max_completion_tokens"),
        ("claude-sonnet-5-5", "cache_control", "max_tokens"),
    ] {
        let mut checkout = reviewed_by(Wire::Chat, "reviewer").await;
        checkout.configure(&format!("models.default.like = '{like}'"));

        checkout.review(&["--agents", "bugs"]).await.exits(0);

        let body = checkout.model.requests().remove(0).body;
        assert!(body["messages"][1]["content"][0][mark].is_object() && body[limit].is_u64(), "{like}");
    }
}
