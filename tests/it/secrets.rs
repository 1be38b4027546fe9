//! No secret reaches a log, a prompt, the data folder or a pull request.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::github::{WEBHOOK_SECRET, private_key};
use crate::support::model::API_KEY;
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{ANY_ROLE, API_TOKEN, Answer, Conclusion, Fault, Setup, ToolCall, Wire, World};

async fn talkative(wire: Wire, settings: &str) -> World {
    World::set_up(Setup { wire, settings, env: &[("TRIBUNAL_LOG", "trace")], ..Setup::default() }).await
}

/// Every secret that the service has held, in each form in which it travels.
fn secrets(world: &World) -> Vec<String> {
    let mut secrets = [WEBHOOK_SECRET, API_KEY, API_TOKEN].map(String::from).to_vec();
    secrets.extend(private_key(0).lines().nth(10).map(String::from));
    let tokens = world.github.state().tokens.clone();
    assert!(!tokens.is_empty());
    for token in tokens {
        secrets.extend([BASE64_STANDARD.encode(format!("x-access-token:{}", token.secret)), token.secret]);
    }
    let jwts = world.github.requests_to("apps/create-installation-access-token").into_iter();
    secrets.extend(jwts.map(|request| request.headers["authorization"].to_str().unwrap().into()));
    // The end of a long secret is looked for, since a careless redactor hides only its start.
    secrets.iter().map(|secret| secret.chars().skip(secret.len().saturating_sub(40)).collect()).collect()
}

fn assert_no_leak(world: &World) {
    let mut places = vec![("the log".to_owned(), world.service.log())];
    for request in world.model.requests() {
        places.push((format!("a prompt of {}", request.role), format!("{} {}", request.uri, request.body)));
    }
    for request in world.github.requests() {
        let sent = format!("{} {:?} {}", request.path, request.query, request.body);
        places.push((format!("a request for {}", request.operation), sent));
    }
    for file in world.service.files() {
        let content = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
        places.push((file.display().to_string(), content));
    }
    for secret in secrets(world) {
        for (place, text) in &places {
            assert!(!text.contains(&secret), "{place} holds the secret that ends in {secret}");
        }
    }
}

#[tokio::test]
async fn no_secret_leaks_during_a_review_or_after_it() {
    for wire in Wire::ALL {
        let world = talkative(wire, "").await;
        world.model.calls_first("code-reviewer", vec![ToolCall::read_file("shop/db.py")]);
        world.model.finds("code-reviewer", sql_injection());
        let verifier = world.model.hold("verifier");
        let pull = world.open_pull(user_lookup()).await;

        verifier.reached().await;
        assert!(world.service.mirrors()[0].join("config").exists());
        assert_no_leak(&world);

        verifier.release();
        assert_eq!(pull.settled_check().await, Conclusion::Failure);
        assert_no_leak(&world);
    }
}

#[tokio::test]
async fn a_key_that_the_provider_quotes_in_its_error_goes_no_further() {
    let world = talkative(Wire::Responses, "").await;
    let error =
        serde_json::json!({ "error": { "message": format!("Incorrect API key provided: {API_KEY}") } });
    world
        .model
        .answers(ANY_ROLE, Answer::Raw(401, vec![("content-type", "application/json")], error.to_string()));

    let pull = world.open_pull(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert!(pull.check().output().contains("Incorrect API key"), "{}", pull.check().output());
    assert_no_leak(&world);
}

#[tokio::test]
async fn a_refused_fetch_is_reported_without_its_token() {
    let world = talkative(Wire::Anthropic, "worker = { max_attempts = 1, postpone_limit_seconds = 0 }").await;
    world.github.fail_always("git/fetch", Fault::Error(403, "Forbidden"));

    let pull = world.open_pull(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_no_leak(&world);
}

#[tokio::test]
async fn agents_cannot_read_the_services_settings() {
    let world = World::start().await;
    let settings = world.service.program.settings_file();
    let upwards = (1..6).map(|levels| format!("{}tribunal.toml", "../".repeat(levels)));
    let paths: Vec<_> =
        upwards.chain([settings.display().to_string(), "settings.toml".into(), ".git".into()]).collect();
    world.model.calls_first("code-reviewer", paths.iter().map(|path| ToolCall::read_file(path)).collect());

    let pull = world.open_pull(user_lookup().symlink("settings.toml", settings)).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let last = world.model.requests_by("code-reviewer").pop().unwrap();
    assert_eq!(last.tool_results.len(), paths.len());
    assert!(!last.shows("gitdir:"));
    assert_no_leak(&world);
}
