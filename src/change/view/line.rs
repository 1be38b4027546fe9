//! A line of the diff that models see.

use std::ops::Range;
use std::sync::Arc;

use crate::change::manifest::Offsets;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sign {
    #[default]
    Context,
    Added,
    Removed,
    /// Stands for a removed and an added line that differ only in their indentation.
    Reindented,
}

#[derive(Clone, Debug, Default)]
pub struct ShownLine {
    pub sign: Sign,
    pub offsets: Offsets,
    pub text: String,
    /// The file ends here without a newline.
    pub unterminated: bool,
    /// `text` is only a part of the file's line.
    pub is_partial: bool,
    /// The position of its item among the file's. A line without one is shown with its nearest neighbour.
    pub owner: Option<u32>,
    /// For a re-indented line, the item that it belonged to before.
    pub old_owner: Option<u32>,
    /// How the re-indented lines around here moved, such as "4 spaces added".
    pub indentation: Option<Arc<str>>,
}

impl ShownLine {
    pub(super) fn new(sign: Sign, offsets: Offsets, text: &str) -> Self {
        Self { sign, offsets, text: text.to_owned(), ..Self::default() }
    }

    /// Removed lines count in the old file, and all others in the new one.
    pub fn number(&self) -> u32 {
        if self.sign == Sign::Removed { self.offsets.old } else { self.offsets.new }.saturating_add(1)
    }

    pub fn is_changed(&self) -> bool {
        self.sign != Sign::Context
    }

    pub(super) fn offsets_below(&self) -> Offsets {
        Offsets {
            old: self.offsets.old.saturating_add(u32::from(self.sign != Sign::Added)),
            new: self.offsets.new.saturating_add(u32::from(self.sign != Sign::Removed)),
        }
    }

    /// These bytes of it, as far as it has them.
    pub(super) fn part(&self, bytes: Range<usize>) -> Self {
        let bytes = self.text.floor_char_boundary(bytes.start)..self.text.floor_char_boundary(bytes.end);
        Self {
            unterminated: self.unterminated && bytes.end == self.text.len(),
            is_partial: self.is_partial || bytes.len() < self.text.len(),
            owner: self.owner,
            ..Self::new(self.sign, self.offsets, self.text.get(bytes).unwrap_or_default())
        }
    }
}

/// The lines of one hunk, in runs of changed ones and runs of context.
pub fn runs(lines: &[ShownLine]) -> impl Iterator<Item = &[ShownLine]> {
    lines.chunk_by(|a, b| a.is_changed() == b.is_changed())
}

pub fn with_sign(lines: &[ShownLine], sign: Sign) -> Vec<&ShownLine> {
    lines.iter().filter(|line| line.sign == sign).collect()
}

/// Makes rearranged lines follow each other again.
pub fn renumber(lines: &mut [ShownLine], mut offsets: Offsets) {
    for line in lines {
        line.offsets = offsets;
        offsets = line.offsets_below();
    }
}

/// The changed lines and those that have an owner, with `context` lines on either side.
pub fn near_changes(lines: &[ShownLine], context: usize) -> Vec<ShownLine> {
    let is_near = |index: usize| {
        let around = &lines[index.saturating_sub(context)..lines.len().min(index + context + 1)];
        around.iter().any(|line| line.is_changed() || line.owner.is_some())
    };
    (0..lines.len()).filter(|&index| is_near(index)).map(|index| lines[index].clone()).collect()
}
