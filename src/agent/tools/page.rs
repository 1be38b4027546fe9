//! Splits a tool's result into pages of bounded size. Every part of it can be reached by paging.

use super::output::{Output, ToolError};
use crate::domain::text::{count, prefix, shorten};

/// A list is for finding a place, not for reading, so its pages are smaller than a file's.
const LIST_BYTES: usize = 6_000;

/// The part of a text that is asked for. Lines and columns count from 1, and a column is a byte.
pub struct Span {
    pub start_line: Option<usize>,
    pub start_column: Option<usize>,
    pub end_line: Option<usize>,
}

/// Whole lines, each behind its `label`. Only a line that is longer than a page is cut, and goes on in the next.
pub fn of_text(
    text: &str,
    span: &Span,
    max_bytes: usize,
    label: fn(usize) -> String,
) -> Result<Output, ToolError> {
    let total = text.lines().count();
    if total == 0 {
        return Ok(Output::note("It is empty."));
    }
    let first = span.start_line.unwrap_or(1).max(1);
    let last = span.end_line.unwrap_or(total).min(total);
    if first > total {
        return Err(ToolError::InvalidCall(format!(
            "start_line is past the end: it has {}.",
            count(total, "line")
        )));
    }
    if last < first {
        return Err(ToolError::InvalidCall("end_line is before start_line.".to_owned()));
    }

    let mut data = String::new();
    for (number, line) in (1..=last).zip(text.lines()).skip(first - 1) {
        let column = if number == first { span.start_column.unwrap_or(1) } else { 1 };
        let skipped = line.floor_char_boundary(column.saturating_sub(1));
        let label = label(number);
        let line = line.get(skipped..).unwrap_or_default();
        let free = max_bytes.saturating_sub(data.len() + label.len() + 1);
        if data.len() + label.len() + line.len() < max_bytes {
            data.extend([&label, line, "\n"]);
        } else if number > first {
            let shown = number - 1;
            let note =
                format!("Lines {first}-{shown} of {total}. For more, call again with start_line {number}.");
            return Ok(Output { data, note });
        } else {
            let part = prefix(line, free);
            let next = skipped + part.len() + 1;
            let note = format!(
                "Part of line {number} of {total}. For more, call again with start_line {number} and start_column {next}."
            );
            return Ok(Output { data: format!("{label}{part}\n"), note });
        }
    }
    Ok(Output { data, note: format!("Lines {first}-{last} of {total}.") })
}

/// One page of a list, which is filled entry by entry from `offset` on.
pub struct List {
    data: String,
    offset: usize,
    next: usize,
    max_bytes: usize,
}

impl List {
    pub fn new(offset: usize, max_bytes: usize) -> Self {
        Self { data: String::new(), offset, next: offset, max_bytes: max_bytes.min(LIST_BYTES) }
    }

    /// False if the entry is left for the next page.
    pub fn push(&mut self, entry: &str) -> bool {
        let entry = shorten(entry, self.max_bytes.saturating_sub(1));
        if self.data.len() + entry.len() >= self.max_bytes {
            return false;
        }
        self.data.extend([&entry, "\n"]);
        self.next += 1;
        true
    }

    /// `more` says that the list itself was cut short after `entries`.
    pub fn finish(self, entries: usize, more: bool) -> Output {
        let Self { data, offset, next, .. } = self;
        let total = format!("{}{entries}", if more { "more than " } else { "" });
        let note = if entries == 0 {
            "Nothing was found.".to_owned()
        } else if next < entries {
            format!("Results {}-{next} of {total}. For more, call again with offset {next}.", offset + 1)
        } else if more {
            format!("There are {total} results. To see the rest, narrow the call with glob.")
        } else {
            format!("No more results: {total} in all.")
        };
        Output { data, note }
    }
}

pub fn of_list(entries: &[impl ToString], offset: usize, more: bool, max_bytes: usize) -> Output {
    let mut page = List::new(offset, max_bytes);
    for entry in entries.iter().skip(offset) {
        if !page.push(&entry.to_string()) {
            break;
        }
    }
    page.finish(entries.len(), more)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number_after(word: &str, note: &str) -> Option<usize> {
        note.split_once(word)?.1.split([' ', '.']).nth(1)?.parse().ok()
    }

    #[test]
    fn following_the_notes_gives_the_whole_text_at_any_page_size() {
        let text = format!("short\n\n{}\n{}last\n", "é🙂x".repeat(40), "middling line\n".repeat(9));
        for max_bytes in 8..300 {
            let (mut seen, mut start_line, mut start_column) = (String::new(), Some(1), None);
            while start_line.is_some() {
                let span = Span { start_line, start_column, end_line: None };
                let page = of_text(&text, &span, max_bytes, |_| String::new()).ok().unwrap();
                assert!(page.data.len() <= max_bytes);
                start_line = number_after("start_line", &page.note);
                start_column = number_after("start_column", &page.note);
                seen += if start_column.is_some() { page.data.trim_end_matches('\n') } else { &page.data };
            }
            assert_eq!(seen, text, "pages of {max_bytes}");
        }
    }

    #[test]
    fn following_the_notes_gives_the_whole_list() {
        let entries: Vec<_> = (0..50).map(|number| format!("entry {number}")).collect();
        let (mut seen, mut offset) = (String::new(), Some(0));
        while let Some(from) = offset {
            let page = of_list(&entries, from, false, 40);
            assert!(page.data.len() <= 40);
            offset = number_after("offset", &page.note);
            seen += &page.data;
        }
        assert_eq!(seen.lines().collect::<Vec<_>>(), entries);
    }
}
