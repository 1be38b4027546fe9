//! `tribunal doctor`: checks everything that the service depends on, or in a checkout everything that the local
//! commands do, and says how to fix what fails.

mod app;
mod check;
mod checkout;

use std::path::Path;
use std::time::Duration;

use futures::future::join_all;

use self::check::{Check, Status};
use super::{Exit, database, local, print};
use crate::config::{Settings, SettingsLocation};
use crate::domain::Stage;
use crate::domain::text::one_line;
use crate::llm::{Models, RunMode, Spec};
use crate::notion::Notion;
use crate::store::Store;
use crate::{agent, process, render};

/// The prompts, the tools and an answer take about half of this before any code is shown.
const MIN_REVIEW_CONTEXT: u64 = 24_000;

pub async fn run(file: Option<&Path>) -> anyhow::Result<Exit> {
    let checks = match Settings::load(file, SettingsLocation::WorkingFolder) {
        Ok(settings) if is_local_setup(&settings) => run_local_checks(file).await,
        Ok(settings) => run_checks(&settings).await,
        Err(error) => vec![Check::failed("settings", error)],
    };
    for Check { name, status, detail } in &checks {
        print(&render::printable(&format!("{status:4}  {name}: {}", one_line(detail))))?;
    }
    Ok(if checks.iter().any(|check| check.status == Status::Failed) { Exit::Blocked } else { Exit::Passed })
}

fn is_local_setup(settings: &Settings) -> bool {
    settings.has_no_github_app() && settings.database_url.is_none() && checkout::is_here()
}

async fn run_local_checks(file: Option<&Path>) -> Vec<Check> {
    let scope =
        "this is a checkout and no GitHub App is configured here, so these checks are for the local commands";
    let mut checks = vec![Check::passed("setup", scope)];
    let settings = match Settings::load(file, SettingsLocation::UserFolder) {
        Ok(settings) => settings,
        Err(error) => return vec![Check::failed("settings", error)],
    };
    let source = settings.sources.first().filter(|first| file.is_some() || first.ends_with("tribunal.toml"));
    let source = source.map_or("the environment".into(), |file| file.to_string_lossy());
    checks.push(Check::of("settings", local::models(&settings).map(|_| format!("read from {source}"))));
    checks.push(checkout::check(&settings).await);
    checks.extend(models(&settings, RunMode::Local).await);
    checks
}

async fn run_checks(settings: &Settings) -> Vec<Check> {
    let (database, git, app, models, notion) = tokio::join!(
        check_database(settings),
        git(),
        app::run_checks(settings),
        models(settings, RunMode::Service),
        notion(settings)
    );
    let checks = check_settings(settings).into_iter().chain([database, git]).chain(app).chain(models);
    checks.chain([sandbox(settings).await]).chain(notion).collect()
}

fn check_settings(settings: &Settings) -> Vec<Check> {
    let missing = settings.missing().join("; ");
    let result = if missing.is_empty() {
        crate::app::check(settings).map(|()| "complete".to_owned())
    } else {
        Err(anyhow::anyhow!(
            "missing {missing}. Set these in tribunal.toml, or run `tribunal serve` and open its link"
        ))
    };
    let github = &settings.github;
    let can_sign_in =
        settings.public_url.is_some() && github.client_id.is_some() && github.client_secret.is_some();
    let advice = "nobody can sign in with GitHub; set public_url, github.client_id and github.client_secret";
    let sign_in = (!can_sign_in).then(|| Check::warning("dashboard", advice));
    [Check::of("settings", result)].into_iter().chain(sign_in).collect()
}

/// An older database is not migrated here, since the doctor may run before the backup that precedes an upgrade.
async fn check_database(settings: &Settings) -> Check {
    const NAME: &str = "database";
    let (folder, url) = (&settings.data_dir, settings.database_url.as_ref());
    let place = database::place(settings);
    let answers = format!("{} answers, {place}", if url.is_some() { "PostgreSQL" } else { "SQLite" });
    let check = async {
        Store::check_data_dir(folder)?;
        let Some(found) = database::find(settings).await? else {
            return Ok(Check::warning(
                NAME,
                format!(
                    "there is none {place} yet; `tribunal serve` creates it. If the service has one, set data_dir"
                ),
            ));
        };
        if found.needs_upgrade {
            let advice = "back it up, since the next start migrates it";
            return Ok(Check::warning(
                NAME,
                format!("{answers}, and has an earlier release's format; {advice}"),
            ));
        }
        let store = Store::open_existing(folder, url).await?;
        store.ping().await?;
        store.close().await;
        anyhow::Ok(Check::passed(NAME, answers))
    };
    check.await.unwrap_or_else(|error| Check::failed(NAME, error))
}

async fn git() -> Check {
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
    Check::of("git", result)
}

/// Calls each model once, with a long prompt, and expects a tool call in reply.
async fn models(settings: &Settings, mode: RunMode) -> Vec<Check> {
    let Ok(models) = Models::new(settings, mode) else { return Vec::new() };
    let probes = models.choices(Stage::Agents).into_iter().map(async |choice| {
        let model = choice.for_stage(Stage::Agents);
        let name = format!("model {}", model.name());
        let Spec { model: id, prices, context_tokens: context, .. } = model.spec().clone();
        let answered = match agent::probe(choice, settings).await {
            Ok(kilobytes) => format!("{id} answers, reads a prompt of {kilobytes} kB, and uses tools"),
            Err(error) => return Check::failed(&name, error),
        };
        if context < MIN_REVIEW_CONTEXT {
            let advice =
                format!("raise its server's context and its context_tokens to {MIN_REVIEW_CONTEXT} or more");
            Check::warning(
                &name,
                format!("{answered}, but {context} tokens are too few for most reviews; {advice}"),
            )
        } else if prices.is_none() {
            let advice = "set its `prices` or `like`, or only token budgets limit its cost";
            Check::warning(&name, format!("{answered}; {advice}"))
        } else {
            Check::passed(&name, answered)
        }
    });
    join_all(probes).await
}

async fn sandbox(settings: &Settings) -> Check {
    let runs_clis = settings.sandbox.required
        && settings.models.values().any(|model| model.provider.cli_kind().is_some());
    match settings.sandbox().check().await {
        Err(missing) if !settings.fix.enabled && !runs_clis => {
            Check::warning("sandbox", format!("{missing}. Only fixes and coding CLIs need it"))
        }
        result => Check::of("sandbox", result.map(|()| "bubblewrap works".to_owned())),
    }
}

async fn notion(settings: &Settings) -> Option<Check> {
    let notion = Notion::new(&settings.notion).ok()??;
    Some(Check::of("Notion", notion.check().await.map(|()| "the parent page is shared".to_owned())))
}
