//! Finds a quotation in the code. A model's line number is only used to choose between matches.

mod quotation;
mod search;
#[cfg(test)]
mod tests;

use super::Change;
use super::manifest::{self, ChangedLines};
use super::syntax::Source;
use crate::domain::text::prefix;
use crate::domain::{FileDiff, Hunk, Line, LineKind, LineRange, Location, RepoPath, Side};
use quotation::Interpretation;
use search::Haystack;

/// In a summarised file, longer lines are quoted in part.
const MAX_QUOTE_BYTES: usize = 2000;

#[derive(Clone, Copy)]
struct Match {
    side: Side,
    lines: LineRange,
    touches_change: bool,
}

impl Match {
    /// Lower ranks are preferred.
    fn rank(&self, near: u32) -> impl Ord + use<> {
        // Unchanged lines are named by their new numbers wherever they can be.
        let is_old_context = self.side == Side::Old && !self.touches_change;
        let is_hinted = self.lines.start == near;
        let distance = self.lines.start.saturating_sub(near).max(near.saturating_sub(self.lines.end));
        (is_old_context, !is_hinted, !self.touches_change, distance, self.side == Side::Old)
    }
}

impl Change {
    /// Looks in a changed file: as it is, as it was, and as its diff shows it. `None` if the quotation is
    /// not there, or says too little to be evidence.
    pub fn locate(&self, path: &RepoPath, quote: &str, near: u32) -> Option<Location> {
        let index = *self.by_path.get(path)?;
        let file = &self.files[index];
        let (old, new) = (Version::of(file, Side::Old), Version::of(file, Side::New));
        let best = |matches: Vec<Match>| matches.into_iter().min_by_key(|it| it.rank(near));

        let find = |Interpretation { needle, side, before }| {
            if before.is_some_and(|before| old.find(&before, near).is_empty()) {
                return None;
            }
            match side {
                Some(Side::Old) => best(old.find(&needle, near)),
                Some(Side::New) => best(new.find(&needle, near)),
                None => best([new.find(&needle, near), old.find(&needle, near)].concat())
                    .or_else(|| best(find_across_sides(file, &needle))),
            }
        };
        let Match { side, lines, touches_change } =
            quotation::interpretations(quote).into_iter().find_map(find)?;
        let version = if side == Side::New { &new } else { &old };
        let mut quoted = version.haystack.lines_in(lines);
        if quoted.len() > MAX_QUOTE_BYTES && self.views[index].omitted.is_some() {
            quoted = quoted_part(&quoted, quote).to_owned();
        }
        Some(Location {
            path: file.path.clone(),
            side,
            lines,
            symbol: self.analyses[index].outline(side).symbol_at(lines.start).map(str::to_owned),
            quote: quoted,
            touches_change,
            anchor: anchor(file, side, lines, &version.changed),
        })
    }
}

/// What `quote` matches in `lines`, or else their start.
fn quoted_part<'a>(lines: &'a str, quote: &str) -> &'a str {
    let interpretations = quotation::interpretations(quote);
    let mut needles = interpretations.iter().flat_map(|it| std::iter::once(&it.needle).chain(&it.before));
    needles.find_map(|needle| search::part_of(lines, needle)).unwrap_or(prefix(lines, MAX_QUOTE_BYTES))
}

/// Looks in a file that the change leaves alone.
pub fn locate_in(path: &RepoPath, text: &str, quote: &str, near: u32) -> Option<Location> {
    let haystack = Haystack::of_text(text);
    let rank = |&lines: &LineRange| Match { side: Side::New, lines, touches_change: false }.rank(near);
    let mut plain = quotation::interpretations(quote).into_iter().filter(|it| it.side.is_none());
    let lines = plain.find_map(|it| haystack.find(&it.needle, near).into_iter().min_by_key(rank))?;
    let outline = Source::parse(path, text).map(|source| source.outline()).unwrap_or_default();
    Some(Location {
        path: path.clone(),
        side: Side::New,
        lines,
        symbol: outline.symbol_at(lines.start).map(str::to_owned),
        quote: haystack.lines_in(lines),
        touches_change: false,
        anchor: None,
    })
}

/// One side of a changed file, or as much of it as a patch shows.
struct Version<'a> {
    side: Side,
    haystack: Haystack<'a>,
    changed: ChangedLines,
}

impl<'a> Version<'a> {
    fn of(file: &'a FileDiff, side: Side) -> Self {
        let shown = || file.lines().filter_map(|line| Some((line.number(side)?, line.text.as_str())));
        let haystack = manifest::text(file, side).map_or_else(|| Haystack::new(shown()), Haystack::of_text);
        Self { side, haystack, changed: ChangedLines::of(file, side) }
    }

    fn find(&self, needle: &str, near: u32) -> Vec<Match> {
        let found = self.haystack.find(needle, near).into_iter();
        found
            .map(|lines| Match { side: self.side, lines, touches_change: self.changed.touches(lines) })
            .collect()
    }
}

/// Matches that span removed and added lines, as a hunk shows them. They are reported as the added lines.
fn find_across_sides(file: &FileDiff, needle: &str) -> Vec<Match> {
    let in_hunk = |hunk: &Hunk| {
        let haystack = Haystack::new((0..).zip(hunk.lines.iter().map(|line| line.text.as_str())));
        let matches = haystack.find(needle, 0).into_iter().filter_map(|found| {
            let quoted = hunk.lines.get(found.start as usize..=found.end as usize)?;
            let touches_change = quoted.iter().any(|line| line.kind == LineKind::Added);
            Some(Match { side: Side::New, lines: extent(quoted, Side::New)?, touches_change })
        });
        matches.collect::<Vec<_>>()
    };
    file.hunks.iter().flat_map(in_hunk).collect()
}

/// The part of `lines` within one hunk, preferably one with changed lines. GitHub accepts comments only there.
fn anchor(file: &FileDiff, side: Side, lines: LineRange, changed: &ChangedLines) -> Option<LineRange> {
    file.hunks
        .iter()
        .filter_map(|hunk| extent(&hunk.lines, side))
        .filter(|hunk| hunk.overlaps(lines))
        .map(|hunk| LineRange { start: hunk.start.max(lines.start), end: hunk.end.min(lines.end) })
        .min_by_key(|&part| !changed.touches(part))
}

/// From the first to the last of `lines` that exist on one side.
pub fn extent(lines: &[Line], side: Side) -> Option<LineRange> {
    let mut numbers = lines.iter().filter_map(|line| line.number(side));
    let start = numbers.next()?;
    Some(LineRange { start, end: numbers.next_back().unwrap_or(start) })
}
