use super::*;
use crate::config::Effort;
use crate::llm::routing::DEFAULT_MODEL;

fn spec(provider: &str, model: &str, more: &str) -> Spec {
    Spec::of(&toml::from_str(&format!("provider = '{provider}'\nmodel = '{model}'\n{more}")).unwrap())
}

#[test]
fn the_catalogue_knows_each_makers_models() {
    for (provider, model) in
        [("anthropic", DEFAULT_MODEL), ("openai", "gpt-6.1-sol"), ("gemini", "models/gemini-3.8-flash")]
    {
        let spec = spec(provider, model, "");
        assert!(spec.context_tokens >= 900_000 && spec.prices.is_some(), "{spec:?}");
    }
}

#[test]
fn an_unknown_model_has_no_price_and_a_cautious_context() {
    let local = spec("openai-compatible", "house-model", "base_url = 'http://localhost:8080'");
    assert_eq!((local.context_tokens, local.max_output_tokens), (32_000, 6400));
    assert_eq!(local.cost(Tokens::default()), None);
    assert_eq!(spec("anthropic", "claude-next", "").prices, None);
}

#[test]
fn a_gateway_has_the_makers_limits_but_not_its_prices() {
    let gateway = spec("openai-compatible", DEFAULT_MODEL, "base_url = 'https://gateway.example.com'");
    assert_eq!((gateway.context_tokens, gateway.prices), (1_000_000, None));
}

#[test]
fn settings_win_but_an_answer_leaves_room_for_the_question() {
    let more = "context_tokens = 8000\nmax_output_tokens = 9000\nprices = { input = 4, output = 20 }";
    let spec = spec("anthropic", DEFAULT_MODEL, more);
    assert_eq!((spec.context_tokens, spec.max_output_tokens), (8000, 4000));
    assert_eq!(spec.worst_case(1_000_000, 100_000), Spend::new(1_100_000, 7.0));
}

#[test]
fn the_name_tells_the_family() {
    for (model, family) in [
        ("us.anthropic.claude-opus-5-5", Some("anthropic")),
        ("o3-mini", Some("openai")),
        ("Qwen/Qwen3-Coder-30B", Some("alibaba")),
        ("DeepSeek-R1-Distill-Llama-70B", Some("deepseek")),
        ("ollama/house-model", None),
    ] {
        assert_eq!(spec("openai", model, "").family.as_deref(), family, "{model}");
    }
}

#[test]
fn output_limits_leave_room_for_thinking_where_the_reply_is_streamed() {
    let local = "base_url = 'http://localhost:8080'";
    for (provider, model, more, limits) in [
        ("anthropic", "claude-sonnet-5-6", "", (1_000_000, 64_000, 128_000)),
        ("anthropic", "us.anthropic.claude-sonnet-5-5", "", (1_000_000, 64_000, 128_000)),
        ("openai", "gpt-6.2-sol", "", (922_000, 64_000, 128_000)),
        ("gemini", "gemini-3.8-flash", "", (1_048_576, 64_000, 65_536)),
        ("anthropic", "claude-haiku-4-5", "", (200_000, 40_000, 64_000)),
        ("anthropic", "claude-sonnet-5-6", "context_tokens = 50_000", (50_000, 10_000, 25_000)),
        ("anthropic", "claude-sonnet-5-6", "stream = false", (1_000_000, 20_000, 20_000)),
        ("anthropic", "claude-sonnet-5-6", "max_output_tokens = 900", (1_000_000, 900, 900)),
        ("anthropic", "claude-next", "", (128_000, 25_600, 32_000)),
        ("anthropic", "claude-next", "context_tokens = 500_000", (500_000, 32_000, 32_000)),
        ("openai-compatible", "house-model", local, (32_000, 6400, 8192)),
    ] {
        let spec = spec(provider, model, more);
        let found = (spec.context_tokens, spec.max_output_tokens, spec.longest_output_tokens);
        assert_eq!(found, limits, "{model} {more}");
    }
}

#[test]
fn a_long_prompt_raises_the_price_of_its_own_call_only() {
    let sol = spec("openai", "gpt-6.2-sol", "");
    let call = |input_tokens, cache_read_tokens| Tokens {
        input_tokens,
        cache_read_tokens,
        cache_write_tokens: 0,
        output_tokens: 1000,
    };
    assert_eq!(sol.cost(call(272_000, 0)), Some(0.554));
    assert_eq!(sol.cost(call(100_000, 200_000)), Some(0.455));
    assert_eq!(sol.cost_of_calls(call(100_000, 200_000), 3), Some(0.23));
    assert_eq!(sol.worst_case(400_000, 100_000), Spend::new(500_000, 3.5));
    let own = spec("openai", "gpt-6.2-sol", "prices = { input = 1, output = 0 }");
    assert_eq!(own.cost(call(500_000, 0)), Some(0.5));
}

#[test]
fn like_takes_everything_from_the_entry_that_it_names() {
    let alias =
        spec("openai-compatible", "qwen-alias", "base_url = 'http://localhost'\nlike = 'gpt-6.2-sol'");
    assert_eq!(alias, Spec { model: "qwen-alias".to_owned(), ..spec("openai", "gpt-6.2-sol", "") });
    assert!(alias.dialect.needs_cache_breakpoint);
    assert_eq!(alias.dialect.efforts.last(), Some(&Effort::Max));
    assert!(!spec("openai", "gpt-5.5", "").dialect.needs_cache_breakpoint);
}

#[test]
fn a_listed_gateway_has_its_own_prices_and_the_makers_dialect() {
    let url = "base_url = 'https://openrouter.ai/api/v1'";
    let claude = spec("openai-compatible", "anthropic/claude-sonnet-5.5", url);
    assert_eq!(claude.dialect.vendor_id.as_deref(), Some(DEFAULT_MODEL));
    assert_eq!(claude.prices.map(|prices| prices.base.input), Some(2.0));
}

#[test]
fn a_cloud_charges_the_makers_price_and_more_in_a_region() {
    let dated =
        "base_url = 'https://a.example.com/openai/deployments/d/chat/completions?api-version=2025-04-01'";
    for (provider, model, more, input) in [
        ("vertex", "claude-sonnet-5-6", "", 2.0),
        ("vertex", "claude-sonnet-5-6", "region = 'global'", 2.0),
        ("vertex", "claude-sonnet-5-6", "region = 'us-east5'", 2.2),
        ("bedrock", "global.anthropic.claude-sonnet-5-6", "region = 'us-east-1'", 2.0),
        ("bedrock", "us.anthropic.claude-sonnet-5-6", "region = 'us-east-1'", 2.2),
        ("azure", "gpt-6.2-sol", dated, 2.0),
    ] {
        let prices = spec(provider, model, more).prices;
        assert_eq!(prices.map(|prices| prices.base.input), Some(input), "{provider} {more}");
    }
}
