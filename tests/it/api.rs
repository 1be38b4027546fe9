//! The tasks API: starting, listing, following, cancelling and retrying.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::program::{Output, Program};
use crate::support::samples::{
    INJECTION_GATE, SAFE_QUERY, add_test, health_check, notes, parameterise, sql_injection, user_lookup,
};
use crate::support::{
    ANY_ROLE, API_TOKEN, Answer, Conclusion, Finding, Service, ToolCall, World, assert_says,
};

/// Each event's id and data.
fn events(stream: &str) -> Vec<(Option<u64>, Value)> {
    let event = |block: &str| {
        let field = |name| block.lines().find_map(|line| line.strip_prefix(name));
        Some((field("id: ").map(|id| id.parse().unwrap()), serde_json::from_str(field("data: ")?).unwrap()))
    };
    stream.split("\n\n").filter_map(event).collect()
}

#[tokio::test]
async fn twenty_requests_at_once_give_one_task() {
    let world = World::start().await;
    world.github.state().webhooks.url = None;
    let (pull, api, hold) =
        (world.open_pull(health_check()).await, world.operator(), world.model.hold(ANY_ROLE));

    let replies = join_all((0..20).map(|_| api.post("/api/tasks", pull.task(json!({}))))).await;

    let mut statuses: Vec<_> = replies.iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [&[200; 19][..], &[201]].concat());
    let ids: BTreeSet<_> =
        replies.iter().map(|reply| reply.json(reply.status)["id"].as_u64().unwrap()).collect();
    assert_eq!(ids.len(), 1);
    let by_name = json!({ "repo": "ACME/shop", "itemNumber": pull.number });
    assert_eq!(api.post("/api/tasks", by_name).await.json(200)["id"], *ids.first().unwrap());
    hold.release();
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!((pull.reviews().len(), world.database.count("tasks WHERE kind = 'review'").await), (1, 1));
}

#[tokio::test]
async fn errors_have_one_shape_and_name_the_field() {
    let world = World::start().await;
    let (pull, api) = (world.settled_pull(health_check(), Conclusion::Success).await, world.operator());

    for (change, status, field) in [
        (json!({ "repoId": 7 }), 404, "repoId"),
        (json!({ "repoId": "one" }), 400, "repoId"),
        (json!({ "repoId": null }), 400, "repoId"),
        (json!({ "repo": "acme/shop" }), 400, "repo"),
        (json!({ "itemNumber": 99 }), 404, "itemNumber"),
        (json!({ "itemNumber": -1 }), 400, "itemNumber"),
        (json!({ "taskType": "merge" }), 400, "taskType"),
        (json!({ "taskType": "resolve", "post": false }), 400, "post"),
        (json!({ "pots": false }), 400, "pots"),
    ] {
        let error = api.post("/api/tasks", pull.task(change)).await.json(status);
        assert!(error["field"] == field && error["error"].is_string(), "{error}");
    }
    for (path, status, field) in
        [("?limit=101", 400, "limit"), ("?state=odd", 400, "state"), ("/x", 400, "id"), ("/999", 404, "id")]
    {
        assert_eq!(api.get(&format!("/api/tasks{path}")).await.json(status)["field"], field);
    }
    assert!(api.get("/api/nothing").await.json(404)["error"].is_string());
}

