//! What people are shown of spend is what the provider billed, and is the same figure everywhere.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::samples::{health_check, sql_injection, user_lookup};
use crate::support::{Answer, Change, Checkout, Conclusion, Setup, ToolCall, Wire, World, assert_says};

/// A token of any kind costs a hundredth of a cent, so that a figure's cents tell its tokens.
const PRICES: &str = "
    models.default.prices = { input = 100, output = 100, cache_read = 100, cache_write = 100 }
    models.default.max_output_tokens = 20_000
    defaults.budget = { max_usd = 1000, pull_daily_usd = 1000, daily_usd = 1000 }
    limits.service_daily_usd = 1000
";
/// More than any prompt of these tests, and less than a call's worst case.
const ESTIMATE_AT_MOST: u64 = 10_000;

fn billed(world: &World) -> u64 {
    world.model.requests().iter().map(|request| request.usage.prompt() + request.usage.output).sum()
}

async fn task(world: &World, id: u64) -> Value {
    world.operator().get(&format!("/api/tasks/{id}")).await.json(200)
}

fn tokens(usage: &Value) -> u64 {
    let kinds = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];
    kinds.iter().map(|kind| usage[kind].as_u64().unwrap()).sum()
}

/// Checks the task against the bill, and the dashboard against the task. Returns the figure as pages show it.
async fn assert_shown(world: &World, id: u64, billed: u64, cut_calls: u64) -> String {
    let task = task(world, id).await;
    let (spent, usd) = (task["spentTokens"].as_u64().unwrap(), task["spentUsd"].as_f64().unwrap());
    assert!(
        (billed + cut_calls..=billed + cut_calls * ESTIMATE_AT_MOST).contains(&spent),
        "{billed}: {task}"
    );
    assert!((usd - spent as f64 / 1e4).abs() < 1e-9, "{task}");
    assert_eq!((&task["costUsd"], &task["estimatedCalls"]), (&task["spentUsd"], &json!(cut_calls)));

    let figure = format!("{}${usd:.2}", if cut_calls > 0 { "about " } else { "" });
    let api = world.operator();
    assert_says(
        api.get(&format!("/runs/{id}")).await.page(200),
        &[&format!("<td>{figure}</td></tr></tfoot>")],
    );
    assert_says(api.get("/runs").await.page(200), &[&format!("· {figure}")]);
    figure
}

async fn assert_report_agrees(world: &World, id: u64) -> Value {
    let task = task(world, id).await;
    let report = world.operator().get(&format!("/api/tasks/{id}/report")).await.json(200);
    let usage = &report["usage"];
    assert_eq!(json!(tokens(usage)), task["spentTokens"]);
    assert_eq!((&usage["costUsd"], &usage["estimatedCalls"]), (&task["costUsd"], &task["estimatedCalls"]));
    let stages = report["stages"].as_array().unwrap();
    assert_eq!(stages.iter().map(tokens).sum::<u64>(), tokens(usage));
    report
}

async fn metric(world: &World, name: &str) -> Option<f64> {
    let metrics = world.operator().get("/metrics").await.text;
    let line = metrics.lines().find(|line| line.starts_with(&format!("tribunal_{name}")))?;
    Some(line.rsplit(' ').next().unwrap().parse().unwrap())
}

#[tokio::test]
async fn a_running_and_then_cancelled_review_shows_what_it_used() {
    let world = World::with(PRICES).await;
    world.model.finds("code-reviewer", sql_injection());
    let verifier = world.model.hold("verifier");
    let pull = world.open_pull(user_lookup()).await;
    verifier.reached().await;
    let (id, billed) = (pull.review_id().await, billed(&world));
    assert_shown(&world, id, billed, 1).await;

    world.operator().post(&format!("/api/tasks/{id}/cancel"), json!({})).await.json(200);

    verifier.hung_up().await;
    world.idle().await;
    let figure = assert_shown(&world, id, billed, 1).await;
    assert_report_agrees(&world, id).await;
    assert_eq!(metric(&world, "dollars_today").await, task(&world, id).await["spentUsd"].as_f64());
    assert_eq!(metric(&world, "estimated_calls_today").await, Some(1.0));
    assert!(world.operator().get("/").await.page(200).contains(&format!(">{figure}<")), "the chart differs");
    assert_eq!(world.database.count("tasks WHERE spent_tokens > used_tokens + 15000").await, 1);
}

