//! Rate limits, outages and restarts cost time, and never a turn that was paid for.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use crate::support::model::Model;
use crate::support::samples::{
    INJECTION_GATE, PANEL, health_check, notes, parameterise, sql_injection, user_lookup,
};
use crate::support::throttle::Throttle;
use crate::support::wait::{Hold, lock, until};
use crate::support::{ANY_ROLE, Answer, Checkout, Conclusion, ToolCall, Wire, World, assert_says, only};

fn throttled(seconds: &'static str) -> Answer {
    let error = json!({ "error": { "type": "rate_limit_error", "message": "Slow down" } });
    Answer::Raw(429, vec![("retry-after", seconds)], error.to_string())
}

fn turns(model: &Model, role: &str) -> Vec<usize> {
    model.requests_by(role).iter().map(|request| request.turn).collect()
}

/// The role reads a file in each of its first four turns.
fn reads_four_times(model: &Model, role: &'static str) {
    model.script(move |request| {
        (request.role == role && request.turn < 4).then(|| ToolCall::read_file("shop/db.py").into())
    });
}

fn fails_once_in_fifth_turn(model: &Model, role: &'static str, error: Answer) {
    let has_failed = AtomicBool::new(false);
    model.script(move |request| {
        (request.role == role && request.turn == 4 && !has_failed.swap(true, SeqCst)).then(|| error.clone())
    });
}

fn paid_calls(model: &Model) -> usize {
    model.requests().iter().filter(|request| request.usage.output > 0).count()
}

#[tokio::test]
async fn after_kill_9_in_the_fifth_turn_the_first_four_are_not_sent_again() {
    let world = World::start().await;
    reads_four_times(&world.model, "pre-audit");
    let (model, fifth_turn) = (world.model.clone(), Arc::new(Mutex::new(None::<Hold>)));
    let hold = fifth_turn.clone();
    world.model.script(move |request| {
        if request.turn == 3 {
            lock(&hold).get_or_insert_with(|| model.hold("pre-audit"));
        }
        None
    });
    let pull = world.open_pull(user_lookup()).await;
    let fifth_turn = world.until("the fourth turn is answered", async || lock(&fifth_turn).clone()).await;
    fifth_turn.reached().await;

    world.kill();
    pull.comment("author", "A comment that arrives meanwhile changes no prompt.").await;
    fifth_turn.release();
    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(turns(&world.model, "pre-audit"), [0, 1, 2, 3, 4, 4]);
    let requests = world.model.requests_by("pre-audit");
    assert_eq!(requests[4].body, requests[5].body);
}

#[tokio::test]
async fn a_review_that_is_postponed_or_retried_goes_on_from_its_last_turn() {
    for wire in Wire::ALL {
        let settings = "worker.model_outage_seconds = 0";
        let world = World::set_up(crate::support::Setup { wire, settings, ..Default::default() }).await;
        reads_four_times(&world.model, "code-reviewer");
        fails_once_in_fifth_turn(&world.model, "code-reviewer", throttled("600"));
        let pull = world.open_pull(user_lookup()).await;
        let postponed = "tasks WHERE kind = 'review' AND state = 'queued' AND epoch > 0";
        world
            .until("it is postponed", async || (world.database.count(postponed).await == 1).then_some(()))
            .await;

        world.database.execute("UPDATE tasks SET due_at = 0 WHERE state = 'queued'").await;

        assert_eq!(pull.settled_check().await, Conclusion::Success);
        assert_eq!(turns(&world.model, "code-reviewer"), [0, 1, 2, 3, 4, 4], "{wire:?}");
    }
}

#[tokio::test]
async fn a_conversation_that_failed_is_not_replayed() {
    for failure in [Answer::Refusal, Answer::Prose("Looks fine.".into())] {
        let world = World::start().await;
        world.model.answers("code-reviewer", failure);
        let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
        world.model.forget_script();

        pull.comment("maintainer", "/tribunal review").await;
        world.idle().await;

        assert_eq!(pull.settled_check().await, Conclusion::Success);
    }
}

