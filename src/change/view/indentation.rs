//! Shows a line that only changed its indentation once, and says how the indentation changed.

use std::time::Instant;

use super::align::{Step, align};
use super::line::{renumber, runs, with_sign};
use super::{ShownLine, Sign, View};
use crate::domain::text::count;

const NOTE: &str =
    "lines marked ~ changed only in indentation, as their @@ line says, and are shown as they are now";

pub fn mark(view: &mut View, deadline: Instant) {
    for hunk in &mut view.hunks {
        *hunk = runs(hunk).flat_map(|run| merge(run, deadline)).collect();
        // Other lines stay under the `@@` line of the re-indented ones above them.
        let mut current = hunk.iter().find_map(|line| line.indentation.clone());
        for line in hunk {
            current = line.indentation.take().or(current);
            line.indentation.clone_from(&current);
        }
    }
    if view.lines().any(|line| line.sign == Sign::Reindented) {
        view.notes.push(NOTE.to_owned());
    }
}

fn merge(run: &[ShownLine], deadline: Instant) -> Vec<ShownLine> {
    let (old, new) = (with_sign(run, Sign::Removed), with_sign(run, Sign::Added));
    if old.is_empty() || new.is_empty() || run.iter().any(|line| line.is_partial) {
        return run.to_vec();
    }
    let steps = align(&old, &new, |line| (split(line).1, line.unterminated), deadline);
    // In a rewrite, brackets and blank lines match by chance.
    let is_reindented_code = |step: &Step<&ShownLine>| match step {
        Step::Both(old, new) => old.text != new.text && new.text.contains(char::is_alphanumeric),
        Step::Old(_) | Step::New(_) => false,
    };
    if !steps.iter().any(is_reindented_code) {
        return run.to_vec();
    }
    let mut lines = Vec::new();
    for step in steps {
        match step {
            Step::Old(line) | Step::New(line) => lines.push(line.clone()),
            Step::Both(old, new) if old.text == new.text => lines.extend([old.clone(), new.clone()]),
            Step::Both(old, new) => lines.push(ShownLine {
                sign: Sign::Reindented,
                old_owner: old.owner,
                indentation: Some(difference(split(old).0, split(new).0).into()),
                ..new.clone()
            }),
        }
    }
    renumber(&mut lines, run[0].offsets);
    lines
}

/// Into its indentation and the rest.
fn split(line: &ShownLine) -> (&str, &str) {
    let rest = line.text.trim_start_matches([' ', '\t']);
    (line.text.strip_suffix(rest).unwrap_or_default(), rest)
}

fn difference(old: &str, new: &str) -> String {
    if let Some(added) = new.strip_prefix(old) {
        format!("{} added", describe(added))
    } else if let Some(removed) = old.strip_prefix(new) {
        format!("{} removed", describe(removed))
    } else {
        format!("{} replaced by {}", describe(old), describe(new))
    }
}

fn describe(indentation: &str) -> String {
    let tabs = indentation.matches('\t').count();
    match (tabs, indentation.len() - tabs) {
        (0, spaces) => count(spaces, "space"),
        (tabs, 0) => count(tabs, "tab"),
        (tabs, spaces) => format!("{} and {}", count(tabs, "tab"), count(spaces, "space")),
    }
}
