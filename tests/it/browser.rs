//! The dashboard in headless Chromium. `tests/browser/tour.mjs` is the person, and this is everyone else.

use std::env;
use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;

use crate::support::github::Layout;
use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{Conclusion, Finding, ReviewState, Setup, ToolCall, World, assert_says};

const AMENDED: &str = "A test with a quote in the name would show it.";

#[tokio::test]
#[ignore = "needs Chromium and playwright-core"]
async fn a_person_sets_up_signs_in_watches_amends_saves_and_posts() {
    let settings = "defaults.review.hold_drafts = true";
    let world =
        World::stopped(Setup { settings, without_app: true, layout: Layout::Enterprise, ..Setup::default() })
            .await;
    world.service.start().await;
    world.github.state().site.visitor = "maintainer".into();
    let (home, path) = (tempfile::tempdir().unwrap(), env::var_os("PATH").unwrap());
    let chromium = env::split_paths(&path).map(|folder| folder.join("chromium")).find(|file| file.exists());
    let mut tour = Command::new("node");
    tour.args(["tests/browser/tour.mjs", &world.service.setup_link().await, &world.github.web_url]);
    tour.arg(chromium.expect("chromium is not on the PATH"))
        .env_clear()
        .env("PATH", path)
        .env("HOME", home.path());
    let mut tour = tour.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let (mut answers, mut cues) =
        (tour.stdin.take().unwrap(), BufReader::new(tour.stdout.take().unwrap()).lines());
    let mut cue = async |name: &str| assert_eq!(cues.next_line().await.unwrap().as_deref(), Some(name));
    let mut answer = async |text: &str| answers.write_all(format!("{text}\n").as_bytes()).await.unwrap();

    cue("registered").await;
    world
        .until("the service is ready", async || {
            world.service.log().contains("looked for missed events").then_some(())
        })
        .await;
    world.github.act(|state| state.install()).await;
    answer("").await;

    cue("open").await;
    let unpaged = Finding::suggestion("The lookup returns every match at once")
        .at("shop/app.py", 18)
        .quoting("return jsonify(rows)");
    let unclosed = Finding::critical("The connection is never closed")
        .at("shop/db.py", 5)
        .quoting("with sqlite3.connect(");
    world.model.judges(&unclosed.title, "rejected", None);
    world.model.finds("code-reviewer", sql_injection());
    world
        .model
        .finds("code-simplifier", unpaged.because("A common name returns thousands of rows. Add a `LIMIT`."));
    world.model.finds("silent-failure-hunter", unclosed);
    world
        .model
        .calls_first("code-reviewer", vec![ToolCall::new("read_file", json!({ "path": "shop/db.py" }))]);
    let (reading, verifying) = (world.model.hold("code-reviewer"), world.model.hold("verifier"));
    let pull = world.open_pull(user_lookup()).await;
    reading.reached().await;
    answer(&pull.check().details_url).await;
    cue("read").await;
    reading.release();
    answer("").await;

    cue("verify").await;
    verifying.release();
    assert_eq!((pull.settled_check().await, pull.reviews().len()), (Conclusion::ActionRequired, 0));
    let report = world.operator().get(&format!("{}/report", pull.review_path().await)).await.json(200);
    let finding = &report["findings"][0];
    let body = format!("{}\n\n{AMENDED}", finding["body"].as_str().unwrap());
    world.model.answers(
        "amender",
        ToolCall::new("submit_amendment", json!({ "findings": [{ "id": finding["id"], "body": body }] })),
    );
    answer("").await;

    cue("more").await;
    assert_eq!(
        (pull.settled_check().await, pull.review_states()),
        (Conclusion::Failure, vec![ReviewState::ChangesRequested])
    );
    assert_says(&pull.posted(), &[AMENDED, "One line to change"]);
    world.model.forget_script();
    world.adopt_settings("review.hold_drafts = false");
    world.settled_pull(health_check(), Conclusion::Success).await;
    pull.command_in(
        pull.thread(&sql_injection()),
        "admin",
        "/tribunal dismiss An internal tool behind the VPN",
    )
    .await;
    let running = world.model.hold("code-reviewer");
    world.open_pull(notes("a")).await;
    running.reached().await;
    answer("").await;

    cue("done").await;
    assert!(tour.wait().await.unwrap().success());
}
