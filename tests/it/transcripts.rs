//! The stored conversations of a run's agents.

use serde_json::Value;

use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{Answer, Conclusion, Pull, ToolCall, World, assert_says};

async fn conversations(world: &World, pull: Pull<'_>, query: &str) -> Vec<Value> {
    let transcript = world.operator().get(&format!("{}/transcript{query}", pull.review_path().await)).await;
    transcript.json(200)["conversations"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_conversation_has_what_was_asked_read_and_answered_and_its_cost() {
    let world = World::start().await;
    world.model.calls_first("code-reviewer", vec![ToolCall::read_file("shop/db.py")]);
    let pull = world.blocked_pull().await;

    let (all, reviewer) =
        (conversations(&world, pull, "").await, conversations(&world, pull, "?agent=code-reviewer").await);

    let steps = reviewer[0]["steps"].as_array().unwrap();
    let kinds: Vec<_> = steps
        .iter()
        .map(|step| step["kind"].as_str().unwrap())
        .skip_while(|kind| *kind != "prompt")
        .collect();
    assert_eq!(kinds, ["prompt", "reply", "tool-call", "tool-result", "reply", "tool-call"]);
    let request = world.model.requests_by("code-reviewer").pop().unwrap();
    for step in steps.iter().filter(|step| !["reply", "tool-call"].contains(&step["kind"].as_str().unwrap()))
    {
        assert!(request.shows(step["text"].as_str().unwrap().lines().next().unwrap()), "{step}");
    }
    let usage =
        &world.operator().get(&format!("{}/report", pull.review_path().await)).await.json(200)["usage"];
    for figure in ["calls", "outputTokens", "cacheReadTokens"] {
        assert_eq!(usage[figure], all.iter().map(|it| it["usage"][figure].as_u64().unwrap()).sum::<u64>());
    }
    let page = world
        .operator()
        .get(&format!("/runs/{}/transcript?agent=code-reviewer", pull.review_id().await))
        .await;
    assert_says(
        page.page(200),
        &["Role: code-reviewer", "sqlite3.connect", &sql_injection().title, "Cost: "],
    );
    assert!(
        world.database.count("transcript_texts").await
            < world.database.count("transcript_steps").await / 2 + 5
    );
}

#[tokio::test]
async fn a_failure_and_a_reused_answer_are_said_to_be_so() {
    let world = World::start().await;
    world.model.answers("code-reviewer", Answer::Refusal);
    let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    assert_says(&conversations(&world, pull, "?agent=code-reviewer").await[0].to_string(), &["It failed: "]);
    world.model.forget_script();

    pull.command("author", "/tribunal review").await;

    let reused = &conversations(&world, pull, "?agent=pre-audit").await[0];
    assert_says(&reused.to_string(), &["An earlier attempt answered this", "submit_review"]);
    assert_eq!(reused["usage"]["calls"], 0);
}

#[tokio::test]
async fn conversations_are_deleted_after_their_retention_and_the_report_stays() {
    let world = World::with("retention.transcripts_days = 2").await;
    let pull = world.blocked_pull().await;
    world.kill();
    world.database.execute("UPDATE tasks SET finished_at = finished_at - 3 * 86400000").await;

    world.restart().await;

    world
        .until("they are deleted", async || {
            (world.database.count("transcript_texts").await == 0).then_some(())
        })
        .await;
    assert!(conversations(&world, pull, "").await.is_empty());
    assert_says(world.operator().get("/runs/1/transcript").await.page(200), &["deleted after 2 days"]);
    assert_says(world.operator().get("/runs/1").await.page(200), &[&sql_injection().title]);
}
