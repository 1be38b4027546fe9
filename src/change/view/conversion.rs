//! A file that was converted to other line endings or another encoding: one sentence, and whatever else changed.

use std::time::Instant;

use super::align::{Step, align};
use super::file_view::without_cr;
use super::line::{near_changes, renumber, runs, with_sign};
use super::{ShownLine, Sign, View};
use crate::domain::text::count;
use crate::domain::{Encoding, FileDiff, LineKind};

/// So few converted lines are simply shown.
const MAX_SHOWN_LINES: usize = 10;
const CONTEXT_LINES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
enum Ending {
    Lf,
    Crlf,
}

pub fn changes_only_line_endings(file: &FileDiff) -> bool {
    let (Some(old), Some(new)) = (&file.old_text, &file.new_text) else { return false };
    file.old_encoding == file.new_encoding
        && new_ending(file).is_some()
        && old.replace("\r\n", "\n") == new.replace("\r\n", "\n")
}

pub fn summarise(view: &mut View, file: &FileDiff, deadline: Instant) {
    let ending = new_ending(file);
    let changes: Vec<_> = ending.map(Ending::change).into_iter().chain(encoding_change(file)).collect();
    if changes.is_empty() {
        return;
    }
    let mut lines = Vec::new();
    let mut converted = 0;
    for run in view.hunks.iter().flat_map(|hunk| runs(hunk)) {
        let start = lines.len();
        if run[0].is_changed() {
            let (old, new) = (with_sign(run, Sign::Removed), with_sign(run, Sign::Added));
            for step in align(&old, &new, |line| (text(line, ending), line.unterminated), deadline) {
                lines.push(match step {
                    Step::Old(line) | Step::New(line) => line.clone(),
                    Step::Both(_, line) => {
                        converted += 1;
                        // The first stays as a sample, since a script's `#!` line breaks with CRLF.
                        let owner = (converted == 1).then_some(0);
                        ShownLine { sign: Sign::Context, owner, ..line.clone() }
                    }
                });
            }
        } else {
            lines.extend_from_slice(run);
        }
        renumber(&mut lines[start..], run[0].offsets);
    }
    if converted == 0 {
        return;
    }

    let summary = format!("{} whose {}", count(converted, "line"), changes.join(" and whose "));
    let is_all = !lines.iter().any(ShownLine::is_changed);
    if converted <= MAX_SHOWN_LINES {
        view.notes.push(format!("the diff holds {summary}"));
    } else {
        let mut lines = near_changes(&lines, CONTEXT_LINES);
        for line in &mut lines {
            line.text = text(line, ending).to_owned();
        }
        view.replace_lines(&lines, summary);
    }
    view.notes.push(if is_all { "no other text changed" } else { "all other edits are shown" }.to_owned());
}

/// Without an ending that the summary accounts for.
fn text(line: &ShownLine, ending: Option<Ending>) -> &str {
    if ending.is_some() && !line.unterminated { without_cr(&line.text) } else { &line.text }
}

/// The ending that all lines have now, if some had the other. Where endings are mixed, it matters which line has which.
fn new_ending(file: &FileDiff) -> Option<Ending> {
    let ended = || file.lines().filter(|line| !line.unterminated);
    let ending = Ending::of(&ended().find(|line| line.kind == LineKind::Added)?.text);
    if !ended().any(|line| line.kind == LineKind::Removed && Ending::of(&line.text) != ending) {
        return None;
    }
    let in_diff = ended().filter(|line| line.kind != LineKind::Removed).map(|line| line.text.as_str());
    let whole = file.new_text.as_deref().unwrap_or_default().split_inclusive('\n');
    let mut lines = in_diff.chain(whole.filter_map(|line| line.strip_suffix('\n')));
    lines.all(|line| Ending::of(line) == ending).then_some(ending)
}

fn encoding_change(file: &FileDiff) -> Option<String> {
    let name = |encoding| match encoding {
        Encoding::Utf8 => Some("UTF-8"),
        Encoding::Utf16 => Some("UTF-16"),
        Encoding::Other => Some("an 8-bit encoding"),
        Encoding::Binary => None,
    };
    let (old, new) = (name(file.old_encoding?)?, name(file.new_encoding?)?);
    (old != new).then(|| format!("encoding changed from {old} to {new}"))
}

impl Ending {
    fn of(line: &str) -> Self {
        if line.ends_with('\r') { Self::Crlf } else { Self::Lf }
    }

    fn change(self) -> String {
        let old = if self == Self::Lf { Self::Crlf } else { Self::Lf };
        format!("line ending changed from {old} to {self}")
    }
}
