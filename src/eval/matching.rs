//! Pairs findings with expected ones, one to one, so that duplicate findings do not raise the score.

use crate::domain::case::Expected;
use crate::domain::{LineRange, Location, Side};

/// How far apart two ranges' nearest lines may be. AACR-Bench allows the same.
const LINE_TOLERANCE: u32 = 1;

/// A finding and an expected one, by index.
pub type Pair = (usize, usize);

/// `at_head` is the finding's place after the change, which for removed code is where it was taken out.
pub fn is_near(found: &Location, at_head: LineRange, expected: &Expected) -> bool {
    let lines = match (expected.side, found.side) {
        (Side::New, _) => at_head,
        (Side::Old, Side::Old) => found.lines,
        (Side::Old, Side::New) => return false,
    };
    let widened = LineRange {
        start: lines.start.saturating_sub(LINE_TOLERANCE),
        end: lines.end.saturating_add(LINE_TOLERANCE),
    };
    expected.places().any(|(path, lines)| found.path == *path && widened.overlaps(lines))
}

/// A maximum bipartite matching within `possible`. Earlier findings are matched first.
pub fn maximum_matching(possible: &[Pair]) -> Vec<Pair> {
    let mut findings: Vec<_> = possible.iter().map(|pair| pair.0).collect();
    findings.sort_unstable();
    findings.dedup();
    let mut pairs = Vec::new();
    for finding in findings {
        try_match(finding, possible, &mut pairs, &mut Vec::new());
    }
    pairs
}

/// Matches `finding`, reassigning earlier matches if needed (an augmenting path).
fn try_match(finding: usize, possible: &[Pair], pairs: &mut Vec<Pair>, tried: &mut Vec<usize>) -> bool {
    for &(_, expected) in possible.iter().filter(|pair| pair.0 == finding) {
        if tried.contains(&expected) {
            continue;
        }
        tried.push(expected);
        let matched_to = pairs.iter().find(|pair| pair.1 == expected).map(|pair| pair.0);
        if matched_to.is_none_or(|matched_to| try_match(matched_to, possible, pairs, tried)) {
            pairs.retain(|pair| pair.1 != expected);
            pairs.push((finding, expected));
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_finding_gives_way_to_one_that_has_no_other_partner() {
        assert_eq!(maximum_matching(&[(0, 0), (0, 1), (1, 0)]), [(0, 1), (1, 0)]);
    }

    #[test]
    fn nothing_is_paired_twice() {
        assert_eq!(maximum_matching(&[(0, 0), (1, 0), (2, 0)]), [(0, 0)]);
        assert_eq!(maximum_matching(&[(0, 0), (0, 1)]), [(0, 0)]);
    }
}
