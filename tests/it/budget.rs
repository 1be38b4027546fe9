//! Spending is bounded before it happens, reported truly, and kept low by the provider's cache.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::model::Usage;
use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Change, Checkout, Conclusion, ToolCall, Wire, World, assert_says};

/// A dollar for a thousand tokens of any kind, and answers short enough that a reservation is near the bill.
const PRICED: &str = "[models.default]
    max_output_tokens = 500
    prices = { input = 1000, output = 1000, cache_read = 1000, cache_write = 1000 }";

fn usages(checkout: &Checkout) -> Vec<Usage> {
    checkout.model.requests().iter().map(|request| request.usage).collect()
}

fn billed_tokens(checkout: &Checkout) -> u64 {
    usages(checkout).iter().map(|usage| usage.prompt() + usage.output).sum()
}

fn causes(report: &Value) -> Vec<&str> {
    report["gaps"].as_array().unwrap().iter().map(|gap| gap["cause"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn parallel_agents_never_overshoot_a_ceiling() {
    for ceiling in ["max_tokens = 20000\nmax_usd = 100", "max_usd = 20"] {
        let mut checkout = Checkout::of(user_lookup()).await;
        checkout.configure(&format!("{PRICED}\n[defaults.budget]\n{ceiling}"));
        checkout.model.thinks_for(Duration::from_millis(50));

        let report = checkout.review(&[]).await.exits(3).json();

        assert!(causes(&report).contains(&"budget"), "{report}");
        assert!((10_000..=20_000).contains(&billed_tokens(&checkout)), "{}", billed_tokens(&checkout));
    }
}

#[tokio::test]
async fn a_budget_too_small_for_one_call_sends_nothing() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure("defaults.budget.max_tokens = 1000");

    let report = checkout.review(&[]).await.exits(3).json();

    assert!(causes(&report).contains(&"budget"));
    assert_eq!(checkout.model.calls(), 0);
}

#[tokio::test]
async fn running_out_keeps_what_was_found() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&format!("{PRICED}\n[defaults.budget]\nmax_usd = 40"));
    checkout.model.finds("bugs", sql_injection());
    checkout.model.answers("perf", ToolCall::read_file("shop/app.py"));

    let report = checkout.review(&["--agents", "bugs,perf"]).await.json();

    assert!(causes(&report).contains(&"budget"), "{report}");
    assert_ne!(report["outcome"], "passed");
    assert_eq!(report["findings"][0]["title"], sql_injection().title);
}

#[tokio::test]
async fn parallelism_alone_never_exhausts_the_budget() {
    let mut checkout = Checkout::of(user_lookup()).await;
    // Only one reservation fits at a time, and all seven calls together spend far less than the ceiling.
    checkout.configure("models.default.max_output_tokens = 100000\ndefaults.budget.max_tokens = 190000");
    checkout.configure("limits.concurrent_calls = 2");
    checkout.model.thinks_for(Duration::from_millis(20));

    checkout.review(&[]).await.exits(0);
}

#[tokio::test]
async fn a_rejected_attempt_is_free_but_one_that_may_have_been_billed_is_not() {
    let late_error = json!({ "error": { "type": "overloaded_error" } }).to_string();
    for (error, exit) in [(Answer::Error(529), 0), (Answer::Raw(200, Vec::new(), late_error), 3)] {
        let mut checkout = Checkout::of(user_lookup()).await;
        checkout.configure("models.default.max_output_tokens = 100000\ndefaults.budget.max_tokens = 190000");
        checkout.model.answers_times("bugs", 1, error);

        let report = checkout.review(&["--agents", "bugs"]).await.exits(exit).json();

        assert_eq!(causes(&report).contains(&"budget"), exit == 3);
    }
}

#[tokio::test]
async fn a_call_that_times_out_counts_as_spent() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure("models.default = { max_output_tokens = 100000, timeout_seconds = 1 }");
    checkout.configure("defaults.budget.max_tokens = 190000");
    checkout.model.hold(ANY_ROLE);

    let report = checkout.review(&["--agents", "bugs"]).await.exits(3).json();

    assert!(causes(&report).contains(&"budget"), "{report}");
    assert_eq!(report["usage"]["calls"], 1);
}

#[tokio::test]
async fn each_stage_reports_its_tokens_and_cost() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&format!("{PRICED}\n[defaults.budget]\nmax_usd = 100"));
    checkout.model.finds("bugs", sql_injection());

    let report = checkout.review(&["--agents", "bugs,perf"]).await.exits(1).json();

    let stages = report["stages"].as_array().unwrap();
    let calls: Vec<_> = stages.iter().map(|stage| json!([stage["stage"], stage["calls"]])).collect();
    assert_eq!(json!(calls), json!([["pre-audit", 1], ["agents", 2], ["verifier", 1]]));
    let cost: f64 = stages.iter().map(|stage| stage["costUsd"].as_f64().unwrap()).sum();
    assert_eq!((cost * 1000.0).round() as u64, billed_tokens(&checkout));
}

