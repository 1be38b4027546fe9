//! `review --format reviewbench`: reads ReviewBench's environment variables, and writes its findings file.

use std::path::PathBuf;

use anyhow::Context as _;
use serde::Deserialize;
use serde_json::json;

use super::{Exit, print, say, target};
use crate::domain::verdict::Outcome;
use crate::domain::{Context, Report};
use crate::git::Checkout;

const MAX_DESCRIPTION_BYTES: usize = 1024 * 1024;

pub struct ReviewBench {
    number: Option<u64>,
    pub context: Option<Context>,
}

#[derive(Deserialize)]
struct Pull {
    title: Option<String>,
    body: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl ReviewBench {
    /// Validates the variables before anything is spent.
    pub fn from_environment() -> anyhow::Result<Self> {
        let number = variable("RB_PR_NUMBER").map(|it| it.parse().context("RB_PR_NUMBER is not a number"));
        let number = number.transpose()?;
        let context = variable("RB_PR_JSON").map(|file| {
            let Pull { title, body } =
                serde_json::from_str(&target::read_text(&PathBuf::from(file), MAX_DESCRIPTION_BYTES)?)?;
            anyhow::Ok(Context {
                title: title.unwrap_or_default(),
                description: body.unwrap_or_default(),
                ..Context::default()
            })
        });
        Ok(Self { number, context: context.transpose().context("RB_PR_JSON")? })
    }

    /// The benchmark takes any exit code but 0 for a failure, and an empty list for a clean review.
    pub async fn write_findings(&self, checkout: &Checkout, report: &Report) -> anyhow::Result<Exit> {
        let review = &report.review;
        if !review.is_complete() && report.outcome != Outcome::Skipped {
            review.gaps.iter().for_each(|gap| say(&gap.detail));
            say("The review is incomplete, so no findings file was written.");
            return Ok(Exit::Incomplete);
        }
        let repo = variable("RB_NWO").map(|name| format!("https://github.com/{name}"));
        let base = variable("RB_BASE").or(review.base.as_ref().map(ToString::to_string));
        let head = variable("RB_HEAD").or(review.head.as_ref().map(ToString::to_string));
        let agent = variable("RB_AGENT").unwrap_or_else(|| "tribunal".to_owned());
        let findings: Vec<_> = review.findings.iter().filter(|finding| finding.affects_verdict()).collect();
        let lines = checkout.lines_at_head(&findings).await?;
        let findings = findings.into_iter().zip(lines).map(|(finding, lines)| {
            json!({
                "file": finding.location.path,
                "start_line": lines.start,
                "end_line": lines.end,
                "message": format!("{}\n\n{}", finding.title, finding.body).trim_end(),
                "producer": agent,
            })
        });
        let pull = json!({ "repo": repo, "pr_number": self.number, "base": base, "head": head });
        let json = json!({ "pr": pull, "agent": agent, "findings": findings.collect::<Vec<_>>() });
        let json = format!("{json:#}\n");
        print(&json)?;
        if let Some(file) = variable("RB_OUT") {
            std::fs::write(&file, &json).with_context(|| format!("cannot write {file} (RB_OUT)"))?;
        }
        if repo.is_none() || self.number.is_none() {
            say(
                "note: RB_NWO and RB_PR_NUMBER name the pull request; without them the `pr` field is incomplete.",
            );
        }
        Ok(Exit::Passed)
    }
}