#[tokio::test]
async fn a_superseded_review_shows_what_it_used() {
    let world = World::with(PRICES).await;
    world.model.finds("code-reviewer", sql_injection());
    let verifier = world.model.hold("verifier");
    let pull = world.open_pull(user_lookup()).await;
    verifier.reached().await;
    let (first, billed_first) = (pull.review_id().await, billed(&world));

    pull.push(Change::new("Add a helper").write("shop/more.py", "def more():\n    return 1\n")).await;

    verifier.hung_up().await;
    assert_eq!(task(&world, first).await["state"], "superseded");
    assert_shown(&world, first, billed_first, 1).await;
}

#[tokio::test]
async fn a_review_that_was_killed_and_restarted_shows_both_attempts() {
    let world = World::with(PRICES).await;
    world.model.finds("code-reviewer", sql_injection());
    world.model.calls_first("verifier", vec![ToolCall::read_file("shop/db.py")]);
    let verifier = world.model.hold("verifier");
    let pull = world.open_pull(user_lookup()).await;
    verifier.reached().await;

    world.kill();
    verifier.hung_up().await;
    verifier.release();
    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let id = pull.review_id().await;
    let figure = assert_shown(&world, id, billed(&world), 1).await;
    let report = assert_report_agrees(&world, id).await;
    assert_eq!(report["roles"].as_array().unwrap().iter().map(tokens).sum::<u64>(), tokens(&report["usage"]));
    assert!(report["stages"].as_array().unwrap().last().unwrap()["seconds"].as_f64() > Some(0.0));
    assert_says(
        &pull.only_review().body,
        &[&format!("Cost: {}", figure.replace('$', "\\$")), "(1 estimated)"],
    );
}

