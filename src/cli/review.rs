//! `tribunal review`: the service's engine on a local change, with no database and no GitHub.

use anyhow::bail;

use super::args::{ReviewArgs, ReviewFormat, Target};
use super::ledger_file::{LedgerFile, Stored};
use super::local::Local;
use super::reviewbench::ReviewBench;
use super::{Exit, print, say};
use crate::config::Settings;
use crate::domain::text::digest;
use crate::domain::verdict::{Mode, Outcome};
use crate::domain::{Cause, Context, Report};
use crate::render::{self, Layout, Medium};
use crate::review::{self, Finished, Input};

pub async fn run(args: &ReviewArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let benchmark =
        matches!(args.format, ReviewFormat::Reviewbench).then(ReviewBench::from_environment).transpose()?;
    let local = Local::open(settings, args.target.check_out(settings)).await?;
    let ledger_file = args.incremental.then(|| LedgerFile::of_branch(&args.target.range)).transpose()?;
    let context =
        benchmark.as_ref().and_then(|benchmark| benchmark.context.clone()).unwrap_or_else(|| local.context());
    let Some(Reviewed { report, ledger }) = review(args, &local, context, ledger_file.as_ref()).await? else {
        return Ok(Exit::Incomplete);
    };
    if let Some((file, ledger)) = ledger_file.zip(ledger) {
        file.save(&ledger);
    }
    if let Some(benchmark) = benchmark {
        return benchmark.write_findings(&local.checkout, &report).await;
    }
    print_report(args.format, &report)?;
    Ok(exit(&report))
}

pub struct Reviewed {
    pub report: Report,
    /// What to save for the next review.
    pub ledger: Option<Stored>,
}

/// `None` if it was interrupted.
pub async fn review(
    args: &ReviewArgs,
    local: &Local<'_>,
    context: Context,
    ledger_file: Option<&LedgerFile>,
) -> anyhow::Result<Option<Reviewed>> {
    let mut overrides = args.target.overrides();
    overrides.gate.block_on = args.fail_on;
    overrides.gate.max_risk = args.max_risk;
    if overrides.gate.block_on.is_some() || args.max_risk.is_some() {
        overrides.gate.mode = Some(Mode::Blocking);
    }
    let mut input = Input { overrides, context, ..local.review() };
    let options = options_digest(args, local).await?;
    if let Some(stored) = ledger_file.and_then(|file| file.stored.as_ref()) {
        input.ledger = stored.ledger.clone();
        // What other agents have read does not count as reviewed. Their findings stay.
        input.full = stored.options != options;
    }

    let Some(finished) = local.display.until_interrupted(review::run(input)).await? else {
        say("Interrupted: the review is incomplete.");
        return Ok(None);
    };
    let Finished { report, ledger, .. } = finished?;
    if let [gap] = report.review.gaps.as_slice()
        && gap.cause == Cause::Settings
        && report.review.strategy.is_none()
    {
        bail!("{}", gap.detail);
    }
    Ok(Some(Reviewed { report, ledger: ledger.map(|ledger| Stored::new(options, ledger)) }))
}

/// The depth is left out, since the ledger has it for each item.
async fn options_digest(args: &ReviewArgs, local: &Local<'_>) -> anyhow::Result<String> {
    let Target { agents, settings, .. } = &args.target;
    if agents.is_none() && settings.is_none() {
        return Ok(String::new());
    }
    let file = if settings.is_some() { review::trusted_settings_file(&local.checkout).await? } else { None };
    Ok(digest([agents.clone().unwrap_or_default().join(",").into_bytes(), file.unwrap_or_default()]))
}

pub fn print_report(format: ReviewFormat, report: &Report) -> anyhow::Result<()> {
    Ok(print(&match format {
        ReviewFormat::Markdown => render::document(
            report,
            Layout { links: None, inline: &[], max_bytes: usize::MAX, medium: Medium::File },
        ),
        ReviewFormat::Json => serde_json::to_string_pretty(report)?,
        ReviewFormat::Sarif => serde_json::to_string_pretty(&render::sarif(report))?,
        ReviewFormat::Text | ReviewFormat::Reviewbench => render::terminal(report),
    })?)
}

pub fn exit(report: &Report) -> Exit {
    match report.outcome {
        Outcome::Passed | Outcome::Skipped | Outcome::Overridden => Exit::Passed,
        Outcome::Blocked if report.gate.mode == Mode::Advisory => Exit::Passed,
        Outcome::Blocked => Exit::Blocked,
        Outcome::Incomplete | Outcome::Waiting => Exit::Incomplete,
    }
}
