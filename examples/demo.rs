//! Watch the real service review a pull request, with no account anywhere: `cargo run --example demo`.
//!
//! GitHub is the stand-in that the tests use. So is the model, unless a real one is named.

#[path = "../tests/it/support/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "the tests' harness, which reports by panicking and of which the demo needs a part"
)]
mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use anyhow::Context;
use clap::Parser;
use support::model::Model;
use support::{API_TOKEN, Conclusion, Finding, Pull, Setup, ToolCall, World, samples};
use toml::{Table, Value};

/// What a real model may need from the user's environment. The service gets nothing else.
const MODEL_VARIABLES: [&str; 6] =
    ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "HTTPS_PROXY", "https_proxy", "SSL_CERT_FILE"];

/// Runs Tribunal against a local stand-in for GitHub, and shows what it posts.
#[derive(Parser)]
struct Arguments {
    /// Use the real models under `[models]` and `[stages]` in this settings file
    #[arg(long, value_name = "FILE", conflicts_with = "provider")]
    config: Option<PathBuf>,
    /// Use a real model of this provider, with the key in the provider's usual variable
    #[arg(long, requires = "model", value_parser = ["anthropic", "openai", "gemini", "openai-compatible"])]
    provider: Option<String>,
    /// The provider's id of the model
    #[arg(long, requires = "provider")]
    model: Option<String>,
    /// The address of a server of your own
    #[arg(long, value_name = "URL", requires = "provider")]
    base_url: Option<String>,
    /// Afterwards, fill the dashboard with scripted reviews and keep it running until Ctrl-C
    #[arg(long, conflicts_with_all = ["config", "provider"])]
    stay: bool,
}

