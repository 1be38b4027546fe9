//! The text and the changed lines of one side of a file.

use crate::change::syntax::Source;
use crate::domain::{FileDiff, FileMode, FileStatus, Line, LineKind, LineRange, Side};

/// The whole file on one side: empty where it does not exist, and `None` where only a patch is known.
pub fn text(file: &FileDiff, side: Side) -> Option<&str> {
    match (side, file.status) {
        (Side::Old, FileStatus::Added) | (Side::New, FileStatus::Deleted) => Some(""),
        (Side::Old, _) => file.old_text.as_deref(),
        (Side::New, _) => file.new_text.as_deref(),
    }
}

pub fn source(file: &FileDiff, side: Side) -> Option<Source<'_>> {
    let (path, mode, whole) = match side {
        Side::Old => (file.renamed_from.as_ref().unwrap_or(&file.path), file.old_mode, &file.old_text),
        Side::New => (&file.path, file.new_mode, &file.new_text),
    };
    if matches!(mode, Some(FileMode::Symlink | FileMode::Submodule)) {
        return None;
    }
    Source::parse(path, whole.as_deref()?)
}

/// Each line of the hunks, with how many lines of the old file and of the new one come before it.
pub fn with_offsets(file: &FileDiff) -> impl Iterator<Item = (&Line, Offsets)> {
    file.lines().scan(Offsets::default(), |next, line| {
        let skipped = match (line.old, line.new) {
            (Some(old), _) => old.saturating_sub(1).saturating_sub(next.old),
            (None, new) => new.unwrap_or(0).saturating_sub(1).saturating_sub(next.new),
        };
        let before = |number: Option<u32>, next: u32| {
            number.map_or(next.saturating_add(skipped), |number| number.saturating_sub(1))
        };
        let offsets = Offsets { old: before(line.old, next.old), new: before(line.new, next.new) };
        *next = Offsets { old: line.old.unwrap_or(offsets.old), new: line.new.unwrap_or(offsets.new) };
        Some((line, offsets))
    })
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Offsets {
    pub old: u32,
    pub new: u32,
}

/// The lines that a change adds or removes, by their numbers on one side.
pub struct ChangedLines(Vec<u32>);

impl ChangedLines {
    pub fn of(file: &FileDiff, side: Side) -> Self {
        let changed = file.lines().filter(|line| line.kind != LineKind::Context);
        let mut numbers: Vec<_> = changed.filter_map(|line| line.number(side)).collect();
        numbers.sort_unstable();
        Self(numbers)
    }

    pub fn touches(&self, lines: LineRange) -> bool {
        self.count_in(lines) > 0
    }

    pub(super) fn covers(&self, lines: LineRange) -> bool {
        self.count_in(lines) > lines.end.saturating_sub(lines.start) as usize
    }

    pub(super) fn count_in(&self, lines: LineRange) -> usize {
        let above = self.0.partition_point(|&it| it < lines.start);
        self.0.partition_point(|&it| it <= lines.end).saturating_sub(above)
    }

    /// The position of an unchanged line among all unchanged lines, which is the same on both sides.
    pub(super) fn unchanged_position(&self, line: u32) -> Option<usize> {
        self.0.binary_search(&line).err().map(|changed_above| (line as usize).saturating_sub(changed_above))
    }
}
