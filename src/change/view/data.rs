//! Large changes to data: how many lines came and went, and a sample of them.

use super::{ShownLine, Sign, View};
use crate::domain::text::count;

/// The diff of a data file is shown whole up to this size.
pub const MAX_FILE_BYTES: usize = 16 * 1024;
/// The same for all data files together, the smallest first.
const MAX_TOTAL_BYTES: usize = 48 * 1024;
const MAX_SAMPLED_FILES: usize = 8;
/// A sample has this many lines from the start and from the end of the removed lines, and of the added ones.
const SAMPLE_START: usize = 5;
const SAMPLE_END: usize = 2;
const SAMPLE_LINE_BYTES: usize = 200;

pub fn summarise<'a>(views: impl Iterator<Item = &'a mut View>) {
    let mut views: Vec<_> = views.collect();
    views.sort_by_cached_key(|view| view.size());
    let mut room = MAX_TOTAL_BYTES;
    let mut sampled = 0;
    for view in views {
        let size = view.size();
        if size <= MAX_FILE_BYTES.min(room) {
            room -= size;
            continue;
        }
        let lines: Vec<_> = view.lines().collect();
        let summary = format!("{} of data", totals(&lines));
        if sampled < MAX_SAMPLED_FILES {
            let sample = sample(&lines);
            view.replace_lines(&sample, format!("{summary}, except for a sample"));
            sampled += 1;
        } else {
            view.replace_lines(&[], summary);
        }
    }
}

/// Such as "3 removed lines and 1 added line".
pub fn totals(lines: &[&ShownLine]) -> String {
    let total = |sign| {
        let mut numbers: Vec<_> = lines.iter().filter(|it| it.sign == sign).map(|it| it.number()).collect();
        // The parts of a long line are one line.
        numbers.dedup();
        numbers.len()
    };
    match (total(Sign::Removed), total(Sign::Added)) {
        (0, added) => count(added, "added line"),
        (removed, 0) => count(removed, "removed line"),
        (removed, added) => format!("{} and {}", count(removed, "removed line"), count(added, "added line")),
    }
}

pub fn sample(lines: &[&ShownLine]) -> Vec<ShownLine> {
    let mut sample = Vec::new();
    for sign in [Sign::Removed, Sign::Added] {
        let lines: Vec<_> = lines.iter().filter(|line| line.sign == sign).collect();
        let (start, rest) = lines.split_at(lines.len().min(SAMPLE_START));
        let end = &rest[rest.len().saturating_sub(SAMPLE_END)..];
        sample.extend(start.iter().chain(end).map(|line| line.part(0..SAMPLE_LINE_BYTES)));
    }
    sample
}
