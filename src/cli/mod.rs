//! The command line. Results go to stdout, and progress and errors to stderr.

mod args;
mod backup;
mod cases;
mod config;
mod cross_review;
mod database;
mod doctor;
mod eval;
mod eval_run;
mod evolve;
mod findings;
mod fix;
mod ledger_file;
mod local;
mod open_findings;
mod past;
mod plan;
mod post;
mod progress;
mod proof_files;
mod prove;
mod review;
mod reviewbench;
mod target;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;

use crate::app::Role;
use crate::config::SettingsLocation::{Service, UserFolder, WorkingFolder};
use crate::config::{LogFormat, Settings};
use crate::{app, llm, process, render, telemetry};
use args::{Args, Command};

/// How a command ended, for a script to act on.
#[derive(Clone, Copy)]
enum Exit {
    Passed = 0,
    Blocked = 1,
    BadInput = 2,
    Incomplete = 3,
}

pub fn main() -> ExitCode {
    let args = Args::parse();
    process::raise_open_file_limit();
    let exit = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let exit = runtime.block_on(run(args));
        // A read of standard input that was interrupted would otherwise keep the process alive.
        runtime.shutdown_timeout(std::time::Duration::from_secs(5));
        exit
    });
    ExitCode::from(exit.unwrap_or_else(|error| {
        say(&format!("error: {error:#}"));
        Exit::BadInput
    }) as u8)
}

async fn run(Args { config: file, command }: Args) -> anyhow::Result<Exit> {
    let settings = |home| Settings::load(file.as_deref(), home);
    let calling_models = |home| settings(home).inspect(warn_of_unknown_prices);
    let service = async |role| {
        let first = settings(Service)?;
        let as_json = first.log_format == LogFormat::Json;
        telemetry::init("info", as_json);
        telemetry::log_panics();
        for warning in llm::price_warnings(&first) {
            tracing::warn!("{warning}");
        }
        match app::run(role, first, || Ok(settings(Service)?)).await {
            Err(error) if as_json && tracing::enabled!(tracing::Level::ERROR) => {
                tracing::error!("{error:#}");
                Ok(Exit::BadInput)
            }
            ended => ended.map(|()| Exit::Passed),
        }
    };
    if !matches!(command, Command::Serve { .. } | Command::Worker) {
        telemetry::init("error", false);
    }
    match command {
        Command::Serve { no_worker } => service(if no_worker { Role::Web } else { Role::WebAndWorker }).await,
        Command::Worker => service(Role::Worker).await,
        Command::Backup { file } => backup::run(&file, &settings(WorkingFolder)?).await,
        Command::Doctor => doctor::run(file.as_deref()).await,
        Command::Review(args) => match &args.post {
            Some((repository, number)) => {
                post::run(&args, repository, *number, &calling_models(UserFolder)?).await
            }
            None => review::run(&args, &calling_models(UserFolder)?).await,
        },
        Command::Plan(args) => plan::run(args, &settings(UserFolder)?).await,
        Command::Findings(args) => findings::run(args, &settings(UserFolder)?).await,
        Command::Fix(args) => fix::run(args, &calling_models(UserFolder)?).await,
        Command::Prove(args) => prove::run(args, &calling_models(UserFolder)?).await,
        Command::CrossReview(args) => cross_review::run(args, &calling_models(UserFolder)?).await,
        Command::Cases(args) => cases::run(args, &calling_models(UserFolder)?).await,
        Command::Eval(args) => eval::run(args, &calling_models(UserFolder)?).await,
        Command::Evolve(args) => {
            // The service's own settings may have an App and a model stored beside them.
            let is_the_services = file.is_some() && past::are_stored(&args);
            let home = if is_the_services { WorkingFolder } else { UserFolder };
            evolve::run(args, &calling_models(home)?).await
        }
        Command::Config(command) => config::run(command, file.as_deref()),
    }
}

/// An empty one counts as unset, as CI systems leave them.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn required_variable(name: &str, meaning: &str) -> anyhow::Result<String> {
    variable(name).with_context(|| format!("set {name} to {meaning}"))
}

fn warn_of_unknown_prices(settings: &Settings) {
    for warning in llm::price_warnings(settings) {
        say(&format!("warning: {warning}."));
    }
}

/// Prints a result. A reader that has seen enough and closed the pipe is no error.
fn print(result: &str) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", result.trim_end()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn say(message: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", render::printable(message));
}
