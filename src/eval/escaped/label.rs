//! A mined case, and the label that code writes for a change which its fix names.

use std::path::Path;

use serde::Serialize;

use super::code_change::{CodeChange, Origin};
use crate::domain::case::{CodeRange, Evidence, Expected};
use crate::domain::text::{one_line, prefix, shorten};
use crate::domain::{LineRange, Side};
use crate::eval::cases::MAX_OTHER_PLACES;
use crate::git::LoggedCommit;

const MAX_BODY_BYTES: usize = 2000;
/// Lines that are at most this far apart make one place.
const MAX_GAP: u32 = 5;

/// One line of a file of cases. It has no description, so reviewers get only the change's own messages.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MinedCase {
    name: String,
    repo: String,
    base: String,
    head: String,
    expected: [Expected; 1],
    pub evidence: Evidence,
    model_labelled: bool,
}

impl MinedCase {
    pub fn new(repo: &Path, guilty: &LoggedCommit, label: Expected, evidence: Evidence) -> Self {
        Self {
            name: format!("{} {}", prefix(&guilty.id, 7), shorten(&one_line(title(guilty)), 100)),
            repo: repo.display().to_string(),
            base: guilty.parent.clone(),
            head: guilty.id.clone(),
            expected: [label],
            model_labelled: evidence.model.is_some(),
            evidence,
        }
    }
}

/// A merge has its pull request's title after its own subject.
fn title(commit: &LoggedCommit) -> &str {
    let below = commit.message.lines().skip(1).find(|line| !line.trim().is_empty());
    below.filter(|_| commit.message.starts_with("Merge pull request #")).unwrap_or(commit.subject())
}

/// In the words of the fix. The largest place comes first. `None` without a place.
pub fn from_message(fix: &LoggedCommit, mut places: Vec<CodeRange>) -> Option<Expected> {
    places.sort_by_key(|place| std::cmp::Reverse(place.lines.end - place.lines.start));
    let mut places = places.into_iter();
    let CodeRange { path, lines } = places.next()?;
    Some(Expected {
        path,
        side: Side::New,
        lines,
        also_at: places.take(MAX_OTHER_PLACES).collect(),
        severity: None,
        title: shorten(&one_line(title(fix)), 240),
        body: shorten(&fix.message, MAX_BODY_BYTES),
    })
}

/// The lines of `guilty` that its fix removed, or failing those the ones that it edited next to.
pub fn traced_places(guilty: &CodeChange, mut origins: Vec<Origin>) -> Vec<CodeRange> {
    origins.retain(|origin| origin.commit == guilty.commit.id && guilty.adds(&origin.path, origin.line));
    if origins.iter().any(|origin| origin.was_removed) {
        origins.retain(|origin| origin.was_removed);
    }
    origins.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    let mut places: Vec<CodeRange> = Vec::new();
    for Origin { path, line, .. } in origins {
        match places.last_mut() {
            Some(last) if last.path == path && line <= last.lines.end + MAX_GAP => last.lines.end = line,
            _ => places.push(CodeRange { path, lines: LineRange { start: line, end: line } }),
        }
    }
    places
}