#[tokio::test]
async fn tasks_are_paged_and_filtered_and_a_report_is_whole() {
    let world = World::start().await;
    world.model.finds(
        "code-simplifier",
        Finding { title: "A false alarm".into(), ..sql_injection() }
            .at("shop/db.py", 1)
            .quoting("import sqlite3"),
    );
    world.model.judges("A false alarm", "rejected", None);
    let blocked = world.blocked_pull().await;
    world.settled_pull(health_check(), Conclusion::Success).await;
    world.settled_pull(notes("a"), Conclusion::Success).await;
    let api = world.operator();
    let numbers = async |query: &str| {
        let page = api.get(&format!("/api/tasks?{query}")).await.json(200);
        (
            Vec::from_iter(
                page["tasks"].as_array().unwrap().iter().map(|task| task["itemNumber"].as_u64().unwrap()),
            ),
            page["next"].as_u64(),
        )
    };

    let (first, next) = numbers("limit=2").await;
    assert_eq!(first, [3, 2]);
    assert_eq!(numbers(&format!("limit=2&before={}", next.unwrap())).await, (vec![1], None));
    assert_eq!(numbers("outcome=blocked&repo=acme/shop&state=succeeded").await.0, [1]);
    assert_eq!(numbers("itemNumber=2").await.0, [2]);
    assert_eq!(numbers("itemNumber=1&itemNumber=2").await.0, [2]);
    assert!(numbers("taskType=resolve").await.0.is_empty());
    assert_eq!(
        api.get("/api/repositories").await.json(200)["repositories"],
        json!([{ "id": world.repo, "name": "acme/shop" }])
    );

    let report = api.get(&format!("{}/report", blocked.review_path().await)).await.json(200);
    assert_eq!(report["findings"][0]["title"], sql_injection().title);
    assert_eq!(report["rejected"][0]["title"], "A false alarm");
    assert_eq!((&report["coverage"]["covered"], &report["followUps"]), (&json!(2), &json!([])));
    assert!(report["usage"]["costUsd"].as_f64().unwrap() > 0.0);
}

#[tokio::test]
async fn another_process_streams_a_task_live_and_replays_it() {
    let world = World::start().await;
    world
        .model
        .calls_first("code-reviewer", vec![ToolCall::new("read_file", json!({ "path": "shop/db.py" }))]);
    let hold = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    hold.reached().await;
    let mut other = Service::new(Program::new());
    other.program.configure(&fs::read_to_string(world.service.program.settings_file()).unwrap());
    other.program.configure(&format!("data_dir = {:?}", world.service.data_dir()));
    let (mut api, path) = (world.operator(), format!("{}/events", pull.review_path().await));
    api.url = other.start().await;

    let (mut response, mut live) = (api.request(Method::GET, &path).send().await.unwrap(), String::new());
    while let Some(chunk) = response.chunk().await.unwrap() {
        live += str::from_utf8(&chunk).unwrap();
        if live.contains("code-reviewer") {
            hold.release();
        }
    }

    assert_says(&live, &["\"running\"", "shop/db.py"]);
    let numbered: Vec<_> = events(&live).into_iter().filter(|(id, _)| id.is_some()).collect();
    let (last, end) = numbered.last().unwrap();
    assert_eq!((&end["type"], &end["task"]["outcome"]), (&json!("end"), &json!("passed")));
    assert_eq!(events(api.get(&path).await.page(200)), numbered);
    let after = async |id: u64| api.send(api.request(Method::GET, &path).header("last-event-id", id)).await;
    assert_eq!(events(after(3).await.page(200)), numbered[3..]);
    assert_eq!(after(last.unwrap()).await.status, 204);
}

