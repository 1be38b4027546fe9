//! The dashboard in headless Chromium. A script in `tests/browser/` is the person, and this is everyone else.

use std::env;
use std::process::Stdio;

use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::support::github::Layout;
use crate::support::samples::{
    INJECTION_GATE, PROOF_FILE, SAFE_QUERY, SHELL_TESTS, add_test, injection_proof, notes, parameterise,
    sql_injection, user_lookup,
};
use crate::support::{
    Conclusion, Fault, Finding, PUBLIC_URL, ReviewState, Setup, ToolCall, World, assert_says,
};

const AMENDED: &str = "A test with a quote in the name would show it.";

struct Browser {
    script: Child,
    answers: ChildStdin,
    cues: Lines<BufReader<ChildStdout>>,
    _home: TempDir,
}

impl Browser {
    fn start(world: &World, script: &str, link: &str) -> Self {
        world.github.state().site.visitor = "maintainer".into();
        let (home, path) = (tempfile::tempdir().unwrap(), env::var_os("PATH").unwrap());
        let chromium =
            env::split_paths(&path).map(|folder| folder.join("chromium")).find(|file| file.exists());
        let mut node = Command::new("node");
        node.args([&format!("tests/browser/{script}.mjs"), link, &world.github.web_url]);
        node.arg(chromium.expect("chromium is not on the PATH"))
            .env_clear()
            .env("PATH", path)
            .env("HOME", home.path());
        let mut script =
            node.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (answers, cues) =
            (script.stdin.take().unwrap(), BufReader::new(script.stdout.take().unwrap()).lines());
        Self { script, answers, cues, _home: home }
    }

    /// Waits until the script asks for this.
    async fn cue(&mut self, name: &str) {
        assert_eq!(self.cues.next_line().await.unwrap().as_deref(), Some(name));
    }

    /// Lets the script go on.
    async fn answer(&mut self, text: &str) {
        self.answers.write_all(format!("{text}\n").as_bytes()).await.unwrap();
    }

    /// The same, until it asks for the next thing.
    async fn go_on_until(&mut self, name: &str) {
        self.answer("").await;
        self.cue(name).await;
    }

    async fn finish(mut self) {
        self.cue("done").await;
        assert!(self.script.wait().await.unwrap().success());
    }
}

/// A browser has to reach the public address, so the service starts a second time on the port that it was given.
async fn reachable(mut world: World) -> World {
    let url = world.service.url();
    let sign_in = World::sign_in_settings().replace(PUBLIC_URL, &url);
    world.service.program.configure(&format!("listen = '{}'\n{sign_in}", url.trim_start_matches("http://")));
    world.restart().await;
    world
}

#[tokio::test]
#[ignore = "needs Chromium and playwright-core"]
async fn every_page_is_readable_wide_and_narrow_and_light_and_dark() {
    let world = reachable(World::with("").await).await;
    world.model.thinks_for(std::time::Duration::from_millis(100));
    world.fill_with_showcase().await;
    world.adopt_settings(&format!("review.ignore = ['{}/**']", "generated_".repeat(20)));

    Browser::start(&world, "pages", &world.service.url()).finish().await;
}

#[tokio::test]
#[ignore = "needs Chromium and playwright-core"]
async fn typed_text_is_never_lost_and_never_overwrites_unseen() {
    let world = reachable(World::with("defaults.review.hold_drafts = true").await).await;
    world.model.finds("code-reviewer", sql_injection());
    let (pull, api) = (world.settled_pull(user_lookup(), Conclusion::ActionRequired).await, world.operator());
    let document = format!("{}/document", pull.review_path().await);
    let id =
        api.get(&format!("{}/report", pull.review_path().await)).await.json(200)["findings"][0]["id"].clone();
    let id = id.as_str().unwrap();
    let mut browser = Browser::start(&world, "edits", &world.service.url());

    browser.cue("run").await;
    browser.answer(&pull.check().details_url).await;
    browser.cue("someone saves").await;
    api.put(
        &document,
        json!({ "baseRevision": 0, "findings": { id: { "body": "Theirs, saved meanwhile" } } }),
    )
    .await
    .json(200);
    browser.go_on_until("theirs stands").await;
    assert_eq!(
        api.get(&document).await.json(200)["parts"]["findings"][id]["body"],
        "Theirs, saved meanwhile"
    );
    browser.go_on_until("push").await;
    pull.push(notes("a")).await;
    world.idle().await;
    browser.go_on_until("end the session").await;
    world.database.execute("UPDATE sessions SET expires_at = 0").await;
    browser.go_on_until("refuse").await;
    world.github.fail_always("pulls/create-review", Fault::Error(403, "Repository was archived"));
    browser.go_on_until("accept").await;
    world.github.recover();
    browser.go_on_until("refuse rewording").await;
    assert_says(&pull.posted(), &["Typed as the session ended", &"語".repeat(81)]);
    world.github.fail_always("pulls/update-review-comment", Fault::Error(403, "Repository was archived"));
    browser.go_on_until("accept rewording").await;
    world.github.recover();
    browser.go_on_until("dismiss").await;
    world.idle().await;
    assert_says(&pull.posted(), &["[a link](https://example.com/guide)"]);
    pull.command("admin", &format!("/tribunal dismiss {id} Staff only")).await;
    browser.answer("").await;
    browser.finish().await;
}

