//! Compares two texts line by line, into hunks as close to GitHub's as libgit2 can make them.

use git2::{DiffOptions, Patch};

use super::Error;
use super::limits::{self, Limit, MAX_LINES};
use crate::change::encoding;
use crate::domain::{Hunk, Line, LineKind};

/// A file or a fragment of one.
pub struct Text<'a> {
    pub bytes: &'a [u8],
    pub decoded: &'a str,
    /// How many of the file's lines come before it.
    pub offset: u32,
}

impl Text<'_> {
    /// What is compared. Where it can be, that is the bytes, since different ones may decode alike. In UTF-16,
    /// lines can only be found after decoding, so each gets a mark for the encoding that it came from.
    fn comparable(&self) -> std::borrow::Cow<'_, [u8]> {
        match (self.bytes.get(..2), encoding::utf16(self.bytes)) {
            (Some(mark), Some(text)) => {
                encoding::lines(text.as_bytes()).flat_map(|line| [mark, line].concat()).collect()
            }
            _ => self.bytes.into(),
        }
    }
}

/// Makes the hunks of one change, and stops as soon as they exceed the limit.
#[derive(Default)]
pub struct Differ {
    changed_lines: usize,
}

impl Differ {
    pub fn hunks(&mut self, old: &Text, new: &Text) -> Result<Vec<Hunk>, Error> {
        let least = old.decoded.lines().count().abs_diff(new.decoded.lines().count());
        limits::check(self.changed_lines + least <= MAX_LINES, Limit::Lines)?;

        let mut options = DiffOptions::new();
        options.force_text(true).context_lines(3).interhunk_lines(1).indent_heuristic(true);
        let (before, after) = (old.comparable(), new.comparable());
        let patch = Patch::from_buffers(&before, None, &after, None, Some(&mut options))?;
        let (_, added, removed) = patch.line_stats()?;
        self.changed_lines += added + removed;
        limits::check(self.changed_lines <= MAX_LINES, Limit::Lines)?;

        let [old_lines, new_lines] =
            [old, new].map(|text| text.decoded.split_inclusive('\n').collect::<Vec<_>>());
        let mut hunks = Vec::new();
        for hunk in 0..patch.num_hunks() {
            let mut lines = Vec::new();
            for index in 0..patch.num_lines_in_hunk(hunk)? {
                let line = patch.line_in_hunk(hunk, index)?;
                let (kind, source, number) = match (line.origin(), line.old_lineno(), line.new_lineno()) {
                    (' ', _, Some(number)) => (LineKind::Context, &new_lines, number),
                    ('+', _, Some(number)) => (LineKind::Added, &new_lines, number),
                    ('-', Some(number), _) => (LineKind::Removed, &old_lines, number),
                    _ => continue,
                };
                let text = source.get(number as usize - 1).copied().unwrap_or_default();
                lines.push(Line {
                    kind,
                    old: line.old_lineno().map(|number| number.saturating_add(old.offset)),
                    new: line.new_lineno().map(|number| number.saturating_add(new.offset)),
                    text: text.strip_suffix('\n').unwrap_or(text).to_owned(),
                    unterminated: !text.ends_with('\n'),
                });
            }
            hunks.push(Hunk { lines });
        }
        Ok(hunks)
    }
}