fn main() -> ExitCode {
    // Cargo builds no `tribunal` binary for an example, so the demo starts a copy of itself as the service.
    if env::args_os().nth(1).is_some_and(|argument| argument == "serve") {
        return tribunal::main();
    }
    match demo(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[tokio::main]
async fn demo(arguments: Arguments) -> anyhow::Result<()> {
    let stays = arguments.stay;
    let real_models = arguments.models()?;
    println!("The service is the real one. GitHub is a local stand-in, which serves real git.");
    let world = match &real_models {
        Some(models) => with_real_models(models).await?,
        None => with_scripted_model().await,
    };
    let Some(url) = world.service.try_start().await else {
        world.kill();
        anyhow::bail!("the service did not start. It said:\n{}", world.service.log().trim_end());
    };
    world.github.state().webhooks.url = Some(format!("{url}/webhook"));
    println!("\n1. `tribunal serve` listens on {url}.");

    let change = samples::user_lookup();
    println!("\n2. A pull request is opened, {:?}, and GitHub sends a signed webhook.\n", change.title);
    let pull = world.open_pull(change).await;
    let range = format!("main...{}", pull.head());
    quote(&pull.read(|repo| repo.bare.run(&["diff", &range])));

    println!("\n3. Tribunal fetches the change and reviews it.\n");
    let conclusion = narrate(&world, pull).await;

    println!("\n4. This is now on the pull request.\n");
    quote(&pull.posted());
    let check = pull.check();
    quote(&format!("=== check run {:?}: {conclusion:?}\n{}", check.name, check.title));
    if pull.reviews().is_empty() {
        quote(&check.summary);
    }
    if real_models.is_none() {
        anyhow::ensure!(conclusion == Conclusion::Failure, "the scripted finding did not fail the check");
        println!("\nThe model was scripted: this shows how Tribunal works, not how well a model reviews.");
    }
    if stays {
        pull.close().await;
        stay(&world, &url).await?;
    }
    Ok(())
}

async fn stay(world: &World, url: &str) -> anyhow::Result<()> {
    println!(
        "\n5. More pull requests are reviewed, to fill the dashboard. Their findings and dates are made up."
    );
    world.model.forget_script();
    world.model.thinks_for(Duration::from_millis(100));
    world.fill_with_showcase().await;
    println!("\nOpen {url}/login and sign in with the operator's token: {API_TOKEN}");
    println!("Links to GitHub lead nowhere, since the stand-in has no pages. Press Ctrl-C to stop.");
    Ok(tokio::signal::ctrl_c().await?)
}

async fn with_scripted_model() -> World {
    println!(
        "The model is SCRIPTED: its findings were written in advance. `--help` shows how to name a real one."
    );
    let world = World::stopped(Setup::default()).await;
    script(&world.model);
    world
}

/// Two agents find the same flaw, and a third raises one that the verifier refutes.
fn script(model: &Model) {
    let untested = Finding::suggestion("The new route has no test")
        .at("shop/app.py", 15)
        .quoting("def find_user():")
        .because("A test that looks up a name with a quote in it would have caught the injection.");
    let mistaken = Finding::important("A missing name crashes the server")
        .at("shop/app.py", 16)
        .quoting(r#"name = request.args["name"]"#);
    model.thinks_for(Duration::from_millis(300));
    model.calls_first("code-reviewer", vec![ToolCall::read_file("shop/db.py")]);
    model.finds("pre-audit", samples::sql_injection());
    model.finds("code-reviewer", samples::sql_injection());
    model.finds("pr-test-analyzer", untested);
    model.judges(&mistaken.title, "rejected", None);
    model.finds("silent-failure-hunter", mistaken);
}

async fn with_real_models(models: &Table) -> anyhow::Result<World> {
    println!("The model is the real one that you named. Its provider may charge for the review.");
    let values = MODEL_VARIABLES.map(|name| env::var(name).ok());
    let set =
        MODEL_VARIABLES.into_iter().zip(&values).filter_map(|(name, value)| Some((name, value.as_deref()?)));
    let setup =
        Setup { settings: &toml::to_string(models)?, env: &set.collect::<Vec<_>>(), ..Setup::default() };
    Ok(World::stopped(Setup { without_model: true, ..setup }).await)
}

/// Reports each step until the check has a conclusion. The review's own deadline bounds the wait.
async fn narrate(world: &World, pull: Pull<'_>) -> Conclusion {
    let (mut statuses_told, mut requests_told) = (0, 0);
    loop {
        world.service.assert_alive();
        let check = pull.checks_on(&pull.head()).pop().unwrap_or_default();
        for status in check.statuses.iter().skip(statuses_told) {
            println!("   the check run is {}", status.replace('_', " "));
            statuses_told += 1;
        }
        for request in world.model.requests().iter().skip(requests_told) {
            requests_told += 1;
            match (request.role.as_str(), request.field("Title"), request.turn) {
                ("verifier", Some(title), _) => println!("   a verifier tries to refute {title:?}"),
                (role, _, 0) => println!("   {role} starts"),
                (role, ..) => println!("   {role} goes on with what its tools returned"),
            }
        }
        if check.conclusion.is_some() {
            return pull.settled_check().await;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

fn quote(text: &str) {
    for line in text.lines() {
        println!("{}", format!("   | {line}").trim_end());
    }
}

impl Arguments {
    /// The settings of the real models, if any were named.
    fn models(self) -> anyhow::Result<Option<Table>> {
        if let Some(file) = &self.config {
            return models_in(file).with_context(|| file.display().to_string()).map(Some);
        }
        let given = [("provider", self.provider), ("model", self.model), ("base_url", self.base_url)];
        let model: Table =
            given.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
        Ok((!model.is_empty()).then(|| toml::toml! { [models] default = (model) }))
    }
}

/// Takes nothing else from the file, so that the demo never touches a real App or database.
fn models_in(file: &Path) -> anyhow::Result<Table> {
    // The parser's full message would quote the line, which may hold a key.
    let parsed = fs::read_to_string(file)?.parse::<Table>();
    let mut settings = parsed.map_err(|error| anyhow::anyhow!("not valid TOML: {}", error.message()))?;
    settings.retain(|key, _| ["models", "stages"].contains(&key));
    let models =
        settings.get_mut("models").and_then(Value::as_table_mut).context("there is no [models] table")?;
    let folder = std::path::absolute(file.with_file_name("."))?;
    for (_, model) in models.iter_mut() {
        if let Some(Value::String(key_file)) = model.get_mut("api_key_file") {
            *key_file = folder.join(&key_file).display().to_string();
        }
    }
    Ok(settings)
}
