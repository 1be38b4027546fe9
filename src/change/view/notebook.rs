//! A Jupyter notebook: its cells are code, under the file's own line numbers, and what running them produced is data.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::time::Instant;

use serde_json::value::RawValue;

use super::align::{Step, align};
use super::line::near_changes;
use super::{ShownLine, Sign, View, data};
use crate::change::file_type::paths;
use crate::change::manifest::{self, Offsets};
use crate::domain::{FileDiff, Side};

/// A smaller diff is shown whole, outputs and all.
const MAX_WHOLE_BYTES: usize = 4096;
/// Enough to show most cells whole.
const CONTEXT_LINES: usize = 20;
/// What Jupyter writes by itself. All else is shown.
const CELL_FIELDS: [&str; 4] = ["attachments", "execution_count", "id", "outputs"];
const METADATA_FIELDS: [&str; 5] = ["ExecuteTime", "execution", "executionInfo", "outputId", "widgets"];

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// A line that is not output, or such a part of a line.
struct Piece<'a> {
    lines_above: u32,
    text: &'a str,
    is_partial: bool,
}

impl Piece<'_> {
    /// No string spans two pieces, so what surrounds one is only the layout of the JSON.
    fn key(&self) -> &str {
        self.text.trim_ascii().trim_end_matches(',')
    }
}

pub fn changes_only_outputs(file: &FileDiff) -> bool {
    sides(file).is_some_and(|(old, new)| old.iter().map(Piece::key).eq(new.iter().map(Piece::key)))
}

/// Whether it did. The cells are compared anew, since git may line up a line of output with a line of code.
pub fn summarise(view: &mut View, file: &FileDiff, deadline: Instant) -> bool {
    if view.size() <= MAX_WHOLE_BYTES {
        return false;
    }
    let Some((old, new)) = sides(file) else { return false };
    let [in_old, in_new] =
        [&old, &new].map(|pieces| pieces.iter().map(|piece| piece.lines_above + 1).collect::<HashSet<_>>());
    let is_output = |line: &&ShownLine| match line.sign {
        Sign::Removed => !in_old.contains(&line.number()),
        Sign::Added => !in_new.contains(&line.number()),
        Sign::Context | Sign::Reindented => false,
    };
    let outputs: Vec<_> = view.lines().filter(is_output).collect();
    let has_mixed_lines = old.iter().chain(&new).any(|piece| piece.is_partial);
    if outputs.is_empty() && !has_mixed_lines {
        return false;
    }

    let mut lines = near_changes(&compare(&old, &new, deadline), CONTEXT_LINES);
    let note = if lines.is_empty() {
        "no cell's source changed"
    } else {
        "every change to a cell's source is shown"
    };
    let summary = if outputs.is_empty() {
        "the notebook's outputs".to_owned()
    } else {
        format!("{} of notebook outputs, except for a sample", data::totals(&outputs))
    };
    lines.extend(data::sample(&outputs));
    lines.iter_mut().for_each(|line| line.owner = Some(0));
    view.replace_lines(&lines, summary);
    view.notes.push(note.to_owned());
    true
}

fn compare(old: &[Piece<'_>], new: &[Piece<'_>], deadline: Instant) -> Vec<ShownLine> {
    let mut lines: Vec<ShownLine> = Vec::new();
    for step in align(&Vec::from_iter(old), &Vec::from_iter(new), Piece::key, deadline) {
        let next = lines.last().map(ShownLine::offsets_below).unwrap_or_default();
        let (sign, offsets, piece) = match step {
            Step::Both(old, new) => {
                (Sign::Context, Offsets { old: old.lines_above, new: new.lines_above }, new)
            }
            Step::Old(old) => (Sign::Removed, Offsets { old: old.lines_above, ..next }, old),
            Step::New(new) => (Sign::Added, Offsets { new: new.lines_above, ..next }, new),
        };
        lines.push(ShownLine { is_partial: piece.is_partial, ..ShownLine::new(sign, offsets, piece.text) });
    }
    lines
}

/// `None` unless the file is a valid notebook on each side where it exists.
fn sides(file: &FileDiff) -> Option<(Vec<Piece<'_>>, Vec<Piece<'_>>)> {
    if !paths(file).all(|path| path.extension() == Some("ipynb")) {
        return None;
    }
    Some((pieces(manifest::text(file, Side::Old)?)?, pieces(manifest::text(file, Side::New)?)?))
}

fn pieces(text: &str) -> Option<Vec<Piece<'_>>> {
    let mut outputs = if text.is_empty() { Vec::new() } else { outputs(text)? };
    outputs.sort_by_key(|span| span.start);
    outputs.push(text.len()..text.len());

    let lines: Vec<_> = text.split('\n').map(str::trim_ascii).collect();
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut lines_above = 0;
    for output in outputs {
        for part in text.get(start..output.start)?.split_inclusive('\n') {
            let length = part.trim_ascii().len();
            if length > 0 {
                let is_partial = length < lines.get(lines_above as usize)?.len();
                pieces.push(Piece { lines_above, text: part.trim_ascii_end(), is_partial });
            }
            lines_above += u32::from(part.ends_with('\n'));
        }
        start = output.end;
        lines_above += text.get(output)?.matches('\n').count() as u32;
    }
    Some(pieces)
}

/// The bytes of each field that Jupyter writes.
fn outputs(text: &str) -> Option<Vec<Range<usize>>> {
    let notebook: Object<'_> = serde_json::from_str(text).ok()?;
    let cells: Vec<Object<'_>> = serde_json::from_str(notebook.get("cells")?.get()).ok()?;
    let spans = |object: &Object<'_>, names: &[&str]| -> Vec<Range<usize>> {
        names.iter().filter_map(|name| span(text, name, object.get(*name)?)).collect()
    };
    let mut outputs: Vec<_> = cells.iter().flat_map(|cell| spans(cell, &CELL_FIELDS)).collect();
    for metadata in cells.iter().chain([&notebook]).filter_map(|object| object.get("metadata")) {
        outputs.extend(spans(&serde_json::from_str(metadata.get()).ok()?, &METADATA_FIELDS));
    }
    Some(outputs)
}

/// Where a value that was borrowed from `text` is in it, with its name and its comma.
fn span(text: &str, name: &str, value: &RawValue) -> Option<Range<usize>> {
    let start = value.get().as_ptr().addr().checked_sub(text.as_ptr().addr())?;
    let end = start + value.get().len();
    let before_colon = text.get(..start)?.trim_ascii_end().strip_suffix(':')?.trim_ascii_end();
    let before_name = before_colon.strip_suffix(&format!("\"{name}\""))?;
    Some(before_name.len()..end + usize::from(text.get(end..)?.starts_with(',')))
}
