//! The list of open pull requests, and each one's page.

use serde_json::json;

use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Change, Conclusion, Proposal, World, assert_says};

/// Each listed pull request, as `repo#number state`.
async fn listed(world: &World, query: &str) -> Vec<String> {
    let list = world.operator().get(&format!("/api/pulls?{query}")).await.json(200);
    let page = world.operator().get(&format!("/?{query}")).await;
    let pulls = list["pulls"].as_array().unwrap();
    assert_eq!(page.page(200).matches("href=\"/pulls/").count(), pulls.len());
    pulls
        .iter()
        .map(|it| {
            format!("{}#{} {}", it["repo"].as_str().unwrap(), it["number"], it["state"].as_str().unwrap())
        })
        .collect()
}

#[tokio::test]
async fn each_open_pull_request_is_listed_once_in_the_state_of_its_check_and_can_be_found() {
    let world = World::start().await;
    world.fill_with_showcase().await;

    insta::assert_snapshot!(listed(&world, "").await.join("\n"), @r"
    acme/shop#11 blocked
    acme/billing#7 waiting
    acme/shop#10 blocked
    acme/billing#6 incomplete
    acme/billing#5 passed
    acme/billing#4 overridden
    acme/shop#9 passed
    acme/shop#8 skipped
    acme/shop#7 draft
    ");
    assert_eq!(listed(&world, "outcome=blocked").await.len(), 2);
    assert_eq!(listed(&world, "repo=ACME/billing&outcome=passed").await, ["acme/billing#5 passed"]);
    for (search, found) in
        [("REFUND", 1), ("%2311", 1), ("11", 1), ("maintainer", 2), ("%25", 0), ("_", 0), ("%00", 0)]
    {
        assert_eq!(listed(&world, &format!("q={search}")).await.len(), found, "{search}");
    }
    for (query, field) in
        [("outcome=green", "outcome"), ("page=0", "page"), (&format!("q={}", "a".repeat(201)), "q")]
    {
        assert_eq!(world.operator().get(&format!("/api/pulls?{query}")).await.json(400)["field"], field);
    }
}

#[tokio::test]
async fn the_state_follows_pushes_shared_heads_drafts_and_closing() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.push("release", notes("release"));
    let twin = world.open_pull(Proposal::of_commit("Änderung", &pull.head()).against("release")).await;
    world.idle().await;
    assert_eq!(listed(&world, "outcome=blocked").await.len(), 2);
    assert_eq!(listed(&world, "q=änderung").await, ["acme/shop#2 blocked"]);

    let hold = world.model.hold(ANY_ROLE);
    pull.push(health_check()).await;
    hold.reached().await;
    let states =
        async || (listed(&world, "").await == ["acme/shop#1 running", "acme/shop#2 passed"]).then_some(());
    world.until("both follow the push", states).await;
    hold.release();

    pull.convert_to_draft().await;
    twin.close().await;
    world.idle().await;
    assert_eq!(listed(&world, "").await, ["acme/shop#1 draft"]);
    world.github.withholding(pull.close()).await;
    world.restart().await;
    world
        .until("the missed closing is noticed", async || listed(&world, "").await.is_empty().then_some(()))
        .await;
}

#[tokio::test]
async fn a_long_list_has_pages() {
    let world = World::start().await;
    world.settled_pull(health_check(), Conclusion::Success).await;
    let copies = "INSERT INTO pulls (repo_id, number, version, head, base_branch, open_draft)
                  WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < 101)
                  SELECT repo_id, n, 1, head, base_branch, 1 FROM pulls, numbers";
    world.database.execute(copies).await;

    assert_eq!((listed(&world, "").await.len(), listed(&world, "page=2").await.len()), (100, 1));
    assert_eq!(world.operator().get("/api/pulls").await.json(200)["next"], 2);
    assert_eq!(world.operator().get("/api/pulls?page=2").await.json(200)["next"], json!(null));
}

#[tokio::test]
async fn a_pull_requests_page_has_its_findings_runs_decisions_and_whole_cost() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;
    world.model.responds("holds", "It holds.");
    pull.argue(pull.thread(&sql_injection()), "author", "Why?").await.unwrap();
    pull.command_in(pull.thread(&sql_injection()), "admin", "/tribunal dismiss Staff only").await;
    pull.push(Change::new("More").write("shop/a.py", "A = 1\n")).await;
    world.idle().await;

    let (page, json) = (
        world.operator().get("/pulls/acme/shop/1").await,
        world.operator().get("/api/pulls/acme/shop/1").await,
    );

    assert_says(page.page(200), &[&pull.check().title, &sql_injection().title, "dismissed it: Staff only"]);
    assert_eq!(page.text.matches("class=\"title\" href=\"/runs/").count(), 3);
    let billed: u64 = world.model.requests().iter().map(|it| it.usage.prompt() + it.usage.output).sum();
    assert_eq!(
        (&json.json(200)["spentTokens"], &json.json(200)["outcome"]),
        (&json!(billed), &json!("passed"))
    );
}

#[tokio::test]
async fn an_advisory_review_is_not_listed_as_blocked() {
    let world = World::with("defaults.gate.mode = 'advisory'").await;
    world.model.finds("code-reviewer", sql_injection());
    world.settled_pull(user_lookup(), Conclusion::Neutral).await;

    assert_eq!(listed(&world, "").await, ["acme/shop#1 advisory"]);
}
