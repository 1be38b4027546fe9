//! `tribunal review`: the service's engine on a local change, with no database and no GitHub.

use std::sync::Arc;

use anyhow::bail;

use super::args::{ReviewArgs, ReviewFormat};
use super::progress::Display;
use super::{Exit, print, say};
use crate::agent::MemoryJournal;
use crate::app;
use crate::config::{Home, Settings};
use crate::domain::gate::{Mode, Outcome};
use crate::domain::{Cause, Context, Ledger, Report};
use crate::git::Checkout;
use crate::llm::Models;
use crate::render::{self, Layout};
use crate::review::{self, Job};

pub async fn run(args: ReviewArgs, settings: &Settings) -> anyhow::Result<Exit> {
    if settings.models.is_empty() {
        bail!(no_model());
    }
    let models = Models::new(settings)?;
    let checkout = args.target.check_out().await?;
    let mut overrides = args.target.overrides();
    overrides.gate.block_on = args.fail_on.map(Into::into);
    overrides.gate.max_risk = args.max_risk;
    if overrides.gate.block_on.is_some() || args.max_risk.is_some() {
        overrides.gate.mode = Some(Mode::Blocking);
    }

    let stop = app::on_signal()?;
    let display = Display::new();
    let job = Job {
        checkout: &checkout,
        context: context(&checkout),
        settings,
        overrides,
        models: &models,
        journal: Arc::new(MemoryJournal::default()),
        progress: display.progress(),
        ledger: Ledger::default(),
        full: true,
    };
    let finished = tokio::select! {
        finished = review::run(job) => Some(finished),
        () = stop.cancelled() => None,
    };
    drop(display);
    checkout.close().await;

    let Some(finished) = finished else {
        say("Interrupted: the review is incomplete.");
        return Ok(Exit::Incomplete);
    };
    let report = finished?.report;
    match report.review.gaps.as_slice() {
        [gap] if gap.cause == Cause::Settings && report.review.strategy.is_none() => bail!("{}", gap.detail),
        _ => print(&written(&report, args.format)?)?,
    }
    Ok(exit(&report))
}

/// Commit messages stand in for a pull request's description.
fn context(checkout: &Checkout) -> Context {
    Context { description: checkout.messages().join("\n\n"), ..Context::default() }
}

fn written(report: &Report, format: ReviewFormat) -> serde_json::Result<String> {
    match format {
        ReviewFormat::Text => Ok(render::terminal(report)),
        ReviewFormat::Markdown => {
            Ok(render::document(report, Layout { links: None, inline: &[], max_bytes: usize::MAX }))
        }
        ReviewFormat::Json => serde_json::to_string_pretty(report),
        ReviewFormat::Sarif => serde_json::to_string_pretty(&render::sarif(report)),
    }
}

fn exit(report: &Report) -> Exit {
    match report.outcome {
        Outcome::Passed | Outcome::Skipped | Outcome::Overridden => Exit::Passed,
        Outcome::Blocked if report.gate.mode == Mode::Advisory => Exit::Passed,
        Outcome::Blocked => Exit::Blocked,
        Outcome::Incomplete | Outcome::Waiting => Exit::Incomplete,
    }
}

fn no_model() -> String {
    let file = Home::UserFolder.file().map_or_else(|| "a file".to_owned(), |file| file.display().to_string());
    format!(
        "no model is configured. Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a model in {file} \
         (or in the file given to --config):

    [models.default]
    provider = \"openai-compatible\"    # or anthropic, openai, gemini
    model = \"the-model-id\"
    base_url = \"http://127.0.0.1:8080/v1\"
    api_key = \"...\"                   # if the server needs one

`tribunal plan` works without a model."
    )
}
