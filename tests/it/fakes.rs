//! The fakes refuse what the real services refuse. A lenient one would let every other test pass for nothing.

use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};

use crate::support::git::Git;
use crate::support::github::{APP_ID, GitHub, Layout, private_key};
use crate::support::model::{API_KEY, Model};
use crate::support::program::Output;
use crate::support::samples::{INJECTION_LINE, project, user_lookup};
use crate::support::{ANY_ROLE, http_client};

/// GitHub with `acme/shop`, its pull request 1, and a second repository.
async fn github() -> GitHub {
    let github = GitHub::start(Layout::DotCom).await;
    let mut state = github.state();
    let shop = state.create_repository("shop", &project());
    state.create_repository("warehouse", &project());
    state.open_pull(shop, user_lookup().into());
    drop(state);
    github
}

async fn post(github: &GitHub, bearer: &str, path: &str, body: Value) -> (u16, Value) {
    let request = http_client().post(format!("{}{path}", github.api_url)).header("user-agent", "test");
    let response = request.bearer_auth(bearer).json(&body).send().await.unwrap();
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn mint(github: &GitHub, lifetime: i64, scope: Value) -> (u16, Value) {
    let now = chrono::Utc::now().timestamp();
    let claims = json!({ "iss": APP_ID, "iat": now - 60, "exp": now + lifetime });
    let key = EncodingKey::from_rsa_pem(private_key(0).as_bytes()).unwrap();
    let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).unwrap();
    post(github, &jwt, "/app/installations/4321/access_tokens", scope).await
}

async fn token(github: &GitHub, scope: Value) -> String {
    mint(github, 540, scope).await.1["token"].as_str().unwrap().into()
}

#[tokio::test]
async fn tokens_are_long_and_held_to_their_scope() {
    let github = github().await;
    assert_eq!(mint(&github, 3600, json!({})).await.0, 401);
    assert_eq!(mint(&github, 540, json!({ "permissions": { "administration": "write" } })).await.0, 422);
    let token =
        token(&github, json!({ "repositories": ["shop"], "permissions": { "checks": "write" } })).await;
    let status =
        async |path| post(&github, &token, path, json!({ "name": "Tribunal", "head_sha": "main" })).await.0;

    assert_eq!(token.len(), 520);
    assert_eq!(status("/repos/acme/shop/check-runs").await, 201);
    assert_eq!(status("/repos/acme/warehouse/check-runs").await, 404);
    assert_eq!(status("/repos/acme/shop/pulls/1/reviews").await, 403);
    github.state().tokens[0].expires_at = chrono::Utc::now();
    assert_eq!(status("/repos/acme/shop/check-runs").await, 401);
}

#[tokio::test]
async fn git_is_served_only_to_a_token() {
    let github = github().await;
    let credentials = BASE64_STANDARD.encode(format!("x-access-token:{}", token(&github, json!({})).await));
    let folder = tempfile::tempdir().unwrap();
    let clone = Git::init(folder.path().into(), &[]);
    let fetch = async |header: &str| {
        let mut git = Git::command(&clone.dir);
        git.env("GIT_TERMINAL_PROMPT", "0").args(["-c", &format!("http.extraHeader={header}"), "fetch"]);
        git.args([&format!("{}/acme/shop.git", github.web_url), "refs/pull/1/head"]);
        Output::of(git, b"").await
    };

    fetch("").await.exits(128);
    fetch(&format!("Authorization: Basic {credentials}")).await.exits(0);

    assert!(clone.run(&["show", "FETCH_HEAD:shop/app.py"]).contains("def find_user"));
}

#[tokio::test]
async fn one_comment_outside_the_diff_refuses_the_whole_review() {
    let github = github().await;
    let token = token(&github, json!({})).await;
    let review = async |path: &str, line: u32| {
        let comment = |path, line| json!({ "path": path, "line": line, "body": "Look here" });
        let body = json!({ "comments": [comment("shop/app.py", INJECTION_LINE), comment(path, line)] });
        post(&github, &token, "/repos/acme/shop/pulls/1/reviews", body).await.1
    };

    assert_eq!(review("shop/app.py", 8).await["errors"], json!(["Line could not be resolved"]));
    assert_eq!(review("shop/db.py", 1).await["errors"], json!(["Path could not be resolved"]));
    assert_eq!(review("shop/app.py", 9).await["state"], "PENDING");
    let second = review("shop/app.py", 9).await;
    assert_eq!(second["errors"], json!(["User can only have one pending review per pull request"]));
}