#[tokio::test]
async fn the_command_line_waits_for_a_throttle_says_so_and_does_not_count_it() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure("defaults.budget.deadline_seconds = 10");
    checkout.model.answers_times("pre-audit", 5, throttled("2"));

    let output = checkout.review(&["--agents", "bugs"]).await.exits(0);

    assert_says(&output.stderr, &["pre-audit: waiting for the provider's rate limit"]);
    assert_eq!(paid_calls(&checkout.model), 2);
}

#[tokio::test]
async fn the_command_line_waits_out_a_short_outage_and_says_so() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure("worker.model_outage_seconds = 600");
    checkout.model.answers_times("bugs", 3, Answer::Error(529));

    let output = checkout.review(&["--agents", "bugs"]).await.exits(0);

    assert_says(&output.stderr, &["bugs: waiting to retry a call that the provider failed"]);
}

#[tokio::test]
async fn an_outages_grace_starts_with_the_outage_however_old_the_task_is() {
    let world = World::with("worker.model_outage_seconds = 600").await;
    let first_call = world.model.hold("pre-audit");
    world.model.answers_times("code-reviewer", 3, Answer::Error(529));
    let pull = world.open_pull(health_check()).await;
    first_call.reached().await;
    world.kill();
    world.database.execute("UPDATE tasks SET created_at = created_at - 3600000").await;
    first_call.release();

    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.checks_on(&pull.head()).len(), 1);
}

#[tokio::test]
async fn waiting_for_a_slot_does_not_count_against_the_deadline() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure("limits.concurrent_calls = 1\ndefaults.budget.deadline_seconds = 10");
    checkout.model.thinks_for(Duration::from_millis(1500));

    checkout.review(&[]).await.exits(0);

    assert_eq!(checkout.model.calls(), PANEL.len() + 1);
}

#[tokio::test]
async fn the_older_reviews_calls_go_first() {
    let world = World::with("limits.concurrent_calls = 1").await;
    let first_call = world.model.hold("pre-audit");
    let older = world.open_pull(user_lookup()).await;
    first_call.reached().await;
    let newer = [world.open_pull(health_check()).await, world.open_pull(notes("a")).await];
    let waits = async |condition: &str| {
        let events = format!("events WHERE json LIKE '%free slot%' AND {condition}");
        world.until(&events, async || (world.database.count(&events).await > 0).then_some(())).await;
    };
    // Both newer reviews ask for the slot before the older one's agents do. One gets it, and keeps it.
    waits("task_id > (SELECT MIN(task_id) FROM events WHERE json LIKE '%free slot%')").await;
    let second_call = world.model.hold("pre-audit");
    first_call.release();
    second_call.reached().await;
    waits("task_id = (SELECT MIN(task_id) FROM events)").await;
    let calls = world.model.calls();

    second_call.release();

    for pull in [older, newer[0], newer[1]] {
        assert_eq!(pull.settled_check().await, Conclusion::Success);
    }
    let next_call = &world.model.requests()[calls];
    assert!(next_call.role != "pre-audit" && next_call.shows("WHERE name"), "{}", next_call.role);
}

#[tokio::test]
async fn a_token_limit_costs_no_call_twice_and_headers_spare_the_429s() {
    for sends_headers in [false, true] {
        let checkout = Checkout::of(user_lookup()).await;
        reads_four_times(&checkout.model, "code-reviewer");
        let throttle = Throttle::install(&checkout.model, 20_000, Duration::from_secs(1));
        if sends_headers {
            throttle.report_in_headers(&checkout.model);
        }

        checkout.review(&[]).await.exits(0);

        let needed = PANEL.len() + 5;
        assert_eq!(paid_calls(&checkout.model), needed);
        let allowed = if sends_headers { 4 } else { 2 * needed };
        assert!((1..=allowed).contains(&throttle.refusals()), "{}", throttle.refusals());
    }
}

