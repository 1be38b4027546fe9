//! Green means reviewed: whatever goes wrong with a model, at any stage, the review does not pass.

use futures::future::join_all;
use serde_json::json;

use crate::support::samples::{health_check, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Checkout, Conclusion, Finding, ReviewState, ToolCall, World};

fn failures() -> [(Answer, &'static str); 6] {
    let looks_whole = vec![ToolCall::submit_review(&[], &["M1".into(), "M2".into()])];
    [
        (Answer::CutOff(looks_whole), "cut off"),
        (Answer::Refusal, "refused"),
        (Answer::Prose("No major issues detected.".into()), "submit_"),
        (ToolCall::new("submit_review", json!({})).into(), "no valid answer"),
        (Answer::Error(500), "500"),
        (Answer::Error(401), "401"),
    ]
}

fn minor(title: &str, line: u32, quote: &str) -> Finding {
    Finding::suggestion(title).at("shop/app.py", line).quoting(quote)
}

async fn never_passes_when_failing(role: &str) {
    join_all(failures().map(async |(answer, reason)| {
        let checkout = Checkout::of(user_lookup()).await;
        checkout.model.finds("bugs", minor("Name the route", 15, "def find_user():"));
        checkout.model.finds("bugs", minor("Page the rows", 18, "return jsonify(rows)").rated("important"));
        checkout.model.finds("perf", minor("Return the rows at once", 18, "return jsonify(rows)"));
        checkout.model.answers(role, answer);

        let report = checkout.review(&["--agents", "bugs,perf"]).await.exits(3).json();

        let detail = report["gaps"][0]["detail"].as_str().unwrap();
        assert_eq!(report["outcome"], "incomplete");
        assert!(detail.starts_with(role) && detail.contains(reason), "{detail}");
    }))
    .await;
}

#[tokio::test]
async fn a_failing_pre_audit_never_passes() {
    never_passes_when_failing("pre-audit").await;
}

#[tokio::test]
async fn a_failing_agent_never_passes() {
    never_passes_when_failing("perf").await;
}

#[tokio::test]
async fn a_failing_consolidator_never_passes() {
    never_passes_when_failing("consolidator").await;
}

#[tokio::test]
async fn a_failing_verifier_never_passes() {
    never_passes_when_failing("verifier").await;
}

#[tokio::test]
async fn a_failing_batch_verifier_never_passes() {
    never_passes_when_failing("batch-verifier").await;
}

#[tokio::test]
async fn an_item_that_is_omitted_once_is_asked_for_again() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.answers_times(
        "code-simplifier",
        1,
        ToolCall::submit_review(&[], &["[m1] shop/app.py".into()]),
    );

    let report = checkout.review(&[]).await.exits(0).json();

    assert_eq!((&report["coverage"]["covered"], &report["coverage"]["total"]), (&json!(2), &json!(2)));
    let objection = &checkout.model.requests_by("code-simplifier")[1].tool_results[0];
    assert!(
        objection.contains("[M2] shop/app.py :: find_user") && !objection.contains("[M1]"),
        "{objection}"
    );
}

#[tokio::test]
async fn an_agent_that_keeps_omitting_an_item_leaves_it_named_and_the_review_incomplete() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.omits("pr-test-analyzer", "find_user");

    let report = checkout.review(&[]).await.exits(3).json();

    assert_eq!((&report["coverage"]["covered"], &report["coverage"]["total"]), (&json!(1), &json!(2)));
    assert_eq!(
        report["gaps"][0]["detail"],
        "pr-test-analyzer: asked twice, and gave no report on `[M2] shop/app.py :: find_user`."
    );
}

#[tokio::test]
async fn an_incomplete_review_needs_action_and_posts_only_what_it_found() {
    let world = World::start().await;
    world.model.answers(ANY_ROLE, Answer::Refusal);

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert!(pull.check().summary.contains("refused"), "{:?}", pull.check());
    assert!(pull.reviews().is_empty());
}

#[tokio::test]
async fn a_confirmed_blocker_makes_an_incomplete_review_blocked() {
    let world = World::with("defaults.gate.on_incomplete = 'pass'").await;
    world.model.answers("code-simplifier", Answer::Refusal);
    let excused = world.open_pull(health_check()).await;
    assert_eq!(excused.settled_check().await, Conclusion::Neutral);

    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(pull.only_review().state, ReviewState::ChangesRequested);
    assert!(pull.only_review().body.contains("This review is incomplete"));
}

#[tokio::test]
async fn a_correction_that_never_comes_is_not_a_clean_review() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection().quoting("rows = run(sql)"));
    checkout.model.script(|request| (request.turn > 0).then_some(Answer::Refusal));

    let report = checkout.review(&[]).await.exits(3).json();

    assert!(report["gaps"][0]["detail"].as_str().unwrap().contains("correct a quotation"), "{report}");
}
