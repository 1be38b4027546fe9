//! What the dashboard's pages say and offer. `browser.rs` has what takes a browser.

use reqwest::Method;
use reqwest::header::{ACCEPT, HeaderMap};

use crate::support::samples::{INJECTION_GATE, health_check, notes, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Client, Conclusion, Pull, World, assert_says};

async fn run_page(client: &Client, pull: Pull<'_>) -> String {
    let page = client.get(&format!("/runs/{}", pull.review_id().await)).await;
    page.page(200).split("<main").last().unwrap().split("</main>").next().unwrap().to_owned()
}

#[tokio::test]
async fn a_run_opens_with_its_verdict_and_shows_a_findings_code_in_its_surroundings() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    let page = run_page(&world.operator(), pull).await;

    let parts = [
        "In the queue: ",
        "In review: ",
        "Blocked: 1 critical issue",
        "<b>Next:</b> push a fix",
        "Critical Issues",
        "<h2>Agents",
    ];
    assert!(parts.map(|part| page.find(part).expect(part)).is_sorted());
    let link = format!("/acme/shop/blob/{}/shop/app.py#L17-L17", pull.head());
    assert_says(
        &page,
        &[
            &link,
            "<i>13</i>",
            "<div class=\"quoted\"><i>17</i>",
            "<span class=\"code-keyword\">return</span>",
        ],
    );
}

#[tokio::test]
async fn a_writer_dismisses_a_finding_under_the_same_rules_as_in_a_comment() {
    let world = World::with_sign_in().await;
    let pull = world.blocked_pull().await;
    let (author, maintainer) = (world.signed_in("author").await, world.signed_in("maintainer").await);
    let (path, id) = (format!("/runs/{}/dismiss", pull.review_id().await), pull.id_of(&sql_injection()));
    let form = [("finding", id.as_str()), ("reason", "abc123 made it safe")];

    assert!(!run_page(&author, pull).await.contains("/dismiss"));
    assert_says(author.submit(&path, &form).await.page(403), &["someone else", "abc123 made it safe"]);
    assert_says(
        maintainer.submit(&path, &[form[0], ("reason", " ")]).await.page(400),
        &["1 to 1000 characters"],
    );
    let next = maintainer.submit(&path, &form).await.location();

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_says(maintainer.get(&next).await.page(200), &["Dismissed.", "Passed: no open findings"]);
    assert_says(
        maintainer.get("/decisions").await.page(200),
        &[&sql_injection().title, "abc123 made it safe"],
    );
    assert_eq!(world.database.count("memories").await, 1);
}