#[tokio::test]
async fn tokens_per_minute_holds_calls_back_before_the_provider_has_to() {
    let world = World::with("models.default.tokens_per_minute = 1000").await;

    world.open_pull(health_check()).await;

    let waiting = "events WHERE json LIKE '%rate limit%'";
    world.until("an agent waits", async || (world.database.count(waiting).await > 0).then_some(())).await;
    until("the sweep is on record", || world.model.calls() > 0).await;
    assert_eq!(world.model.calls(), 1);
}

async fn with_fallback() -> (Checkout, Model) {
    let (mut checkout, spare) = (Checkout::of(user_lookup()).await, Model::start().await);
    checkout.configure(&spare.settings("spare", Wire::Responses));
    checkout.configure("models.default.fallback = 'spare'\nstages.verifier = 'default'");
    (checkout, spare)
}

#[tokio::test]
async fn after_a_refusal_the_fallback_answers_and_the_report_says_so() {
    let (checkout, spare) = with_fallback().await;
    checkout.model.answers("bugs", Answer::Refusal);
    spare.finds("bugs", sql_injection());

    let report = checkout.review(&["--agents", "bugs,perf"]).await.exits(1).json();

    assert_eq!(spare.calls(), 1);
    assert_says(
        &report["notices"].to_string(),
        &["gpt-6.1-sol answered where claude-sonnet-5-5 failed", "refused"],
    );
    let agents = report["stages"].as_array().unwrap().iter().filter(|stage| stage["stage"] == "agents");
    let calls: Vec<_> = agents.map(|stage| json!([stage["model"], stage["calls"]])).collect();
    assert_eq!(json!(calls), json!([["claude-sonnet-5-5", 2], ["gpt-6.1-sol", 1]]));
}

#[tokio::test]
async fn after_a_lasting_outage_the_fallback_answers_and_the_model_is_not_waited_for_again() {
    let (checkout, spare) = with_fallback().await;
    checkout.model.answers(ANY_ROLE, Answer::Error(529));

    checkout.review(&[]).await.exits(0);

    assert_eq!((checkout.model.calls(), spare.calls()), (3, PANEL.len() + 1));
}

#[tokio::test]
async fn a_fallback_hides_neither_a_wrong_key_nor_its_own_failure() {
    let (checkout, spare) = with_fallback().await;
    checkout.model.answers("bugs", Answer::Error(401));
    checkout.model.answers("perf", Answer::Refusal);
    spare.answers(ANY_ROLE, Answer::Refusal);

    let gaps = checkout.review(&["--agents", "bugs,perf"]).await.exits(3).json()["gaps"].to_string();

    assert_says(&gaps, &["api_key", "the fallback model gpt-6.1-sol failed too"]);
    assert_eq!(spare.calls(), 1);
}

#[tokio::test]
async fn a_fallback_must_name_another_model() {
    for name in ["default", "spare"] {
        let mut checkout = Checkout::of(user_lookup()).await;
        checkout.configure(&format!("models.default.fallback = '{name}'"));

        assert_says(&checkout.review(&[]).await.exits(2).stderr, &["models.default.fallback", name]);
    }
}

#[tokio::test]
async fn effort_follows_the_depth_unless_it_is_set() {
    for (settings, expected) in [
        ("", [json!("low"), json!(null), json!("high")]),
        ("effort = 'medium'", [json!("medium"), json!("medium"), json!("medium")]),
        ("effort = 'medium'\neffort_by_depth.deep = 'max'", [json!("medium"), json!("medium"), json!("max")]),
    ] {
        for (depth, effort) in ["quick", "standard", "deep"].into_iter().zip(expected) {
            let mut checkout = Checkout::of(notes("first")).await;
            checkout.configure(&format!("[models.default]\n{settings}"));

            checkout.review(&["--depth", depth]).await.exits(0);

            let mut efforts: Vec<_> = checkout
                .model
                .requests()
                .iter()
                .map(|it| it.body["output_config"]["effort"].clone())
                .collect();
            efforts.dedup();
            assert_eq!(efforts, [effort], "{depth} with {settings}");
        }
    }
}

