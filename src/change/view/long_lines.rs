//! Of very long lines, such as JSON without line breaks, shows every part that changed and leaves out the rest.

use std::ops::Range;
use std::time::Instant;

use super::align::{Step, align};
use super::data::MAX_FILE_BYTES;
use super::line::{runs, with_sign};
use super::{ShownLine, Sign, View};

const MAX_LINE_BYTES: usize = 1000;
/// On either side of an edit.
const CONTEXT_BYTES: usize = 120;

/// Bytes of the old line, and those that replace them in the new one.
struct Edit {
    old: Range<usize>,
    new: Range<usize>,
}

pub fn keep_changed_parts(view: &mut View, deadline: Instant) {
    if view.size() <= MAX_FILE_BYTES || view.lines().all(|line| line.text.len() <= MAX_LINE_BYTES) {
        return;
    }
    let mut lines = Vec::new();
    for run in view.hunks.iter().flat_map(|hunk| runs(hunk)) {
        let (old, new) = (with_sign(run, Sign::Removed), with_sign(run, Sign::Added));
        if !run[0].is_changed() {
            lines.extend(run.iter().map(|line| line.part(0..MAX_LINE_BYTES)));
        } else if old.len() == new.len() {
            lines.extend(old.into_iter().zip(new).flat_map(|(old, new)| changed_parts(old, new, deadline)));
        } else if let (old, new) = (long(old), long(new))
            && old.len() == new.len()
        {
            lines.extend(old.into_iter().zip(new).flat_map(|(old, new)| changed_parts(old, new, deadline)));
            lines.extend(run.iter().filter(|line| line.text.len() <= MAX_LINE_BYTES).cloned());
        } else {
            lines.extend_from_slice(run);
        }
    }
    let bytes: usize = lines.iter().map(|line| line.text.len()).sum();
    if lines.iter().any(|line| line.is_partial) && bytes < view.size() / 2 {
        view.replace_lines(&lines, "the unchanged parts of very long lines".to_owned());
    }
}

fn long(mut lines: Vec<&ShownLine>) -> Vec<&ShownLine> {
    lines.retain(|line| line.text.len() > MAX_LINE_BYTES);
    lines
}

fn changed_parts(old: &ShownLine, new: &ShownLine, deadline: Instant) -> Vec<ShownLine> {
    if old.text.len().min(new.text.len()) <= MAX_LINE_BYTES {
        return vec![old.clone(), new.clone()];
    }
    let mut edits = edits(&old.text, &new.text, deadline);
    if edits.is_empty() || old.unterminated != new.unterminated {
        edits.push(Edit { old: old.text.len()..old.text.len(), new: new.text.len()..new.text.len() });
    }
    let widened = |bytes: Range<usize>| bytes.start.saturating_sub(CONTEXT_BYTES)..bytes.end + CONTEXT_BYTES;
    edits.into_iter().flat_map(|edit| [old.part(widened(edit.old)), new.part(widened(edit.new))]).collect()
}

/// Edits whose context would overlap are one.
fn edits(old: &str, new: &str, deadline: Instant) -> Vec<Edit> {
    let [old_pieces, new_pieces] =
        [old, new].map(|text| text.split_inclusive([',', ' ', '>']).collect::<Vec<_>>());
    let mut edits: Vec<Edit> = Vec::new();
    let (mut old_at, mut new_at) = (0, 0);
    for step in align(&old_pieces, &new_pieces, |piece| piece, deadline) {
        let (old_end, new_end) = match step {
            Step::Both(piece, _) => (old_at + piece.len(), new_at + piece.len()),
            Step::Old(piece) => (old_at + piece.len(), new_at),
            Step::New(piece) => (old_at, new_at + piece.len()),
        };
        if !matches!(step, Step::Both(..)) {
            match edits.last_mut() {
                Some(last) if old_at - last.old.end <= 2 * CONTEXT_BYTES => {
                    (last.old.end, last.new.end) = (old_end, new_end);
                }
                _ => edits.push(Edit { old: old_at..old_end, new: new_at..new_end }),
            }
        }
        (old_at, new_at) = (old_end, new_end);
    }
    edits.into_iter().map(|edit| edit.trimmed(old.as_bytes(), new.as_bytes())).collect()
}

impl Edit {
    /// Without the start and the end that both sides share, since a piece can be long too.
    fn trimmed(mut self, old: &[u8], new: &[u8]) -> Self {
        let pairs = old[self.old.clone()].iter().zip(&new[self.new.clone()]);
        let same_start = pairs.take_while(|(a, b)| a == b).count();
        self.old.start += same_start;
        self.new.start += same_start;
        let pairs = old[self.old.clone()].iter().rev().zip(new[self.new.clone()].iter().rev());
        let same_end = pairs.take_while(|(a, b)| a == b).count();
        self.old.end -= same_end;
        self.new.end -= same_end;
        self
    }
}