#[tokio::test]
#[ignore = "needs Chromium and playwright-core"]
async fn live_pages_and_signing_out_survive_outages() {
    let world = reachable(World::with("").await).await;
    world.model.calls_first("pre-audit", ["shop/db.py", "README.md"].map(ToolCall::read_file).into());
    world.model.finds("code-reviewer", sql_injection());
    let (reviewer, verifier) = (world.model.hold("code-reviewer"), world.model.hold("verifier"));
    let mut browser = Browser::start(&world, "live", &world.service.url());

    browser.cue("open").await;
    let pull = world.open_pull(user_lookup()).await;
    reviewer.reached().await;
    browser.answer(&format!("{}/runs/{}", world.service.url(), pull.review_id().await)).await;
    browser.cue("start the verifier").await;
    reviewer.release();
    browser.go_on_until("finish the review").await;
    verifier.release();
    pull.settled_check().await;
    browser.go_on_until("take GitHub down").await;
    world.github.fail_always("apps/list-installations-for-authenticated-user", Fault::Html(503));
    // This empties the cache of who may see what.
    world.restart().await;
    browser.answer("").await;
    browser.finish().await;
}

#[tokio::test]
#[ignore = "needs Chromium and playwright-core"]
async fn a_person_sets_up_signs_in_watches_amends_and_posts() {
    let settings = "defaults.review.hold_drafts = true";
    let world =
        World::stopped(Setup { settings, without_app: true, layout: Layout::Enterprise, ..Setup::default() })
            .await;
    world.service.start().await;
    let mut browser = Browser::start(&world, "tour", &world.service.setup_link().await);

    browser.cue("registered").await;
    world
        .until("the service is ready", async || {
            world.service.log().contains("looked for missed events").then_some(())
        })
        .await;
    world.github.act(|state| state.install()).await;
    browser.answer("").await;

    browser.cue("open").await;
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
    browser.answer(&pull.check().details_url).await;
    browser.cue("read").await;
    reading.release();
    browser.answer("").await;

    browser.cue("verify").await;
    verifying.release();
    assert_eq!((pull.settled_check().await, pull.reviews().len()), (Conclusion::ActionRequired, 0));
    let report = world.operator().get(&format!("{}/report", pull.review_path().await)).await.json(200);
    let finding = &report["findings"][0];
    let body = format!("{}\n\n{AMENDED}", finding["body"].as_str().unwrap());
    world.model.answers(
        "amender",
        ToolCall::new("submit_amendment", json!({ "findings": [{ "id": finding["id"], "body": body }] })),
    );
    browser.answer("").await;

    browser.cue("posted").await;
    assert_eq!(
        (pull.settled_check().await, pull.review_states()),
        (Conclusion::Failure, vec![ReviewState::ChangesRequested])
    );
    assert_says(&pull.posted(), &[AMENDED, "One line to change"]);
    browser.answer("").await;
    browser.finish().await;
}

#[tokio::test]
#[ignore = "needs Chromium, playwright-core and bubblewrap"]
async fn a_person_starts_a_fix_and_watches_it() {
    let world = reachable(World::to_fix("sandbox.required = false", INJECTION_GATE).await).await;
    let pull = world.blocked_pull().await;
    world.model.fixes(vec![vec![parameterise(), add_test()]]);
    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    let mut browser = Browser::start(&world, "fix", &world.service.url());

    browser.cue("run").await;
    browser.answer(&pull.check().details_url).await;

    browser.finish().await;
}

#[tokio::test]
#[ignore = "needs Chromium, playwright-core and bubblewrap"]
async fn a_person_starts_a_proof_and_reads_it() {
    let world = reachable(World::to_fix("", SHELL_TESTS).await).await;
    let pull = world.blocked_pull().await;
    world.model.proves(PROOF_FILE, vec![injection_proof()]);
    let mut browser = Browser::start(&world, "prove", &world.service.url());

    browser.cue("run").await;
    browser.answer(&pull.check().details_url).await;

    browser.finish().await;
}
