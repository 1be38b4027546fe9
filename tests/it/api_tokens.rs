//! Limited API tokens, and `tribunal findings`, which a coding agent uses with one.

use serde_json::json;

use crate::support::program::{Output, Program};
use crate::support::samples::{SAFE_QUERY, notes, project, sql_injection, user_lookup};
use crate::support::{Conclusion, Setup, World, assert_says};

const READER: &str = "token-of-a-reading-agent";
const WRITER: &str = "token-of-a-writing-agent";

async fn world() -> World {
    let mut world = World::stopped(Setup::default()).await;
    let program = &mut world.service.program;
    std::fs::write(program.home().join("agents.txt"), format!("\u{feff}{READER}\r\n")).unwrap();
    program.configure(&format!(
        "api_tokens = [
            {{ token_file = 'agents.txt', access = 'read', repositories = ['ACME/shop'] }},
            {{ token = '{WRITER}', name = 'fixer', access = 'write', repositories = ['acme/shop'] }},
        ]"
    ));
    world.restart().await;
    world
}

async fn findings(url: &str, token: &str, args: &[&str]) -> Output {
    let program = Program::new();
    let mut command = program.command(&[&["findings"], args].concat());
    command.env("TRIBUNAL_URL", url).env("TRIBUNAL_TOKEN", token);
    Output::of(command, b"").await
}

#[tokio::test]
async fn a_token_is_limited_to_its_access_and_its_repositories() {
    let world = world().await;
    let pull = world.blocked_pull().await;
    let other = world.github.state().create_repository("other", &project());
    let hidden = world.open_pull_in(other, notes("secret")).await;
    hidden.settled_check().await;

    for token in [READER, WRITER] {
        let client = world.bearer_of(token);
        assert_eq!(client.get("/api/tasks").await.json(200)["tasks"].as_array().unwrap().len(), 1);
        client.get(&format!("{}/report", pull.review_path().await)).await.json(200);
        client.get(&format!("{}/report", hidden.review_path().await)).await.json(404);
        client.get("/api/pulls/acme/other/1").await.json(404);
        client.post("/api/tasks", hidden.task(json!({}))).await.json(404);
        client.get("/metrics").await.json(401);
        assert!(client.get("/").await.location().starts_with("/login"));
    }
    world.bearer_of(READER).post("/api/tasks", pull.task(json!({}))).await.json(403);
    let task = world.bearer_of(WRITER).post("/api/tasks", pull.task(json!({}))).await.json(201);
    assert_eq!(task["requestedBy"], "token fixer");
}

#[tokio::test]
async fn wrong_tokens_are_throttled_on_every_route_and_a_right_one_still_works() {
    let world = world().await;
    let guesser = world.bearer_of("a-guess");
    for _ in 0..20 {
        guesser.get("/api/tasks").await.json(401);
    }

    for route in ["/api/tasks", "/metrics", "/runs/1"] {
        guesser.get(route).await.page(429);
    }
    let stranger = world.stranger();
    stranger.send(stranger.form("/login", &[("token", "a-guess")])).await.page(429);
    world.bearer_of(READER).get("/api/tasks").await.json(200);
}

#[tokio::test]
async fn findings_prints_the_open_findings_with_ids_code_and_fixes() {
    let world = world().await;
    world.model.finds("code-reviewer", sql_injection().with("fix", format!("    {SAFE_QUERY}")));
    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;
    let (url, id) = (world.service.url(), pull.id_of(&sql_injection()));

    let text = findings(&format!("{url}/"), READER, &["acme/shop#1"]).await.exits(0).stdout;
    let json = findings(&url, READER, &["acme/shop#1", "--format", "json"]).await.exits(0).json();

    assert_says(
        &text,
        &["acme/shop#1: blocked", &format!("[{id}]"), "shop/app.py:17", &sql_injection().quote, SAFE_QUERY],
    );
    let finding = &json["findings"][0];
    assert_eq!(
        json!([json["outcome"], finding["id"], finding["fix"]]),
        json!(["blocked", id, format!("    {SAFE_QUERY}")])
    );

    let agent = world.model.hold("code-reviewer");
    pull.push(notes("more")).await;
    assert_says(&findings(&url, READER, &["acme/shop#1"]).await.stdout, &["has no result yet", &id]);
    agent.release();
    pull.command("maintainer", &format!("/tribunal dismiss {id} Only staff reach it")).await;
    assert_says(&findings(&url, READER, &["acme/shop#1"]).await.stdout, &["passed", "0 open findings"]);
}

#[tokio::test]
async fn findings_says_what_is_wrong_with_its_input() {
    let world = world().await;
    world.blocked_pull().await;
    let url = world.service.url();

    for (url, token, pull, error) in [
        (url.as_str(), READER, "shop#1", "OWNER/NAME#NUMBER"),
        ("", READER, "acme/shop#1", "set TRIBUNAL_URL"),
        ("review.example.com", READER, "acme/shop#1", "must start with https://"),
        (&url, "", "acme/shop#1", "set TRIBUNAL_TOKEN"),
        (&url, "a-guess", "acme/shop#1", "did not accept TRIBUNAL_TOKEN"),
        (&url, READER, "acme/shop#2", "no pull request 2"),
    ] {
        assert_says(&findings(url, token, &[pull]).await.exits(2).stderr, &[error]);
    }
}

#[tokio::test]
async fn a_faulty_entry_of_api_tokens_is_named() {
    for (entries, error) in [
        ("{ access = 'read' }", "needs `token` or `token_file`"),
        ("{ token = 'a', access = 'admin' }", "one of read, write"),
        ("{ token = 'a', repositories = ['shop'] }", "owner/name"),
        ("{ token = 'a', repositories = [] }", "must not be empty"),
        ("{ token = ' ' }", "is empty"),
        ("{ token = 'a' }, { token = 'a', access = 'write' }", "entry 2"),
    ] {
        let mut program = Program::new();
        program.configure(&format!("api_tokens = [{entries}]"));
        let output = Output::of(program.command(&["config", "check"]), b"").await.exits(2);
        assert_says(&output.stderr, &["api_tokens", error]);
    }
}
