//! What `review --post` reads from the environment of GitHub Actions, and writes to it.

use std::fs::File;
use std::io::Write;

use crate::cli::{say, variable};
use crate::domain::Report;
use crate::render::{self, Layout, Links, Medium};

/// GitHub drops a step's summary if it is over 1 MiB.
const MAX_SUMMARY_BYTES: usize = 900_000;

/// The page of this workflow run.
pub fn run_url() -> Option<String> {
    let server = variable("GITHUB_SERVER_URL")?;
    Some(format!("{server}/{}/actions/runs/{}", variable("GITHUB_REPOSITORY")?, variable("GITHUB_RUN_ID")?))
}

/// Adds the whole report to the job's summary, if there is one.
pub fn write_summary(title: &str, notes: &[String], report: &Report, links: &Links) {
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else { return };
    let layout =
        Layout { links: Some(links), inline: &[], max_bytes: MAX_SUMMARY_BYTES, medium: Medium::Workflow };
    let mut blocks = vec![format!("# Tribunal: {}", render::line(title))];
    blocks.extend(notes.iter().map(|note| render::line(note)));
    blocks.push(render::document(report, layout));
    let file = File::options().create(true).append(true).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(blocks.join("\n\n").as_bytes())) {
        say(&format!("warning: cannot write the job's summary to {path}: {error}."));
    }
}
