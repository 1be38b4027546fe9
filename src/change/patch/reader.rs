//! Finds the files and hunks of a patch amid other text. Whatever looks like a change but cannot be read is an
//! error, since skipping it would leave it unreviewed.

use super::clean::BYTE_ORDER_MARK;
use super::header::Header;
use super::names::{self, Label};
use super::{FilePatch, Fragment, PatchError, Problem, Row};
use crate::change::encoding::lines;
use crate::domain::LineKind;

/// Line numbers stay far enough below `u32::MAX` for any patch's lines to be added to them.
const MAX_LINE_NUMBER: u32 = 1_000_000_000;

#[derive(Clone)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// The number of the line that `rest` starts with.
    number: usize,
    /// The patch was made by git, so a line that looks like `diff -r` output is part of a commit message.
    by_git: bool,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, number: 1, by_git: lines(bytes).any(|line| line.starts_with(b"diff --git ")) }
    }

    /// The next file, and the line on which it starts.
    pub fn next_file(&mut self) -> Result<Option<(usize, FilePatch)>, PatchError> {
        while let Some(line) = self.peek() {
            let start = self.number;
            let mut header = Header::default();
            if let Some(pair) = line.strip_prefix(b"diff --git ") {
                header.name = names::of_pair(pair, b" ");
                self.take();
                while !header.opaque && self.peek().is_some_and(|line| header.parse_line(line)) {
                    self.take();
                }
            } else if !self.by_git
                && let Some(pair) = between(line, "Binary files ", " differ")
            {
                header.name = names::of_pair(pair, b" and ");
                header.opaque = true;
                self.take();
            } else if self.labels().is_none() {
                if let Some(problem) = self.unreadable() {
                    return Err(problem.at(start));
                }
                self.take();
                continue;
            }
            let mut fragments = Vec::new();
            if !header.opaque
                && let Some(labels) = self.labels()
            {
                header.labels = Some(labels);
                self.take();
                // A header ends in blanks or a CR only if every line was given them.
                let label = self.take().unwrap_or_default();
                let padding = label.iter().rev().take_while(|byte| matches!(byte, b' ' | b'\r')).count();
                fragments = self.hunks(&label[label.len() - padding..])?;
            }
            let file = header.into_file(fragments).map_err(|problem| problem.at(start))?;
            return Ok(Some((start, file)));
        }
        Ok(None)
    }

    fn hunks(&mut self, padding: &[u8]) -> Result<Vec<Fragment>, PatchError> {
        let mut fragments = Vec::new();
        let mut end = 0;
        loop {
            while self.peek().is_some_and(<[u8]>::is_empty) {
                self.take();
            }
            let Some(line) = self.peek().filter(|line| line.starts_with(b"@@")) else { return Ok(fragments) };
            let start = self.number;
            let (old, new) = spans(line).ok_or(Problem::HunkHeader.at(start))?;
            if old.offset < end {
                return Err(Problem::Overlap.at(start));
            }
            end = old.offset + old.lines;
            self.take();
            let rows = self.rows(old.lines, new.lines, padding, start)?;
            fragments.push(Fragment { old_offset: old.offset, new_offset: new.offset, rows });
            self.expect_hunk_end()?;
        }
    }

    fn rows(
        &mut self,
        mut old: u32,
        mut new: u32,
        padding: &[u8],
        start: usize,
    ) -> Result<Vec<Row>, PatchError> {
        let mut rows = Vec::new();
        while old > 0 || new > 0 {
            let number = self.number;
            let line = self.take().ok_or(Problem::Truncated.at(start))?;
            let (kind, text) = match line.strip_suffix(padding).unwrap_or(line) {
                [b'+', text @ ..] if new > 0 => (LineKind::Added, text),
                [b'-', text @ ..] if old > 0 => (LineKind::Removed, text),
                // Editors strip the blank from an empty line of context.
                [b' ', text @ ..] | text @ ([] | [b'\r']) if old > 0 && new > 0 => (LineKind::Context, text),
                _ => return Err(Problem::ShortHunk.at(number)),
            };
            old -= u32::from(kind != LineKind::Added);
            new -= u32::from(kind != LineKind::Removed);
            let mut bytes = [text, b"\n"].concat();
            if self.rest.starts_with(b"\\ ") {
                self.take();
                bytes.pop();
            }
            rows.push(Row { kind, bytes });
        }
        Ok(rows)
    }

    fn expect_hunk_end(&self) -> Result<(), PatchError> {
        let mut ahead = self.clone();
        while ahead.rest.starts_with(b" ") {
            ahead.take();
        }
        match ahead.peek() {
            // A mail's signature, a rule, or the next file.
            Some([b'-', b'-'] | [b'-', b'-', b'-', ..]) => Ok(()),
            Some([b'+' | b'-', ..]) => Err(Problem::LongHunk.at(ahead.number)),
            _ => Ok(()),
        }
    }

    fn labels(&self) -> Option<(Label, Label)> {
        let old = self.peek()?.strip_prefix(b"--- ")?;
        let new = self.peek_second()?.strip_prefix(b"+++ ")?;
        Some((Label::parse(old), Label::parse(new)))
    }

    /// The problem with a line that describes a change in some format other than a unified diff.
    fn unreadable(&self) -> Option<Problem> {
        let line = self.peek()?;
        let starts = |text: &str| line.starts_with(text.as_bytes());
        let holds = |text: &str| line.windows(text.len()).any(|run| run == text.as_bytes());
        let next_starts =
            |text: &str| self.peek_second().is_some_and(|next| next.starts_with(text.as_bytes()));
        let only_named = || starts("Only in ") && holds(": ") || starts("File ") && holds(" while file ");
        if starts("diff --cc ") || starts("diff --combined ") || starts("@@@ -") {
            Some(Problem::Combined)
        } else if starts("***************") && next_starts("*** ") {
            Some(Problem::ContextFormat)
        } else if starts("diff\u{a0}") || starts("@@\u{a0}") {
            Some(Problem::NoBreakSpace)
        } else if starts("@@ -") {
            Some(Problem::StrayHunk)
        } else if !self.by_git && only_named() {
            Some(Problem::OnlyIn)
        } else if starts("Submodule ") && holds("..") && (line.ends_with(b":") || line.ends_with(b")")) {
            Some(Problem::SubmoduleLog)
        } else {
            None
        }
    }

    /// The next line as a header: without blanks at its end, or the mark that joining files leaves before it.
    fn peek(&self) -> Option<&'a [u8]> {
        let line = lines(self.rest).next()?.trim_ascii_end();
        Some(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line))
    }

    fn peek_second(&self) -> Option<&'a [u8]> {
        lines(self.rest).nth(1).map(<[u8]>::trim_ascii_end)
    }

    /// The next line as it is, without its `\n`.
    fn take(&mut self) -> Option<&'a [u8]> {
        let line = lines(self.rest).next()?;
        self.rest = self.rest.get(line.len()..)?;
        self.number += 1;
        Some(line.strip_suffix(b"\n").unwrap_or(line))
    }
}

fn between<'a>(line: &'a [u8], start: &str, end: &str) -> Option<&'a [u8]> {
    line.strip_prefix(start.as_bytes())?.strip_suffix(end.as_bytes())
}

struct Span {
    offset: u32,
    lines: u32,
}

fn spans(header: &[u8]) -> Option<(Span, Span)> {
    let span = |text: &str| {
        let number = |text: &str| text.parse().ok().filter(|number| *number <= MAX_LINE_NUMBER);
        let (start, lines) = text.split_once(',').unwrap_or((text, "1"));
        let (start, lines): (u32, u32) = (number(start)?, number(lines)?);
        // An empty span is numbered by the line before it.
        Some(Span { offset: start.checked_sub(u32::from(lines > 0))?, lines })
    };
    let header = String::from_utf8_lossy(header);
    let (old, new) = header.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
    Some((span(old)?, span(new)?))
}
