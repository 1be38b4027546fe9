//! Cuts a portion into smaller ones. A file, an item or a hunk that fits in one is kept whole, in that
//! order of preference; anything larger is cut between lines, and a line that is too long is cut too.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Excerpt, Portion, Row, render};

/// A part of a line holds at least this much, even where a path alone is longer than the bound.
const MIN_PART_BYTES: usize = 64;

impl Portion {
    /// In order, each at most `max_bytes` in [`size`](Self::size), provided that a file's header and one
    /// manifest line leave room for some text. An item that is cut is in each of its portions.
    pub fn split(&self, max_bytes: usize) -> Vec<Self> {
        if self.size() <= max_bytes {
            return if self.rows.is_empty() { Vec::new() } else { vec![self.clone()] };
        }
        let rows = self.rows.iter().flat_map(|row| self.parts_of(row, max_bytes)).collect();
        let splitter = Splitter::new(self, rows, max_bytes);
        let cut_costs = splitter.cut_costs();

        let mut portions = Vec::new();
        let mut start = 0;
        while start < splitter.rows.len() {
            let furthest = splitter.fitting_end(start..splitter.rows.len()).max(start + 1);
            let end = (start + 1..=furthest).rev().min_by_key(|&end| cut_costs[end]).unwrap_or(furthest);
            portions.push(Self::of(&self.change, splitter.rows[start..end].to_vec()));
            start = end;
        }
        portions
    }

    /// The row itself if a portion can hold it, and otherwise pieces that each fill one.
    fn parts_of(&self, row: &Row, max_bytes: usize) -> Vec<Row> {
        let Some(excerpt) = &row.excerpt else { return vec![row.clone()] };
        let with = |bytes| Row { excerpt: Some(Excerpt { bytes, ..excerpt.clone() }), ..row.clone() };
        let headings = self.file_header(row).len() + self.listing_size(row.item) + self.hunk_header_size(row);
        if headings + self.row_size(row) <= max_bytes || excerpt.bytes.is_empty() {
            return vec![row.clone()];
        }
        let room = max_bytes.saturating_sub(headings + self.row_size(&with(0..0))).max(MIN_PART_BYTES);
        let text = self.line(row, excerpt).text.get(excerpt.bytes.clone()).unwrap_or_default();

        let mut parts = Vec::new();
        let mut start = excerpt.bytes.start;
        let mut used = 0;
        for (offset, c) in text.char_indices().map(|(offset, c)| (excerpt.bytes.start + offset, c)) {
            if used + render::width(c) > room {
                parts.push(with(start..offset));
                (start, used) = (offset, 0);
            }
            used += render::width(c);
        }
        parts.push(with(start..excerpt.bytes.end));
        parts
    }

    fn row_size(&self, row: &Row) -> usize {
        let mut out = String::new();
        row.excerpt.iter().for_each(|excerpt| self.write_line(&mut out, row, excerpt));
        out.len()
    }

    /// The most that the `@@` line above a run can take, if the run starts with this row.
    fn hunk_header_size(&self, row: &Row) -> usize {
        let Some(excerpt) = &row.excerpt else { return 0 };
        let digits = |number: usize| number.max(1).ilog10() as usize + 1;
        let line = self.line(row, excerpt);
        let length = self.change.views[row.file].hunks[excerpt.hunk].len();
        "@@ -, +, @@\n".len()
            + digits(line.offsets.old as usize + 1)
            + digits(line.offsets.new as usize + 1)
            + 2 * digits(length)
            + render::indentation_note(line).len()
    }
}

struct Splitter<'a> {
    portion: &'a Portion,
    rows: Vec<Row>,
    sizes: Vec<usize>,
    max_bytes: usize,
}

/// Whether a cut splits a file, an item, or a hunk that could have stayed whole. Lower is better.
type CutCost = [bool; 3];

impl<'a> Splitter<'a> {
    fn new(portion: &'a Portion, rows: Vec<Row>, max_bytes: usize) -> Self {
        Self { sizes: rows.iter().map(|row| portion.row_size(row)).collect(), portion, rows, max_bytes }
    }

    /// The end of the longest prefix of `range` that fits in a portion.
    fn fitting_end(&self, range: Range<usize>) -> usize {
        let mut size = 0;
        let mut listed = HashSet::new();
        let mut previous = None::<&Row>;
        for index in range.clone() {
            let row = &self.rows[index];
            if previous.is_none_or(|it| it.file != row.file) {
                size += self.portion.file_header(row).len();
            }
            if previous.is_none_or(|it| !self.portion.shares_hunk_header(it, row)) {
                size += self.portion.hunk_header_size(row);
            }
            if previous.is_none_or(|it| it.item != row.item) && listed.insert(row.item) {
                size += self.portion.listing_size(row.item);
            }
            size += self.sizes[index];
            if size > self.max_bytes {
                return index;
            }
            previous = Some(row);
        }
        range.end
    }

    /// The cost of a cut above each row, and below the last.
    fn cut_costs(&self) -> Vec<CutCost> {
        // A file's own item is whatever lies between its definitions, and not a thing to keep whole.
        let is_definition = |row: &Row| self.portion.change.items_of(row.file)[0].id != row.item;
        let levels = [
            self.spans(|row| Some((row.file, 0))),
            self.spans(|row| is_definition(row).then_some((row.file, row.item.0 as usize))),
            self.spans(|row| Some((row.file, row.excerpt.as_ref()?.hunk))),
        ];
        let mut cut_costs = vec![CutCost::default(); self.rows.len() + 1];
        for (level, spans) in levels.into_iter().enumerate() {
            for span in spans.into_iter().filter(|span| self.fitting_end(span.clone()) == span.end) {
                cut_costs[span.start + 1..span.end].iter_mut().for_each(|cut| cut[level] = true);
            }
        }
        cut_costs
    }

    /// For each key, the rows from the first that has it to the last.
    fn spans(&self, key: impl Fn(&Row) -> Option<(usize, usize)>) -> Vec<Range<usize>> {
        let mut spans = HashMap::new();
        for (index, key) in self.rows.iter().enumerate().filter_map(|(index, row)| Some((index, key(row)?))) {
            spans.entry(key).or_insert(index..index).end = index + 1;
        }
        spans.into_values().collect()
    }
}
