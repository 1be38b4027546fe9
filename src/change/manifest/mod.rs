//! One file's part of the manifest: its items, and which of them each changed line belongs to.

mod fingerprint;
mod pairing;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::purpose;
use super::syntax::{Definition, Outline, Source};
use crate::domain::{
    FileDiff, FileMode, FileStatus, Item, ItemId, ItemKind, Line, LineKind, LineRange, Side,
};
use pairing::Pairs;
pub use summary::fit_items_to_summary;

#[derive(Debug)]
pub struct Analysis {
    old: Outline,
    new: Outline,
    /// For each line of the hunks, the position of its item among the file's. Context lines have none.
    pub owners: Vec<Option<u32>>,
    /// Every line of the hunks that ends at all ends in CRLF.
    pub is_crlf: bool,
}

impl Analysis {
    pub fn outline(&self, side: Side) -> &Outline {
        match side {
            Side::Old => &self.old,
            Side::New => &self.new,
        }
    }
}

/// A definition that has changed lines, as it was and as it is. The file's own item has neither.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Subject {
    old: Option<usize>,
    new: Option<usize>,
}

/// The file's items, its own first and the rest in the order of the diff. They are not numbered yet.
pub fn analyse(file: &FileDiff) -> (Analysis, Vec<Item>) {
    let (mut old, mut new) = outlines(file).unwrap_or_default();
    let pairs = Pairs::settle(file, &mut old, &mut new);
    let (in_old, in_new) = (old.innermost(), new.innermost());

    let mut subjects = vec![Subject::default()];
    let mut positions = HashMap::from([(Subject::default(), 0)]);
    let mut owner_of = |line: &Line| {
        let subject = match line.kind {
            LineKind::Context => return None,
            LineKind::Removed => line.old.and_then(&in_old).map(|index| pairs.of_old(index)),
            LineKind::Added => line.new.and_then(&in_new).map(|index| pairs.of_new(index)),
        }
        .unwrap_or_default();
        Some(*positions.entry(subject).or_insert_with(|| {
            subjects.push(subject);
            subjects.len() as u32 - 1
        }))
    };
    let owners = file.lines().map(&mut owner_of).collect();
    let mut ended = file.lines().filter(|line| !line.unterminated).peekable();
    let is_crlf = ended.peek().is_some() && ended.all(|line| line.text.ends_with('\r'));
    let analysis = Analysis { old, new, owners, is_crlf };

    let group = purpose::group(&file.path);
    let mut items: Vec<_> = subjects
        .iter()
        .map(|subject| {
            let definition = subject.definition(&analysis);
            Item {
                id: ItemId(0),
                path: file.path.clone(),
                symbol: definition.map(|it| it.name.clone()),
                kind: definition.map_or(ItemKind::File, |it| it.kind),
                status: subject.status().unwrap_or(file.status),
                group,
                lines: 0,
                patch_id: String::new(),
            }
        })
        .collect();
    for &owner in analysis.owners.iter().flatten() {
        items[owner as usize].lines += 1;
    }
    fingerprint::stamp(file, &analysis, &subjects, &mut items);
    (analysis, items)
}

impl Subject {
    fn definition(self, analysis: &Analysis) -> Option<&Definition> {
        let new = self.new.map(|index| &analysis.new.definitions[index]);
        new.or(self.old.map(|index| &analysis.old.definitions[index]))
    }

    fn status(self) -> Option<FileStatus> {
        match (self.old, self.new) {
            (Some(_), Some(_)) => Some(FileStatus::Modified),
            (Some(_), None) => Some(FileStatus::Deleted),
            (None, Some(_)) => Some(FileStatus::Added),
            (None, None) => None,
        }
    }
}

/// `None` unless both versions can be parsed: with one alone, every definition would seem new or gone.
fn outlines(file: &FileDiff) -> Option<(Outline, Outline)> {
    let outline = |side| match text(file, side)? {
        "" => Some(Outline::default()),
        _ => source(file, side).map(|source| source.outline()),
    };
    Some((outline(Side::Old)?, outline(Side::New)?))
}

/// The whole file on one side: empty where it does not exist, and `None` where only a patch is known.
pub fn text(file: &FileDiff, side: Side) -> Option<&str> {
    match (side, file.status) {
        (Side::Old, FileStatus::Added) | (Side::New, FileStatus::Deleted) => Some(""),
        (Side::Old, _) => file.old_text.as_deref(),
        (Side::New, _) => file.new_text.as_deref(),
    }
}

fn source(file: &FileDiff, side: Side) -> Option<Source<'_>> {
    let (path, mode, whole) = match side {
        Side::Old => (file.renamed_from.as_ref().unwrap_or(&file.path), file.old_mode, &file.old_text),
        Side::New => (&file.path, file.new_mode, &file.new_text),
    };
    let is_code = !matches!(mode, Some(FileMode::Symlink | FileMode::Submodule));
    Source::parse(path, whole.as_deref().filter(|_| is_code)?)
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

    fn covers(&self, lines: LineRange) -> bool {
        self.count_in(lines) > lines.end.saturating_sub(lines.start) as usize
    }

    fn count_in(&self, lines: LineRange) -> usize {
        let above = self.0.partition_point(|&it| it < lines.start);
        self.0.partition_point(|&it| it <= lines.end).saturating_sub(above)
    }

    /// The position of an unchanged line among all unchanged lines, which is the same on both sides.
    fn unchanged_position(&self, line: u32) -> Option<usize> {
        self.0.binary_search(&line).err().map(|changed_above| (line as usize).saturating_sub(changed_above))
    }
}