#[tokio::test]
async fn the_output_limit_grows_after_a_cut_off_and_shrinks_to_fit_a_small_budget() {
    let limits = async |settings: &str| {
        let mut checkout = Checkout::of(user_lookup()).await;
        checkout.configure(settings);
        checkout.model.answers_times("bugs", 1, Answer::CutOff(Vec::new()));
        checkout.review(&["--agents", "bugs"]).await.exits(0);
        json!(checkout.model.requests_by("bugs").iter().map(|it| &it.body["max_tokens"]).collect::<Vec<_>>())
    };

    assert_eq!(limits("").await, json!([64_000, 128_000]));
    assert_eq!(limits("defaults.budget.max_usd = 0.5").await, json!([20_000, 20_000]));
}

#[tokio::test]
async fn verifiers_on_a_second_model_write_their_briefing_to_the_cache_once() {
    let (mut checkout, second) = (Checkout::of(user_lookup()).await, Model::start().await);
    checkout.configure(&second.settings("second", Wire::Anthropic));
    checkout.configure("stages.verifier = 'second'");
    second.thinks_for(Duration::from_millis(200));
    for title in ["SQL injection", "Connection is never closed", "Returns every column"] {
        checkout.model.finds(
            "bugs",
            crate::support::Finding { title: title.into(), body: title.into(), ..sql_injection() },
        );
    }

    checkout.review(&["--agents", "bugs"]).await.exits(1);

    let reads: Vec<_> = second.requests().iter().map(|request| request.usage.cache_read > 0).collect();
    assert_eq!(reads, [false, true, true]);
}

#[tokio::test]
async fn asking_again_for_missed_items_shows_their_diff_again() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.answers_times("bugs", 1, ToolCall::submit_review(&[], &[]));

    checkout.review(&["--agents", "bugs"]).await.exits(0);

    assert_says(&checkout.model.requests_by("bugs")[1].tool_results[0], &[&sql_injection().quote]);
}

#[tokio::test]
async fn a_fixer_falls_back_and_is_never_judged_by_its_own_family() {
    let mut checkout = Checkout::to_fix(INJECTION_GATE).await;
    checkout.configure("models.default.fallback = 'second'\nmodels.second.fallback = 'default'");
    checkout.model.fixes(vec![vec![parameterise()]]);
    checkout.model.script(|request| {
        let is_fixing = ["fixer", "cross-reviewer"].contains(&&*request.role);
        (is_fixing && request.wire == Wire::Anthropic).then_some(Answer::Refusal)
    });

    let report = checkout.run(&["fix", "--format", "json"]).await.exits(3).json();

    assert_eq!(report["implementer"]["model"], "gpt-6.1-sol");
    assert_says(&report["notices"].to_string(), &["The fallback model gpt-6.1-sol answered"]);
    assert_eq!(only(checkout.model.requests_by("cross-reviewer")).wire, Wire::Anthropic);
}

#[tokio::test]
async fn a_rate_limit_that_opens_a_stream_costs_nothing() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure("defaults.budget.max_usd = 1");
    let error = json!({ "type": "error", "error": { "type": "rate_limit_error", "message": "Slow down" } });
    let stream = Answer::Raw(200, vec![("retry-after", "0")], format!("event: error\ndata: {error}\n\n"));
    checkout.model.answers_times("bugs", 5, stream);

    let report = checkout.review(&["--agents", "bugs"]).await.exits(0).json();

    assert_eq!(report["usage"]["estimatedCalls"], 0);
}

#[tokio::test]
async fn a_403_is_not_called_an_unusable_answer_and_shows_no_price() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.answers(ANY_ROLE, Answer::Error(403));

    let shown = checkout.run(&["review"]).await.exits(3).stdout;

    assert_says(&shown, &["denied access", "no tokens used in 7 failed calls"]);
    assert!(!shown.contains("usable answer"), "{shown}");
}

#[tokio::test]
async fn the_reason_why_a_follow_up_question_failed_is_reported() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.answers("bugs", Answer::Error(403));
    checkout.model.answers_times("bugs", 1, ToolCall::submit_review(&[], &[]));

    let report = checkout.review(&["--agents", "bugs"]).await.exits(3).json();

    assert_says(&report["notices"].to_string(), &["A follow-up question to a model failed", "403"]);
}
