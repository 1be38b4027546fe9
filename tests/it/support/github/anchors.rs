//! Decides where a review comment may go. The hunks come from the git program, not from the product's code.

use std::ops::Range;

use serde_json::Value;

use crate::support::git::Git;

/// The lines that one hunk shows, context included.
struct Hunk {
    left: Range<u64>,
    right: Range<u64>,
}

/// The hunks of `path` between two commits, or None if the file is not in that diff.
fn hunks(git: &Git, range: &str, path: &str) -> Option<Vec<Hunk>> {
    let listing = git.run(&["diff", "--name-status", "-z", "-M", range]);
    let mut fields = listing.split_terminator('\0');
    let mut files = std::iter::from_fn(|| {
        let names = if fields.next()?.starts_with('R') { 2 } else { 1 };
        Some(fields.by_ref().take(names).collect::<Vec<_>>())
    });
    let names = files.find(|names| names.last() == Some(&path))?;
    let patch =
        git.run(&[&["diff", "-U3", "--inter-hunk-context=1", "-M", range, "--"], &names[..]].concat());
    Some(patch.lines().filter_map(hunk_header).collect())
}

fn hunk_header(line: &str) -> Option<Hunk> {
    let span = |text: &str| {
        let (start, count) = text.split_once(',').unwrap_or((text, "1"));
        let start: u64 = start.parse().ok()?;
        Some(start..start + count.parse::<u64>().ok()?)
    };
    let (left, right) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some(Hunk { left: span(left)?, right: span(right)? })
}

/// Checks a comment's `path`, `line`, `side`, `start_line` and `start_side` against the pull request's diff.
pub fn check(git: &Git, base: &str, commit: &str, comment: &Value) -> Result<(), &'static str> {
    let path = comment["path"].as_str().unwrap_or_default();
    let hunks =
        hunks(git, &format!("refs/heads/{base}...{commit}"), path).ok_or("Path could not be resolved")?;
    if comment["subject_type"] == "file" {
        return Ok(());
    }
    let locate = |line: &Value, side: &str| {
        let shows = |hunk: &Hunk| match (line.as_u64(), side) {
            (Some(line), "LEFT") => hunk.left.contains(&line),
            (Some(line), "RIGHT") => hunk.right.contains(&line),
            _ => false,
        };
        hunks.iter().position(shows).ok_or("Line could not be resolved")
    };
    let side = comment["side"].as_str().unwrap_or("RIGHT");
    let end = locate(&comment["line"], side)?;
    if comment["start_line"].is_null() {
        return Ok(());
    }
    let start_side = comment["start_side"].as_str().unwrap_or(side);
    // Reports differ on whether GitHub takes a range across hunks, so the fake refuses it.
    if locate(&comment["start_line"], start_side)? != end {
        return Err("start_line must be part of the same hunk as the line.");
    }
    if start_side == side && comment["start_line"].as_u64() > comment["line"].as_u64() {
        return Err("Start position could not be resolved");
    }
    Ok(())
}
