//! `tribunal review`: the service's engine on a local change, with no database and no GitHub.

use anyhow::bail;

use super::args::{ReviewArgs, ReviewFormat};
use super::local::Local;
use super::reviewbench::ReviewBench;
use super::{Exit, print, say};
use crate::config::Settings;
use crate::domain::verdict::{Mode, Outcome};
use crate::domain::{Cause, Report};
use crate::render::{self, Layout, Medium};
use crate::review::{self, Input};

pub async fn run(args: ReviewArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let benchmark =
        matches!(args.format, ReviewFormat::Reviewbench).then(ReviewBench::from_environment).transpose()?;
    let local = Local::open(settings, args.target.check_out(settings)).await?;
    let mut overrides = args.target.overrides();
    overrides.gate.block_on = args.fail_on;
    overrides.gate.max_risk = args.max_risk;
    if overrides.gate.block_on.is_some() || args.max_risk.is_some() {
        overrides.gate.mode = Some(Mode::Blocking);
    }

    let context =
        benchmark.as_ref().and_then(|benchmark| benchmark.context.clone()).unwrap_or_else(|| local.context());
    let input = Input { overrides, context, ..local.review() };
    let Some(finished) = local.display.until_interrupted(review::run(input)).await? else {
        say("Interrupted: the review is incomplete.");
        return Ok(Exit::Incomplete);
    };
    let report = finished?.report;
    if let [gap] = report.review.gaps.as_slice()
        && gap.cause == Cause::Settings
        && report.review.strategy.is_none()
    {
        bail!("{}", gap.detail);
    }
    print(&match (args.format, benchmark) {
        (_, Some(benchmark)) => return benchmark.write_findings(&local.checkout, &report).await,
        (ReviewFormat::Markdown, _) => render::document(
            &report,
            Layout { links: None, inline: &[], max_bytes: usize::MAX, medium: Medium::File },
        ),
        (ReviewFormat::Json, _) => serde_json::to_string_pretty(&report)?,
        (ReviewFormat::Sarif, _) => serde_json::to_string_pretty(&render::sarif(&report))?,
        _ => render::terminal(&report),
    })?;
    Ok(exit(&report))
}

fn exit(report: &Report) -> Exit {
    match report.outcome {
        Outcome::Passed | Outcome::Skipped | Outcome::Overridden => Exit::Passed,
        Outcome::Blocked if report.gate.mode == Mode::Advisory => Exit::Passed,
        Outcome::Blocked => Exit::Blocked,
        Outcome::Incomplete | Outcome::Waiting => Exit::Incomplete,
    }
}