#[tokio::test]
async fn a_review_that_was_postponed_shows_the_turns_of_the_agent_that_the_outage_stopped() {
    let world = World::with(PRICES).await;
    world.model.calls_first("code-reviewer", vec![ToolCall::read_file("shop/db.py")]);
    let error = json!({ "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let outage = Answer::Raw(529, vec![("retry-after", "600")], error.to_string());
    world
        .model
        .script(move |request| (request.role == "code-reviewer" && request.turn > 0).then(|| outage.clone()));
    let pull = world.open_pull(health_check()).await;
    let postponed = "tasks WHERE kind = 'review' AND state = 'queued' AND epoch > 0";
    world.until("it is postponed", async || (world.database.count(postponed).await == 1).then_some(())).await;

    assert_shown(&world, pull.review_id().await, billed(&world), 0).await;

    world.model.forget_script();
    world.database.execute("UPDATE tasks SET due_at = 0 WHERE state = 'queued'").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let id = pull.review_id().await;
    let figure = assert_shown(&world, id, billed(&world), 0).await;
    assert_eq!(assert_report_agrees(&world, id).await["usage"]["calls"], world.model.calls());
    assert_says(&pull.only_review().body, &[&format!("Cost: \\{figure} for")]);
}

#[tokio::test]
async fn a_cross_review_that_was_killed_and_restarted_shows_both_attempts() {
    let world = World::with(PRICES).await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let of_review = billed(&world);
    let reviewer = world.model.hold("cross-reviewer");
    pull.comment("maintainer", "/tribunal cross-review human").await;
    reviewer.reached().await;

    world.kill();
    reviewer.hung_up().await;
    reviewer.release();
    world.restart().await;

    world.idle().await;
    let tasks = world.operator().get("/api/tasks?taskType=cross-review").await.json(200);
    let id = tasks["tasks"][0]["id"].as_u64().unwrap();
    let figure = assert_shown(&world, id, billed(&world) - of_review, 1).await;
    assert_report_agrees(&world, id).await;
    assert_says(pull.comments().last().unwrap(), &[&format!("Cost: {}", figure.replace('$', "\\$"))]);
}

#[tokio::test]
async fn a_report_that_is_published_again_is_not_counted_again() {
    let world = World::with(PRICES).await;
    let pull = world.blocked_pull().await;

    pull.comment("maintainer", "/tribunal override Wanted for the release").await;

    world.idle().await;
    let report = assert_report_agrees(&world, pull.review_id().await).await;
    assert_eq!((&report["outcome"], &report["usage"]["calls"]), (&json!("overridden"), &json!(0)));
    assert_eq!(metric(&world, "tokens_today").await, Some(billed(&world) as f64));
}

#[tokio::test]
async fn an_unknown_price_is_never_zero() {
    let world = World::set_up(Setup { wire: Wire::Chat, ..Setup::default() }).await;

    let pull = world.blocked_pull().await;

    let id = pull.review_id().await;
    let task = task(&world, id).await;
    assert_eq!((task.get("costUsd"), &task["spentTokens"]), (Some(&Value::Null), &json!(billed(&world))));
    assert_report_agrees(&world, id).await;
    let footer =
        ["price unknown", "No price is known for `local-model`", "budgets in dollars", "`prices` or `like`"];
    assert_says(&pull.only_review().body, &footer);
    for path in [
        "/runs".to_owned(),
        "/pulls/acme/shop/1".to_owned(),
        format!("/runs/{id}"),
        format!("/repositories/{}", world.repo),
    ] {
        let page = world.operator().get(&path).await;
        assert_says(page.page(200), &["price unknown"]);
        assert!(!page.text.contains("$0.00"), "{path}");
    }
    assert_eq!((metric(&world, "dollars_today").await, metric(&world, "dollars_total").await), (None, None));
    assert_eq!(metric(&world, "unpriced_calls_today").await, Some(world.model.calls() as f64));
}

#[tokio::test]
async fn the_chart_says_when_it_leaves_calls_out() {
    let mut world = World::stopped(Setup { settings: PRICES, ..Setup::default() }).await;
    let local = world.model.settings("local", Wire::Chat);
    world.service.program.configure(&format!("stages.verifier = 'local'\n{local}"));
    world.restart().await;

    let pull = world.blocked_pull().await;

    assert_eq!(assert_report_agrees(&world, pull.review_id().await).await["usage"]["costUsd"], Value::Null);
    assert_says(world.operator().get("/").await.page(200), &["calls at an unknown price are left out"]);
    let priced = world.model.requests().into_iter().filter(|request| request.wire == Wire::Anthropic);
    let tokens: u64 = priced.map(|request| request.usage.prompt() + request.usage.output).sum();
    assert_eq!(metric(&world, "dollars_today").await, Some(tokens as f64 / 1e4));
}

/// A clone whose branch is the one case of `cases.jsonl`.
async fn one_case() -> Checkout {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    let case = json!({ "name": "lookup", "repo": "shop", "base": "main", "head": "topic", "expected": [] });
    std::fs::write(checkout.program.home().join("cases.jsonl"), case.to_string()).unwrap();
    checkout
}

#[tokio::test]
async fn an_evaluation_that_was_killed_shows_what_it_used() {
    let mut checkout = one_case().await;
    checkout.configure(PRICES);
    let verifier = checkout.model.hold("verifier");
    let mut command = checkout.program.command(&["eval", "cases.jsonl", "--config", "tribunal.toml"]);
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    verifier.reached().await;
    child.kill().unwrap();
    child.wait().unwrap();
    verifier.hung_up().await;
    verifier.release();

    let output = checkout.run(&["eval", "../cases.jsonl", "--format", "json"]).await.exits(0);

    assert_says(&output.stderr, &["Resuming a run. So far: about $"]);
    let card = output.json();
    let billed: u64 = checkout.model.requests().iter().map(|it| it.usage.prompt() + it.usage.output).sum();
    let used = tokens(&card["totalUsage"]);
    assert!((billed + 1..=billed + ESTIMATE_AT_MOST).contains(&used), "{used} for {billed}");
    assert_eq!(card["totalUsage"]["estimatedCalls"], 1);
    assert!(card["chargedTokens"].as_u64() > Some(billed + ESTIMATE_AT_MOST));
}

#[tokio::test]
async fn local_commands_never_show_an_unknown_price_as_zero() {
    let mut checkout = one_case().await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));

    for command in [&["plan"][..], &["review"], &["eval", "../cases.jsonl"]] {
        let printed = checkout.run(command).await.stdout;

        assert_says(&printed, &["price unknown"]);
        assert!(!printed.contains("$0"), "{printed}");
    }
}
