//! Recovers both versions of a file from its patch and either one of them.

use super::{FilePatch, Fragment};
use crate::change::encoding::lines;
use crate::domain::{LineKind, Side};

/// How many lines are compared, for one file, in the search for hunks that have moved.
const MAX_COMPARISONS: usize = 5_000_000;

type Same = fn(&[u8], &[u8]) -> bool;

impl FilePatch {
    /// The old and the new text, if `text` is one of them: the patch may be applied already, or not yet.
    pub fn recover(&self, text: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
        let lines: Vec<&[u8]> = lines(text).collect();
        let exactly: Same = |a, b| a == b;
        // Saving a patch can strip trailing spaces and carriage returns.
        let loosely: Same = |a, b| a.trim_ascii_end() == b.trim_ascii_end();
        let (side, fit) = [exactly, loosely].into_iter().find_map(|same| {
            let fits = [Side::New, Side::Old].map(|side| Some((side, self.fit(&lines, side, same)?)));
            // Both fit where lines were added or removed at an edge. The longer match is not by chance.
            fits.into_iter().flatten().min_by_key(|(_, fit)| (fit.drift, usize::MAX - fit.matched))
        })?;
        let other = self.other_side(&lines, side, &fit.starts);
        if other == text && !self.fragments.is_empty() {
            return None;
        }
        Some(if side == Side::Old { (text.to_vec(), other) } else { (other, text.to_vec()) })
    }

    fn fit(&self, lines: &[&[u8]], side: Side, same: Same) -> Option<Fit> {
        let mut fit = Fit::default();
        let mut end = 0;
        let mut shift = 0;
        let mut comparisons = 0;
        for fragment in &self.fragments {
            let wanted: Vec<&[u8]> = fragment.lines(side).collect();
            let stated = if side == Side::Old { fragment.old_offset } else { fragment.new_offset } as usize;
            let last = lines.len().checked_sub(wanted.len()).filter(|last| *last >= end)?;
            let expected = stated.saturating_add_signed(shift).clamp(end, last);
            let start = (0..=last - end)
                .flat_map(|distance| [expected.checked_add(distance), expected.checked_sub(distance)])
                .flatten()
                .filter(|start| (end..=last).contains(start))
                .map_while(|start| {
                    let agreeing = lines[start..].iter().zip(&wanted).take_while(|(a, b)| same(a, b)).count();
                    comparisons += agreeing + 1;
                    (comparisons <= MAX_COMPARISONS).then_some((start, agreeing))
                })
                .find(|(_, agreeing)| *agreeing == wanted.len())?
                .0;
            (end, shift) = (start + wanted.len(), start as isize - stated as isize);
            fit.starts.push(start);
            fit.drift += shift.unsigned_abs();
            fit.matched += wanted.len();
        }
        Some(fit)
    }

    fn other_side(&self, lines: &[&[u8]], side: Side, starts: &[usize]) -> Vec<u8> {
        let lost_crs = self.fragments.iter().zip(starts).any(|(fragment, &start)| {
            let mut pairs = lines[start..].iter().zip(fragment.lines(side));
            pairs.any(|(line, row)| line.ends_with(b"\r\n") && !row.ends_with(b"\r\n"))
        });
        let mut other = Vec::new();
        let mut at = 0;
        for (Fragment { rows, .. }, &start) in self.fragments.iter().zip(starts) {
            other.extend(lines[at..start].concat());
            at = start;
            for row in rows {
                match (row.kind, row.is_on(side), row.bytes.strip_suffix(b"\n")) {
                    (LineKind::Context, ..) => other.extend(lines[at]),
                    (_, true, _) => {}
                    (_, false, Some(text)) if lost_crs && !text.ends_with(b"\r") => {
                        other.extend([text, b"\r\n"].concat())
                    }
                    (_, false, _) => other.extend(&row.bytes),
                }
                at += usize::from(row.is_on(side));
            }
        }
        other.extend(lines[at..].concat());
        other
    }
}

/// Where a patch's fragments match a text.
#[derive(Default)]
struct Fit {
    starts: Vec<usize>,
    /// The total distance from the positions that the patch states.
    drift: usize,
    matched: usize,
}