#[tokio::test]
#[should_panic(expected = "has no route for")]
async fn an_unknown_route_fails_the_test() {
    let github = github().await;
    post(&github, "", "/repos/acme/shop/merges", json!({})).await;
    github.assert_understood();
}

/// Asks with a cache breakpoint after `briefing`, and returns how many tokens were read from the cache.
async fn cache_read(model: &Model, briefing: &str, role: &str) -> u64 {
    let content = json!([
        { "type": "text", "text": briefing, "cache_control": { "type": "ephemeral" } },
        { "type": "text", "text": format!("Role: {role}") },
    ]);
    let request = http_client()
        .post(format!("{}/v1/messages", model.url))
        .header("x-api-key", API_KEY)
        .header("anthropic-version", "2023-06-01")
        .json(&json!({ "model": "claude", "max_tokens": 64, "messages": [{ "role": "user", "content": content }] }));
    let answer: Value = request.send().await.unwrap().json().await.unwrap();
    answer["usage"]["cache_read_input_tokens"].as_u64().unwrap()
}

#[tokio::test]
async fn the_cache_serves_only_an_exact_prefix_that_is_long_enough_and_was_answered() {
    let (model, briefing) = (Model::start().await, "word ".repeat(1000));
    let hold = model.hold(ANY_ROLE);
    let release = async {
        hold.reached_by(2).await;
        hold.release();
    };

    let together =
        tokio::join!(cache_read(&model, &briefing, "bugs"), cache_read(&model, &briefing, "perf"), release);

    assert_eq!(together, (0, 0, ()));
    assert!(cache_read(&model, &briefing, "tests").await >= 1250);
    assert_eq!(cache_read(&model, &format!("{briefing}."), "tests").await, 0);
    assert_eq!(
        [cache_read(&model, "Short", "bugs").await, cache_read(&model, "Short", "bugs").await],
        [0, 0]
    );
}

#[tokio::test]
async fn the_model_rejects_what_its_provider_would() {
    let model = Model::start().await;
    let objection = async |path: &str, beta: Option<&str>, body: Value| {
        let mut request = http_client()
            .post(format!("{}/v1/{path}", model.url))
            .bearer_auth(API_KEY)
            .header("x-api-key", API_KEY)
            .header("anthropic-version", "2023-06-01");
        if let Some(beta) = beta {
            request = request.header("anthropic-beta", beta);
        }
        let answer: Value = request.json(&body).send().await.unwrap().json().await.unwrap();
        answer["error"]["message"].to_string()
    };
    let claude = |max_tokens: u64| json!({ "model": "claude", "max_tokens": max_tokens });
    let marked = json!([{ "role": "user", "content": [{ "text": "Hi", "prompt_cache_breakpoint": {} }] }]);

    assert_eq!(objection("messages", None, claude(21_333)).await, "null");
    for (path, beta, body, expected) in [
        ("messages", None, claude(21_334), "10 minutes"),
        ("messages", Some("thinking-binding-controls-2026-08-01"), claude(64), "anthropic-beta"),
        ("responses", None, json!({ "model": "gpt-6.1-sol", "max_tokens": 64 }), "Unknown parameter"),
        ("responses", None, json!({ "model": "gpt-5.2", "input": marked }), "prompt_cache_breakpoint"),
        (
            "chat/completions",
            None,
            json!({ "model": "gpt-6.1-sol", "max_tokens": 64 }),
            "max_completion_tokens",
        ),
        ("chat/completions", None, json!({ "model": "local", "stream_options": {} }), "only allowed"),
    ] {
        let objection = objection(path, beta, body).await;
        assert!(objection.contains(expected), "{expected}: {objection}");
    }
}
