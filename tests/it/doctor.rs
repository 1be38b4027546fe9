//! `tribunal doctor`.

use serde_json::json;

use crate::support::program::{Output, Program};
use crate::support::samples::health_check;
use crate::support::{Conclusion, Notion, ToolCall, World, assert_says};

async fn doctor(program: &Program) -> Output {
    Output::of(program.command(&["doctor"]), b"").await
}

#[tokio::test]
async fn a_sound_service_passes_every_check() {
    let world = World::with(&Notion::start().await.settings()).await;
    world.settled_pull(health_check(), Conclusion::Success).await;

    let report = doctor(&world.service.program).await.exits(0).stdout;

    for check in [
        "settings",
        "database",
        "git",
        "App's key",
        "permissions",
        "events",
        "installations",
        "deliveries",
        "model default",
        "Notion",
    ] {
        assert_says(&report, &[&format!("ok    {check}: ")]);
    }
    assert_says(&report, &["sandbox: "]);
}

#[tokio::test]
async fn each_failure_says_how_to_mend_it() {
    let mut world = World::with("github.webhook_secret = 'another-secret-than-the-apps'").await;
    world.open_pull(health_check()).await;
    world.github.state().installation.permissions.remove("checks");
    world
        .service
        .program
        .configure("fix.enabled = true\nmodels.default.api_key = 'a-wrong-key-for-the-model'");

    let report = doctor(&world.service.program).await.exits(1).stdout;

    assert_says(
        &report,
        &["FAIL  permissions: the App lacks contents: write", "acme has not accepted checks: write"],
    );
    assert_says(&report, &["make github.webhook_secret the same", "FAIL  model default: ", "api_key"]);
    world.service.program.configure("github.app_id = 99");
    assert_says(&doctor(&world.service.program).await.exits(1).stdout, &["FAIL  App's key: ", "app_id"]);
    assert_says(
        &doctor(&Program::new()).await.exits(1).stdout,
        &["FAIL  settings: missing", "tribunal serve"],
    );
}

#[tokio::test]
async fn a_model_must_repeat_a_word_from_the_start_of_a_long_prompt() {
    let world = World::start().await;
    let answer = |word: &str| ToolCall::new("submit_ready", json!({ "ready": true, "word": word }));
    world.model.script(move |request| {
        let word = request.briefing.strip_prefix("The check word is ")?.split('.').next()?;
        Some(answer(word).into())
    });
    assert_says(&doctor(&world.service.program).await.stdout, &["ok    model default: ", "60 kB"]);
    assert!(world.model.requests_by("probe")[0].usage.prompt() > 10_000);

    world.model.answers("probe", answer("missing"));

    let report = doctor(&world.service.program).await.exits(1).stdout;
    assert_says(&report, &["FAIL  model default: ", "OLLAMA_CONTEXT_LENGTH"]);
}

#[tokio::test]
async fn a_context_too_small_for_reviews_and_a_misplaced_key_are_pointed_out() {
    let mut world = World::with("models.default.context_tokens = 4096").await;
    assert_says(&doctor(&world.service.program).await.stdout, &["note  model default: ", "24000 or more"]);

    world.service.program.configure("models.default.ca_file = 'ca.pem'");

    assert_says(
        &doctor(&world.service.program).await.stdout,
        &["move `ca_file` above the file's first [table]"],
    );
}