#[tokio::test]
async fn an_unknown_price_is_reported_as_unknown() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));

    let report = checkout.review(&["--agents", "bugs"]).await.exits(0).json();

    assert_eq!(report["usage"].get("costUsd"), Some(&Value::Null));
    assert!(report["usage"]["inputTokens"].as_u64().unwrap() > 0);
}

#[tokio::test]
async fn a_server_that_counts_nothing_is_charged_the_estimate() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));
    checkout.model.script(|request| {
        let arguments = ToolCall::submit_review(&[], &request.item_ids()).arguments.to_string();
        let call = json!({ "id": "c1", "type": "function", "function": { "name": "submit_review", "arguments": arguments } });
        let choice = json!({ "finish_reason": "tool_calls", "message": { "role": "assistant", "tool_calls": [call] } });
        Some(Answer::Raw(200, Vec::new(), json!({ "choices": [choice] }).to_string()))
    });

    let report = checkout.review(&["--agents", "bugs"]).await.exits(0).json();

    let sent: usize = checkout.model.requests().iter().map(|request| request.body.to_string().len()).sum();
    assert!(report["usage"]["inputTokens"].as_u64().unwrap() >= sent as u64 / 4);
    assert!(report["usage"]["outputTokens"].as_u64().unwrap() > 0);
}

#[tokio::test]
async fn the_deadline_ends_calls_in_flight_and_calls_in_the_queue() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure("limits.concurrent_calls = 2\ndefaults.budget.deadline_seconds = 4");
    let panel = ["bugs", "perf", "tests", "security"];
    for role in panel {
        checkout.model.hold(role);
    }

    let report = checkout.review(&["--agents", &panel.join(",")]).await.exits(3).json();

    assert!(causes(&report).contains(&"deadline"), "{report}");
    let sent: usize = panel.iter().map(|role| checkout.model.requests_by(role).len()).sum();
    assert_eq!(sent, 2, "only as many calls as the limit allows are ever in flight");
}

#[tokio::test]
async fn most_input_of_a_500_line_change_is_read_from_the_cache() {
    let function = |number| {
        format!(
            "def discount_{number}(order):\n    total = sum(line.price * line.count for line in order.lines)\n    \
             return total * {number} // 100 if order.customer.is_member else 0\n\n\n"
        )
    };
    let discounts: String = (0..100).map(function).collect();
    let checkout = Checkout::of(Change::new("Add discounts").write("shop/discounts.py", discounts)).await;
    checkout.model.thinks_for(Duration::from_millis(100));

    let report = checkout.review(&[]).await.exits(0).json();

    let read: u64 = usages(&checkout).iter().map(|usage| usage.cache_read).sum();
    let input: u64 = usages(&checkout).iter().map(Usage::prompt).sum();
    println!("{read} of {input} input tokens were read from the cache");
    assert!(read * 100 >= input * 75);
    assert_eq!(report["usage"]["cacheReadTokens"], read);
}

#[tokio::test]
async fn a_long_conversation_reads_its_own_past_from_the_cache() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.answers_times("bugs", 2, Answer::Calls(vec![ToolCall::read_file("shop/app.py"); 12]));

    checkout.review(&["--agents", "bugs"]).await.exits(0);

    let turns: Vec<_> = checkout.model.requests_by("bugs").iter().map(|request| request.usage).collect();
    assert_eq!(turns[0].cache_write, 0, "a first turn may be the last, so it is not worth a write");
    assert_eq!(turns[2].cache_read, turns[1].prompt());
}

#[tokio::test]
async fn each_daily_ceiling_stops_the_service_and_is_named() {
    for setting in ["defaults.budget.daily_tokens", "limits.daily_tokens", "limits.service_daily_tokens"] {
        let world = World::with(&format!("{setting} = 1000")).await;

        let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;

        let whose = if setting.contains("service") { "the service's" } else { "the repository's" };
        assert_says(&pull.check().output(), &[&format!("{whose} budget for today")]);
        assert_eq!(world.model.calls(), 0);
    }
}

#[tokio::test]
async fn a_pull_request_that_has_spent_its_day_stops_and_the_others_go_on() {
    let world = World::start().await;
    world.adopt_settings("budget.pull_daily_usd = 20");
    let pull = world.settled_pull(notes("first"), Conclusion::Success).await;
    world.database.execute("UPDATE daily_spend SET micro_usd = 20000000").await;
    let calls = world.model.calls();

    pull.push(notes("second")).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    let message = ["20.00", "raise budget.pull_daily_usd, or wait until 00:00 UTC"];
    assert_says(&pull.check().output(), &message);
    assert_says(&pull.command("author", "/tribunal ask Why?").await, &message);
    assert_eq!(world.model.calls(), calls);
    assert_eq!(world.database.count("reports WHERE retry_at IS NOT NULL").await, 1);
    world.settled_pull(health_check(), Conclusion::Success).await;
}
