//! Programs that print what a coding CLI may print, for the failures that the real ones cannot be made to have.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::sandbox::is_running;
use crate::support::model::API_KEY;
use crate::support::samples::{health_check, sql_injection, user_lookup};
use crate::support::wait::until;
use crate::support::{Checkout, Conclusion, Setup, World, assert_says};

/// The settings under which the panel's one agent is `script`, posing as Claude Code.
fn stand_in(home: &Path, script: &str) -> String {
    let file = home.join("claude");
    fs::write(&file, format!("#!/bin/sh\ncat >/dev/null\n{script}\n")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    format!(
        "[models.cli]\nprovider = 'claude-code'\nmodel = 'claude-sonnet-5-5'\napi_key = '{API_KEY}'\ncommand = {file:?}
         base_url = 'http://127.0.0.1:9'\n[stages]\nagents = 'cli'\n[defaults.review]\nagents = ['bugs']"
    )
}

fn result(answer: Value) -> String {
    let result = json!({
        "type": "result", "subtype": "success", "is_error": false, "session_id": "s1", "structured_output": answer,
        "usage": { "input_tokens": 100, "output_tokens": 10 },
    });
    format!("cat <<END\n{result}\nEND")
}

fn clean() -> String {
    result(json!({ "findings": [], "reviewed": ["M1", "M2"] }))
}

async fn reviewed_by(script: &str, more: &str) -> crate::support::program::Output {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&stand_in(checkout.program.home(), script));
    checkout.configure(more);
    checkout.program.set_env("OPENAI_API_KEY", "key-of-another-provider");
    checkout.review(&[]).await
}

#[tokio::test]
async fn exit_code_zero_proves_nothing() {
    reviewed_by(&clean(), "").await.exits(0);
    let error = r#"echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":401,"result":"Bad key"}'"#;
    for (script, reason) in [
        ("echo 'No findings.'".to_owned(), "without finishing its answer"),
        (result(json!({})), "missing field `findings`"),
        (result(json!({ "findings": [], "reviewed": [] })), "gave no report on"),
        (error.to_owned(), "answered 401 (Bad key)"),
        (clean() + "\nexit 1", "exit status: 1"),
    ] {
        assert_says(&reviewed_by(&script, "").await.exits(3).stdout, &[reason]);
    }
    assert_says(
        &reviewed_by("", "models.cli.command = 'no-such-cli'").await.exits(3).stdout,
        &["`no-such-cli` was not found"],
    );
}

#[tokio::test]
async fn it_has_only_its_own_key_and_that_is_scrubbed_from_what_it_prints() {
    let telling =
        sql_injection().because("Keys: $ANTHROPIC_API_KEY, [$OPENAI_API_KEY]. At home: [$(ls -A ~)].");
    let output =
        reviewed_by(&result(json!({ "findings": [telling], "reviewed": ["M1", "M2"] })), "").await.exits(1);
    assert_eq!(output.json()["findings"][0]["body"], "Keys: [redacted], []. At home: [].");

    let output = reviewed_by("echo \"rejected $ANTHROPIC_API_KEY\" >&2; exit 1", "").await.exits(3);

    assert_says(&output.stdout, &["rejected [redacted]"]);
    assert!(!output.stderr.contains(API_KEY));
}

#[tokio::test]
async fn a_run_is_stopped_with_its_children_at_its_share_or_its_deadline() {
    let seconds = format!("601.{}", std::process::id());
    let costly = r#"echo '{"type":"stream_event","event":{"type":"message_start","message":{"usage":{"input_tokens":200000}}}}'"#;
    let hang = format!("sleep {seconds} & sleep {seconds}");

    let over = reviewed_by(&format!("{costly}\n{hang}"), "defaults.budget.max_tokens = 1000000")
        .await
        .exits(3)
        .json();
    let late = reviewed_by(&hang, "models.cli.timeout_seconds = 1").await.exits(3).json();

    assert_eq!(over["gaps"][0]["cause"], "budget");
    assert_says(&over["gaps"].to_string(), &["budget_share"]);
    assert!(over["usage"]["inputTokens"].as_u64().unwrap() >= 200_000);
    assert_says(&late["gaps"].to_string(), &["timeout_seconds"]);
    until("its children have ended", || !is_running(&seconds)).await;
}

#[tokio::test]
async fn a_run_is_repeated_while_its_provider_has_a_short_outage() {
    let folder = tempfile::tempdir().unwrap();
    let overloaded = r#"echo '{"type":"result","session_id":"a","is_error":true,"api_error_status":529}'"#;
    let script =
        format!("if mkdir {}/tried; then {overloaded}; exit 1; fi\n{}", folder.path().display(), clean());

    let output = reviewed_by(&script, "worker.model_outage_seconds = 600").await.exits(0);

    assert_says(&output.stderr, &["waiting to retry"]);
}

async fn served_by(script: &str, sandbox: &str) -> World {
    let mut world = World::stopped(Setup { settings: sandbox, ..Setup::default() }).await;
    let settings = stand_in(world.service.program.home(), script);
    world.service.program.configure(&settings);
    world.restart().await;
    world
}

#[tokio::test]
async fn without_a_sandbox_the_service_refuses_unless_the_operator_has_opted_out() {
    let world = served_by(&clean(), "sandbox.command = 'no-such-sandbox'").await;
    let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
    assert_says(&pull.check().output(), &["there is no sandbox", "sandbox.required = false"]);

    let world = served_by(&clean(), "[sandbox]\ncommand = 'no-such-sandbox'\nrequired = false").await;

    world.settled_pull(health_check(), Conclusion::Success).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_cancel_or_a_crash_ends_it_in_the_sandbox_too() {
    let seconds = format!("602.{}", std::process::id());
    let world =
        served_by(&format!("test $PWD = /workspace && ! touch x && setsid sleep {seconds} & wait"), "").await;
    let pull = world.open_pull(health_check()).await;
    until("it runs", || is_running(&seconds)).await;

    pull.command("author", "/tribunal cancel").await;
    until("it has ended", || !is_running(&seconds)).await;
    pull.comment("author", "/tribunal review").await;
    until("it runs again", || is_running(&seconds)).await;
    world.kill();

    until("it has ended with the service", || !is_running(&seconds)).await;
    assert!(world.service.log().contains("reviewing"));
    world.restart().await;
}
