//! The unchanged code that is shown beside a file's diff: the whole file, or its outline and the definitions
//! around each change.

use std::collections::BTreeSet;

use super::own_name;
use crate::change::view::{ShownLine, Sign};
use crate::change::{Change, Definition};
use crate::domain::text::shorten;
use crate::domain::{FileStatus, ItemKind, LineRange, RepoPath, Side};

/// A file up to this size is always shown whole.
const SMALL_FILE_BYTES: usize = 6_000;
/// A larger one is shown whole if the diff changes one of this many of its lines.
const MUCH_CHANGED: usize = 3;
/// A longer function is shown by its heading, and `WINDOW_IN_FUNCTION` lines to either side of each change.
const MAX_FUNCTION_LINES: u32 = 70;
const WINDOW_IN_FUNCTION: u32 = 20;
const WINDOW_ELSEWHERE: u32 = 6;
/// The outline lists this many definitions, those nearest to a change.
const MAX_OUTLINE_ENTRIES: usize = 12;
/// A run of lines that the diff shows too is repeated only up to this length.
const MAX_REPEATED_LINES: usize = 2;
const MAX_LINE_BYTES: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    WholeFile,
    Definitions,
}

impl Change {
    /// The extent that suits a file, of which the diff shows the lines `in_diff`.
    pub fn usual_extent(&self, path: &RepoPath, in_diff: &[&ShownLine]) -> Extent {
        let text = self.file(path).and_then(|file| file.new_text.as_deref()).unwrap_or_default();
        let added = in_diff.iter().filter(|line| line.sign == Sign::Added).count();
        let removed = in_diff.iter().filter(|line| line.sign == Sign::Removed).count();
        if text.len() <= SMALL_FILE_BYTES || added.max(removed) * MUCH_CHANGED >= text.lines().count() {
            Extent::WholeFile
        } else {
            Extent::Definitions
        }
    }

    /// `None` if that would add no line to those that the diff shows.
    pub fn surroundings(&self, path: &RepoPath, in_diff: &[&ShownLine], extent: Extent) -> Option<String> {
        let index = *self.by_path.get(path)?;
        let file = &self.files[index];
        if self.is_summarised(path) || in_diff.is_empty() || file.status == FileStatus::Added {
            return None;
        }
        let text = file.new_text.as_deref()?;
        let total = text.lines().count() as u32;
        let definitions = &self.analyses[index].outline(Side::New).definitions;
        // A removed line stands for the one that follows it in the new file.
        let changed =
            in_diff.iter().filter(|line| line.is_changed()).map(|line| line.offsets.new + 1).collect();

        let (mut wanted, outline): (BTreeSet<u32>, String) = match extent {
            Extent::WholeFile => ((1..=total).collect(), String::new()),
            Extent::Definitions => (lines_around(&changed, definitions), outline(&changed, definitions)),
        };
        wanted.retain(|number| (1..=total).contains(number));
        let repeated: BTreeSet<u32> =
            in_diff.iter().filter(|line| line.sign != Sign::Removed).map(|line| line.number()).collect();
        let code = write_lines(text, &wanted, &repeated);
        if code.is_empty() && outline.is_empty() {
            return None;
        }
        let heading = match extent {
            Extent::WholeFile => format!("=== {path}, whole"),
            Extent::Definitions => format!("=== {path}, parts of its {total} lines"),
        };
        Some(format!("{heading}\n{outline}{code}"))
    }
}

fn lines_around(changed: &BTreeSet<u32>, definitions: &[Definition]) -> BTreeSet<u32> {
    let is_function =
        |definition: &&Definition| matches!(definition.kind, ItemKind::Function | ItemKind::Method);
    let mut wanted = BTreeSet::new();
    for &line in changed {
        let around = || definitions.iter().filter(|definition| definition.lines.contains(line));
        let window = |size: u32| line.saturating_sub(size)..=line.saturating_add(size);
        let is_short = |it: &&Definition| it.lines.end - it.lines.start < MAX_FUNCTION_LINES;
        let short_function = around().filter(is_function).find(is_short);
        match (short_function, around().next_back()) {
            (Some(function), _) => wanted.extend(function.lines.start..=function.lines.end),
            (None, Some(innermost)) if is_short(&innermost) => {
                wanted.extend(innermost.lines.start..=innermost.lines.end);
            }
            (None, Some(innermost)) if is_function(&innermost) => {
                wanted.extend(innermost.heading..=innermost.heading + 2);
                wanted.extend(window(WINDOW_IN_FUNCTION).filter(|&it| innermost.lines.contains(it)));
            }
            (None, _) => wanted.extend(window(WINDOW_ELSEWHERE)),
        }
    }
    wanted
}

fn outline(changed: &BTreeSet<u32>, definitions: &[Definition]) -> String {
    if definitions.is_empty() {
        return String::new();
    }
    let distance = |definition: &&Definition| {
        let LineRange { start, end } = definition.lines;
        let above = changed.range(..start).next_back().map(|line| start - line);
        let within_or_below = changed.range(start..).next().map(|line| line.saturating_sub(end));
        above.into_iter().chain(within_or_below).min()
    };
    let mut nearest: Vec<_> = definitions.iter().collect();
    nearest.sort_by_key(distance);
    nearest.truncate(MAX_OUTLINE_ENTRIES);
    nearest.sort_by_key(|definition| definition.lines.start);
    let mut entries: Vec<_> =
        nearest.iter().map(|it| format!("{} {}", own_name(&it.name), it.lines)).collect();
    if definitions.len() > nearest.len() {
        entries.push(format!("and {} more", definitions.len() - nearest.len()));
    }
    format!("Outline: {}\n", entries.join(", "))
}

fn write_lines(text: &str, wanted: &BTreeSet<u32>, repeated: &BTreeSet<u32>) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let wanted: Vec<u32> = wanted.iter().copied().collect();
    let mut blocks = Vec::new();
    for block in wanted.chunk_by(|a, b| a + 1 == *b) {
        if block.iter().all(|number| repeated.contains(number)) {
            continue;
        }
        let mut out = String::new();
        for run in block.chunk_by(|a, b| repeated.contains(a) == repeated.contains(b)) {
            let range = LineRange { start: run[0], end: run[run.len() - 1] };
            if repeated.contains(&range.start) && run.len() > MAX_REPEATED_LINES {
                out += &format!("[lines {range} are in the diff]\n");
            } else {
                out += &numbered_lines(&lines, range);
            }
        }
        blocks.push(out);
    }
    blocks.join("[...]\n")
}

/// Those of `lines` that lie in `range`, each behind its number. Blank lines are left out.
pub fn numbered_lines(lines: &[&str], range: LineRange) -> String {
    let mut out = String::new();
    for number in range.start.max(1)..=range.end.min(lines.len() as u32) {
        let line = lines[number as usize - 1];
        if !line.trim().is_empty() {
            out += &format!("{number} {}\n", shorten(line, MAX_LINE_BYTES));
        }
    }
    out
}