#[tokio::test]
async fn a_cancelled_review_waits_and_a_retry_finishes_it() {
    let world = World::start().await;
    let hold = world.model.hold("code-reviewer");
    let (pull, api) = (world.open_pull(health_check()).await, world.operator());
    hold.reached().await;
    let task = pull.review_path().await;
    let act = async |action: &str| api.post(&format!("{task}/{action}"), json!({})).await;

    assert_says(act("retry").await.page(409), &["still running"]);
    assert_eq!(act("cancel").await.json(200)["state"], "cancelled");
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_eq!(act("cancel").await.status, 409);

    hold.release();
    act("retry").await.json(201);
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    pull.push(notes("a")).await;
    assert_says(act("retry").await.page(409), &["its head is now"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn findings_are_handed_to_the_fix_loop_and_a_change_to_a_cross_review() {
    let world = World::to_fix("sandbox.required = false", INJECTION_GATE).await;
    let (pull, api) = (world.blocked_pull().await, world.operator());
    world.model.fixes(vec![vec![parameterise(), add_test()]]);
    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    let resolve = format!("{}/resolve", pull.review_path().await);
    assert_eq!(api.post(&resolve, json!({ "findings": ["abcdef"] })).await.json(400)["field"], "findings");

    let fix = api.post(&resolve, json!({ "findings": [pull.id_of(&sql_injection())] })).await.json(201);
    world
        .until("the fix is reviewed", async || {
            (pull.settled_check().await == Conclusion::Success).then_some(())
        })
        .await;
    let cross = api.post("/api/tasks", pull.task(json!({ "taskType": "cross-review" }))).await.json(201);
    world.idle().await;

    assert_says(api.get(&format!("/api/tasks/{}/patch", fix["id"])).await.page(200), &[SAFE_QUERY]);
    for task in [fix, cross] {
        assert!(api.get(&format!("/api/tasks/{}/report", task["id"])).await.json(200)["outcome"].is_string());
        assert_says(
            api.get(&format!("/runs/{}", task["id"])).await.page(200),
            &["Cross-reviewed by", "Cost"],
        );
    }
}

#[tokio::test]
async fn the_overview_sums_outcomes_and_what_became_of_findings() {
    let world = World::start().await;
    let (fixed, waived) = (world.blocked_pull().await, world.open_pull(notes("a")).await);
    world.idle().await;
    world
        .model
        .finds("code-reviewer", Finding::critical("A secret").at("shop/notes.py", 1).quoting("NOTE = 'b'"));
    waived.push(notes("b")).await;
    world.idle().await;
    let thread = waived.inline_comments()[0].id;
    waived.command_in(thread, "admin", "/tribunal dismiss It is none").await;
    world.model.forget_script();
    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    fixed.push(crate::support::samples::safe_user_lookup()).await;
    world.idle().await;

    let overview = world.operator().get("/").await;

    assert_says(
        overview.page(200),
        &["</i>2 passed", "</i>2 blocked", "50%", "</i>1 fixed", "</i>1 dismissed", "</i>0 open"],
    );
}

#[tokio::test]
async fn metrics_count_the_queue_and_the_outcomes_and_can_be_opened() {
    let world = World::with("public_metrics = true").await;
    world.blocked_pull().await;

    let metrics = world.stranger().get("/metrics").await;

    assert_says(
        metrics.page(200),
        &["reviews_today{outcome=\"blocked\"} 1", "tasks{kind=\"review\",state=\"queued\"} 0"],
    );
}

#[tokio::test]
#[ignore = "needs schemathesis"]
async fn requests_made_from_the_schema_get_no_server_error_and_only_answers_that_fit_it() {
    let world = World::start().await;
    world.adopt_settings("review.hold_drafts = true");
    world.model.finds("code-reviewer", sql_injection());
    world.model.answers("amender", Answer::from(ToolCall::new("submit_amendment", json!({}))));
    let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    // Random ids would mostly meet a 404, so one of the two runs is about a task that exists.
    for settings in [String::new(), format!("[parameters]\n'path.id' = {}", pull.review_id().await)] {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("schemathesis.toml"), settings).unwrap();
        let mut command =
            Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/target/python/bin/schemathesis"));
        command.current_dir(&home).env_clear().env("HOME", home.path());
        command.args([
            "run",
            &format!("{}/api/openapi.json", world.service.url()),
            "--seed=1",
            "--max-examples=30",
        ]);
        command.args([
            "--header",
            &format!("Authorization: Bearer {API_TOKEN}"),
            "--phases=coverage,fuzzing",
        ]);
        command.arg("--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance");

        let output = Output::of(command, b"").await.exits(0);

        println!("{}", output.stdout);
        assert_says(&output.stdout, &["Tested: 17"]);
    }
}
