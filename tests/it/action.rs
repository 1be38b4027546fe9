//! The steps of `action.yml`, run as a runner would run them, on a release that `.ci/package` made of this build.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::github::WORKFLOW_BOT;
use crate::support::program::{Output, Program};
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{Pull, ReviewState, World, assert_says};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[derive(Deserialize)]
struct Step {
    run: Option<String>,
    uses: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    with: BTreeMap<String, String>,
}

struct Release {
    url: String,
    /// The value for the input `sha256`.
    pin: String,
    _folder: TempDir,
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn publish() -> Release {
    let folder = TempDir::new().unwrap();
    let (files, binary) = (folder.path().join("download").join(VERSION), folder.path().join("stripped"));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    run(Command::new("strip").arg("-o").arg(&binary).arg(Program::binary()));
    let package = || Command::new(Path::new(ROOT).join(".ci/package"));
    let target = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    run(package().arg("archive").arg(&files).arg(target).arg(&binary));
    let notes = run(package().arg("finish").arg(&files).args([VERSION, &url]));

    let root = folder.path().to_owned();
    let serve = async move |uri: axum::http::Uri| {
        fs::read(root.join(uri.path().trim_start_matches('/'))).map_err(|_| axum::http::StatusCode::NOT_FOUND)
    };
    tokio::spawn(async { axum::serve(listener, axum::Router::new().fallback(serve)).await });
    let pin = notes.split("--sha256 ").nth(1).unwrap().lines().next().unwrap().to_owned();
    Release { url, pin, _folder: folder }
}

/// Runs the Action on a fresh machine, and returns the first step that failed or else the last. `cache` stands in for
/// `actions/cache`, which is GitHub's own code.
async fn run_action(
    world: &World,
    pull: &Pull<'_>,
    inputs: &[(&str, &str)],
    cache: &Path,
) -> (Output, String) {
    let action: Value = serde_saphyr::from_str(include_str!("../../action.yml")).unwrap();
    let job = world.job();
    let (home, template) = (job.program.home(), job.program.command(&[]));
    let mut machine: BTreeMap<_, _> =
        template.get_envs().map(|(name, value)| (name, value.unwrap())).collect();
    let token = machine.remove("GITHUB_TOKEN".as_ref() as &std::ffi::OsStr).unwrap().to_str().unwrap();
    fs::create_dir_all(home.join(".config/tribunal")).unwrap();
    fs::rename(job.program.settings_file(), home.join(".config/tribunal/tribunal.toml")).unwrap();
    let (temp, outputs, number) = (home.join("runner temp"), home.join("outputs"), pull.number.to_string());

    let mut context: BTreeMap<String, String> = [
        ("github.action_path", ROOT),
        ("github.action_ref", "0123456789012345678901234567890123456789"),
        ("github.action_repository", "acme/tribunal"),
        ("github.token", token),
        ("github.event.pull_request.number", &number),
        ("runner.temp", temp.to_str().unwrap()),
    ]
    .map(|(name, value)| (name.into(), value.into()))
    .into();
    let expand = |text: &str, context: &BTreeMap<String, String>| {
        let text = context
            .iter()
            .fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${{{{ {name} }}}}"), value));
        assert!(!text.contains("${{"), "an expression that the test does not know: {text}");
        text
    };
    for (name, input) in action["inputs"].as_object().unwrap() {
        let given = inputs.iter().find(|(given, _)| given == name).map(|(_, value)| *value);
        let value = expand(given.or(input["default"].as_str()).unwrap_or_default(), &context);
        context.insert(format!("inputs.{name}"), value);
    }

    let mut result: Option<Output> = None;
    for step in Vec::<Step>::deserialize(&action["runs"]["steps"]).unwrap() {
        let has_failed = result.as_ref().is_some_and(|output| output.code != 0);
        if let Some(uses) = step.uses {
            let state = expand(&step.with["path"], &context);
            let (from, to) = if uses.contains("/restore@") {
                (cache, Path::new(&state))
            } else {
                (Path::new(&state), cache)
            };
            if from.exists() {
                fs::create_dir_all(to).unwrap();
                run(Command::new("cp").arg("-R").arg(from.join(".")).arg(to));
            }
        } else if !has_failed {
            let mut bash = Command::new("bash");
            bash.args([
                "--noprofile",
                "--norc",
                "-eo",
                "pipefail",
                "-c",
                &expand(&step.run.unwrap(), &context),
            ]);
            bash.current_dir(home).env_clear().envs(&machine);
            bash.env("RUNNER_TEMP", &temp)
                .env("GITHUB_OUTPUT", &outputs)
                .env("GITHUB_REPOSITORY", "acme/shop");
            bash.envs(step.env.iter().map(|(name, value)| (name, expand(value, &context))));
            result = Some(Output::of(bash, b"").await);
        }
    }
    let outputs = fs::read_to_string(outputs).unwrap_or_default();
    let sarif = outputs.trim().strip_prefix("sarif=").map(|file| fs::read_to_string(file).unwrap());
    (result.unwrap(), sarif.unwrap_or_default())
}

#[tokio::test]
#[ignore = "needs bash, curl, tar and strip"]
async fn the_action_installs_a_checked_release_and_posts_one_review_in_several_runs() {
    let release = publish().await;
    let world = World::without_service().await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup()).await;
    let caches = TempDir::new().unwrap();
    let cache = caches.path().join("kept");
    let inputs = [("releases", &*release.url), ("sha256", &release.pin), ("args", "--fail-on\n important")];

    let (tampered, _) = run_action(&world, &pull, &[inputs[0], ("sha256", &"0".repeat(64))], &cache).await;
    assert_says(&tampered.exits(1).stderr, &["but --sha256 is 0000"]);
    assert!(pull.statuses().is_empty());

    let (first, sarif) = run_action(&world, &pull, &inputs, &cache).await;
    first.exits(1);
    assert_says(&sarif, &[&sql_injection().title, "primaryLocationLineHash"]);
    let calls = world.model.calls();
    run_action(&world, &pull, &inputs, &cache).await.0.exits(1);
    assert_eq!(world.model.calls(), calls);
    run_action(&world, &pull, &inputs[..1], &caches.path().join("expired")).await.0.exits(1);

    assert_eq!(pull.workflow_review_states(), [ReviewState::ChangesRequested]);
    assert_eq!(pull.read(|repo| repo.published_comments().filter(|it| it.author == WORKFLOW_BOT).count()), 1);
    assert_eq!(pull.statuses(), ["pending", "failure"].repeat(3));
}