#[tokio::test]
async fn only_actions_that_will_work_are_offered() {
    let world = World::with_sign_in().await;
    world.adopt_settings("review.hold_drafts = true\ngate.approve = true\nfix.enabled = true");
    let (author, maintainer) = (world.signed_in("author").await, world.signed_in("maintainer").await);
    let clean = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
    assert_says(&run_page(&maintainer, clean).await, &["value=\"APPROVE\" checked", "badge held"]);
    assert_says(
        &run_page(&author, clean).await,
        &["value=\"APPROVE\" disabled", "value=\"COMMENT\" checked"],
    );
    assert!(!run_page(&author, clean).await.contains("badge passed"));

    world.adopt_settings("fix.enabled = true");
    let blocked = world.blocked_pull().await;
    let page = run_page(&maintainer, blocked).await;
    assert!(page.contains("Review in full") && !page.contains("Run again") && !page.contains("/resolve"));
    let calls = world.model.calls();
    maintainer
        .submit(&format!("/runs/{}/retry", blocked.review_id().await), &[("full", "1")])
        .await
        .location();
    world.idle().await;
    assert!(world.model.calls() > calls);
    blocked.close().await;
    world.idle().await;
    let page = run_page(&maintainer, blocked).await;
    assert!(!page.contains("/retry") && !page.contains("/dismiss"));

    world.model.answers(ANY_ROLE, Answer::Refusal);
    let incomplete = world.settled_pull(notes("a"), Conclusion::ActionRequired).await;
    assert_says(&run_page(&maintainer, incomplete).await, &["Run again"]);
    let settings = maintainer.get("/settings").await;
    assert_says(
        settings.page(200),
        &["fix.enabled</code></td><td><code>false</code></td><td><small>turned off by the operator"],
    );
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fix_lists_its_findings_and_a_second_one_is_refused_aloud() {
    let world = World::to_fix("sandbox.required = false", INJECTION_GATE).await;
    let (pull, api) = (world.blocked_pull().await, world.operator());
    assert_says(&run_page(&api, pull).await, &["/resolve"]);
    let (path, fixer) = (format!("/runs/{}/resolve", pull.review_id().await), world.model.hold("fixer"));

    let fix = api.submit(&path, &[]).await.location();
    fixer.reached().await;

    assert_says(api.get(&fix).await.page(200), &["Findings to fix", &sql_injection().title]);
    assert_says(api.submit(&path, &[]).await.page(409), &["under way already"]);
    assert!(!run_page(&api, pull).await.contains("/resolve"));
    api.submit(&format!("{fix}/cancel"), &[]).await.location();
}

#[tokio::test]
async fn a_full_page_of_runs_has_no_empty_page_after_it_and_queued_runs_are_not_nothing() {
    let world = World::start().await;
    world.settled_pull(health_check(), Conclusion::Success).await;
    let copy = async |count: u32, state: &str| {
        let insert = format!(
            "INSERT INTO tasks (listed, kind, state, repo_id, pull_number, head, base_branch, due_at, created_at)
             WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
             SELECT 1, kind, '{state}', repo_id, pull_number, head, base_branch, due_at * 2, created_at FROM tasks, numbers WHERE id = 1"
        );
        world.database.execute(&insert).await;
    };

    copy(29, "cancelled").await;
    copy(31, "queued").await;

    let page = world.operator().get("/runs").await;
    assert_eq!(page.page(200).matches("class=\"title\"").count(), 61);
    assert!(!page.text.contains("Nothing has been reviewed") && !page.text.contains("Older runs"));
    assert_says(world.operator().get("/?before=1").await.page(200), &["There are no older runs"]);
}

#[tokio::test]
async fn the_charts_count_only_real_reviews_and_open_pull_requests_and_name_their_scale() {
    let world = World::start().await;
    let (open, closed) = (world.blocked_pull().await, world.blocked_pull().await);
    open.push_empty_commit().await;
    closed.close().await;
    world.idle().await;

    let page = world.operator().get("/").await;

    assert_says(page.page(200), &["</i>2 blocked", "</i>1 open", "0 to 2 a day", "Last 14 days, in UTC"]);
}

#[tokio::test]
async fn an_unknown_address_is_a_page_for_a_browser_and_json_for_others() {
    let world = World::start().await;
    let client = world.stranger();

    assert_says(client.get("/nowhere").await.page(404), &["<h1>Not found"]);
    assert_says(client.get("/runs/1/save").await.page(405), &["<h1>Not found"]);
    client.get("/api/nowhere").await.json(404);
    let plain = client
        .request(Method::GET, "/nowhere")
        .headers(HeaderMap::from_iter([(ACCEPT, "*/*".parse().unwrap())]));
    client.send(plain).await.json(404);
}

#[tokio::test]
async fn an_error_in_a_form_keeps_its_page() {
    let world = World::start().await;
    let pull = world.settled_pull(user_lookup(), Conclusion::Success).await;
    let (api, run) = (world.operator(), format!("/runs/{}", pull.review_id().await));

    let start = api.submit(&format!("/repositories/{}/tasks", world.repo), &[("number", "77")]).await;
    assert_says(start.page(404), &["no pull request 77", "value=\"77\"", "Effective settings"]);
    let amend = api.submit(&format!("{run}/amend"), &[("instruction", "Be kind"), ("part", "preface")]).await;
    assert_says(amend.page(400), &["Passed: no findings", ">Be kind</textarea>"]);
    assert_says(api.submit(&format!("{run}/post"), &[]).await.page(400), &["Passed: no findings"]);
}
