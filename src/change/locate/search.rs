//! Searches numbered lines, ignoring whitespace.

use crate::change::portion::is_hidden;
use crate::domain::LineRange;

/// `text` without whitespace and hidden characters, whether these are raw or written as `<U+200B>`.
pub fn strip_whitespace(text: &str) -> String {
    let mut pieces = text.split("<U+");
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let spells_hidden =
            |code| u32::from_str_radix(code, 16).ok().and_then(char::from_u32).is_some_and(is_hidden);
        match piece.split_once('>').filter(|&(code, _)| spells_hidden(code)) {
            Some((_, rest)) => out += rest,
            None => out.extend(["<U+", piece]),
        }
    }
    out.retain(|c| !c.is_whitespace() && !is_hidden(c));
    out
}

/// The first part of `text` that matches the whitespace-free `needle`, with its original whitespace.
pub fn part_of<'a>(text: &'a str, needle: &str) -> Option<&'a str> {
    let is_kept = |c: &char| !c.is_whitespace() && !is_hidden(*c);
    let stripped: String = text.chars().filter(is_kept).collect();
    let above = stripped.get(..stripped.find(needle)?)?.chars().count();
    let mut kept = text.char_indices().filter(|(_, c)| is_kept(c)).skip(above).take(needle.chars().count());
    let first = kept.next()?;
    let (last, character) = kept.last().unwrap_or(first);
    text.get(first.0..last + character.len_utf8())
}

pub struct Haystack<'a> {
    stripped: String,
    lines: Vec<Entry<'a>>,
}

struct Entry<'a> {
    number: u32,
    text: &'a str,
    /// Where the line ends in `stripped`.
    end: usize,
}

impl<'a> Haystack<'a> {
    pub fn of_text(text: &'a str) -> Self {
        Self::new((1..).zip(text.split_terminator('\n')))
    }

    pub fn new(numbered: impl Iterator<Item = (u32, &'a str)>) -> Self {
        let mut stripped = String::new();
        let mut lines = Vec::<Entry<'a>>::new();
        for (number, text) in numbered {
            // No needle holds a newline, so none can match across lines that are left out.
            if lines.last().is_some_and(|last| last.number.checked_add(1) != Some(number)) {
                stripped.push('\n');
            }
            stripped += &strip_whitespace(text);
            lines.push(Entry { number, text, end: stripped.len() });
        }
        Self { stripped, lines }
    }

    /// The lines that contain the whitespace-free `needle`. Matches do not overlap, except that one may start on line
    /// `near`.
    pub fn find(&self, needle: &str, near: u32) -> Vec<LineRange> {
        let above_near = self.lines.partition_point(|line| line.number < near).checked_sub(1);
        let from = above_near.map_or(0, |index| self.lines[index].end);
        let hinted = self.stripped.get(from..).and_then(|rest| rest.find(needle)).map(|offset| from + offset);
        let number_at =
            |offset| Some(self.lines.get(self.lines.partition_point(|it| it.end <= offset))?.number);
        self.stripped
            .match_indices(needle)
            .map(|(offset, _)| offset)
            .chain(hinted)
            .filter_map(|offset| {
                Some(LineRange {
                    start: number_at(offset)?,
                    end: number_at(offset + needle.len().checked_sub(1)?)?,
                })
            })
            .collect()
    }

    /// The lines in full, without their line endings.
    pub fn lines_in(&self, range: LineRange) -> String {
        let quoted = self.lines.iter().filter(|line| range.contains(line.number));
        quoted.map(|line| line.text.strip_suffix('\r').unwrap_or(line.text)).collect::<Vec<_>>().join("\n")
    }
}
