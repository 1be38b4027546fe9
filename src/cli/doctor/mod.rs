//! `tribunal doctor`: tries everything that the service depends on, and says how to mend what fails.

mod app;

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;

use super::{Exit, print};
use crate::config::{Home, Settings};
use crate::domain::Stage;
use crate::domain::text::one_line;
use crate::llm::{Models, RunMode};
use crate::notion::Notion;
use crate::store::Store;
use crate::{agent, process, render};

/// The prompts, the tools and an answer take about half of this before any code is shown.
const MIN_REVIEW_CONTEXT: u64 = 24_000;

enum Health {
    Well(String),
    /// Something is off, and reviews go on all the same.
    Doubtful(String),
    /// With the way to mend it.
    Failed(String),
}

/// What was checked, and how it stands.
type Line = (String, Health);

fn line(name: &str, result: Result<String, impl std::fmt::Display>) -> Line {
    (name.to_owned(), result.map_or_else(|error| Health::Failed(format!("{error:#}")), Health::Well))
}

pub async fn run(file: Option<&Path>) -> anyhow::Result<Exit> {
    let lines = match Settings::load(file, Home::WorkingFolder) {
        Ok(settings) => examine(&settings).await,
        Err(error) => vec![line("settings", Err(error))],
    };
    for (name, result) in &lines {
        let (mark, text) = match result {
            Health::Well(text) => ("ok", text),
            Health::Doubtful(text) => ("note", text),
            Health::Failed(text) => ("FAIL", text),
        };
        print(&render::printable(&format!("{mark:4}  {name}: {}", one_line(text))))?;
    }
    Ok(if lines.iter().any(|(_, result)| matches!(result, Health::Failed(_))) {
        Exit::Blocked
    } else {
        Exit::Passed
    })
}

async fn examine(settings: &Settings) -> Vec<Line> {
    let (database, git, app, models, notion) =
        tokio::join!(database(settings), git(), app::examine(settings), models(settings), notion(settings));
    let lines = completeness(settings).into_iter().chain([database, git]).chain(app).chain(models);
    lines.chain([sandbox(settings).await]).chain(notion).collect()
}

fn completeness(settings: &Settings) -> Vec<Line> {
    let whole = match settings.missing().join("; ") {
        missing if missing.is_empty() => crate::app::check(settings).map(|()| "complete".to_owned()),
        missing => Err(anyhow::anyhow!(
            "missing {missing}. Set these in tribunal.toml, or run `tribunal serve` and open its link"
        )),
    };
    let github = &settings.github;
    let can_sign_in =
        settings.public_url.is_some() && github.client_id.is_some() && github.client_secret.is_some();
    let advice = "nobody can sign in with GitHub; set public_url, github.client_id and github.client_secret";
    let sign_in = (!can_sign_in).then(|| ("dashboard".to_owned(), Health::Doubtful(advice.to_owned())));
    [line("settings", whole)].into_iter().chain(sign_in).collect()
}

/// An earlier release's database is left as it is, since this is run before an upgrade, and so before the backup.
async fn database(settings: &Settings) -> Line {
    let (folder, url) = (&settings.data_dir, settings.database_url.as_ref());
    let answers = format!("{} answers", if url.is_some() { "PostgreSQL" } else { "SQLite" });
    let open = async {
        if Store::needs_upgrade(folder, url).await? {
            return Ok(Health::Doubtful(format!(
                "{answers}, and has an earlier release's format; back it up, since the next start migrates it"
            )));
        }
        let store = Store::open(folder, url).await?;
        store.ping().await?;
        store.close().await;
        Ok::<_, crate::store::Error>(Health::Well(answers))
    };
    ("database".to_owned(), open.await.unwrap_or_else(|error| Health::Failed(error.to_string())))
}

async fn git() -> Line {
    let mut command = process::command("git");
    // This prints nothing, and fails in a git that is too old to take a token from the environment.
    command.args(["config", "tribunal.probe"]).current_dir("/");
    command.envs([
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "tribunal.probe"),
        ("GIT_CONFIG_VALUE_0", "1"),
    ]);
    let result = match process::run(command, Duration::from_secs(30)).await {
        Ok(exit) if exit.status.success() => Ok("installed".to_owned()),
        Ok(_) => Err("it is too old; install git 2.32 or later".to_owned()),
        Err(error) => Err(error.to_string()),
    };
    line("git", result)
}

/// One call to each, with a long prompt, which must end in a tool call as every review's does.
async fn models(settings: &Settings) -> Vec<Line> {
    let Ok(models) = Models::new(settings, RunMode::Service) else { return Vec::new() };
    let probes = models.choices(Stage::Agents).into_iter().map(async |choice| {
        let model = choice.for_stage(Stage::Agents);
        let (name, is_priced) = (format!("model {}", model.name()), model.spec().prices.is_some());
        let (id, context) = (model.spec().model.clone(), model.spec().context_tokens);
        let answered = agent::probe(choice, settings)
            .await
            .map(|kilobytes| format!("{id} answers, reads a prompt of {kilobytes} kB, and uses tools"));
        match answered {
            Ok(answered) if context < MIN_REVIEW_CONTEXT => (
                name,
                Health::Doubtful(format!(
                    "{answered}, but {context} tokens are too few for most reviews; raise its server's context and \
                     its context_tokens to {MIN_REVIEW_CONTEXT} or more"
                )),
            ),
            Ok(answered) if !is_priced => (
                name,
                Health::Doubtful(format!(
                    "{answered}; set its `prices` or `like`, or only token ceilings bound it"
                )),
            ),
            answered => line(&name, answered),
        }
    });
    join_all(probes).await
}

async fn sandbox(settings: &Settings) -> Line {
    let runs_clis =
        settings.sandbox.required && settings.models.values().any(|model| model.provider.coder().is_some());
    match settings.sandbox().check().await {
        Err(missing) if !settings.fix.enabled && !runs_clis => {
            ("sandbox".to_owned(), Health::Doubtful(format!("{missing}. Only fixes and coding CLIs need it")))
        }
        result => line("sandbox", result.map(|()| "bubblewrap works".to_owned())),
    }
}

async fn notion(settings: &Settings) -> Option<Line> {
    let notion = Notion::new(&settings.notion).ok()??;
    Some(line("Notion", notion.check().await.map(|()| "the parent page is shared".to_owned())))
}
