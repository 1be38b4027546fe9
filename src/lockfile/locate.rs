//! Finds the line of a lock file that shows a violation.

use super::address::{has_whole, host_of};
use super::rules::Violation;
use crate::domain::text::shorten;
use crate::domain::{LineRange, Location, RepoPath, Side};

/// Every format gives the version within this many lines, counted from the name.
const VERSION_WITHIN_LINES: usize = 4;
const MAX_QUOTE_BYTES: usize = 1000;

/// The line with the violation's evidence, or else the line that names its package.
pub fn locate(path: &RepoPath, old_text: &str, text: &str, violation: &Violation) -> Location {
    let Violation { name, version, evidence, .. } = violation;
    let lines = || text.lines().enumerate();
    let mut rest = text.lines();
    let mut entry = 0;
    for (index, line) in lines() {
        if has_whole(line, name) && rest.clone().take(VERSION_WITHIN_LINES).any(|line| line.contains(version))
        {
            entry = index;
            break;
        }
        rest.next();
    }
    let first_with = |part: &str| {
        let found = lines().skip(entry).chain(lines().take(entry)).find(|(_, line)| line.contains(part));
        found.map(|(index, _)| index)
    };
    // Yarn encodes some addresses, and pnpm writes a commit apart from its repository.
    let index = evidence
        .as_deref()
        .and_then(|it| first_with(it).or_else(|| first_with(&host_of(it))))
        .unwrap_or(entry);

    let line = text.lines().nth(index).unwrap_or_default();
    let number = index as u32 + 1;
    let range = LineRange { start: number, end: number };
    // A line that the file did not have is certain to be in the diff.
    let is_added = !old_text.contains(line);
    Location {
        path: path.clone(),
        side: Side::New,
        lines: range,
        symbol: None,
        quote: shorten(line, MAX_QUOTE_BYTES),
        touches_change: true,
        anchor: is_added.then_some(range),
    }
}
