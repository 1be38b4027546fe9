//! Checks a suggested fix against the file. If it replaces nearby lines, the finding's range grows to include them,
//! since GitHub applies a suggestion to exactly the lines of its comment.

use super::answers::RawFinding;
use crate::change::Change;
use crate::domain::{LineRange, Location, Side};

/// How many lines may lie between the quoted lines and those that the fix replaces.
const MAX_DISTANCE: u32 = 10;

#[derive(Clone)]
pub struct SuggestedFix {
    /// The lines that `code` replaces, which include the finding's own.
    pub location: Location,
    pub code: String,
}

/// `None` if the finding has no fix, or none that can be offered.
pub fn of(change: &Change, raw: &RawFinding, quoted: &Location) -> Option<SuggestedFix> {
    let fix = raw.fix.as_deref()?;
    let target = match raw.fix_quote.as_deref().filter(|quote| !quote.trim().is_empty()) {
        Some(quote) => change.locate(&quoted.path, quote, quoted.lines.start)?,
        None => quoted.clone(),
    };
    let code = change.checked_fix(&target, fix)?;
    if target.lines == quoted.lines && quoted.side == Side::New {
        return Some(SuggestedFix { location: target, code });
    }

    let distance = target.lines.start.saturating_sub(quoted.lines.end);
    let distance = distance.max(quoted.lines.start.saturating_sub(target.lines.end));
    if quoted.side == Side::Old || distance > MAX_DISTANCE + 1 {
        return None;
    }
    let both = LineRange {
        start: target.lines.start.min(quoted.lines.start),
        end: target.lines.end.max(quoted.lines.end),
    };
    let lines: Vec<&str> = change.file(&quoted.path)?.new_text.as_deref()?.lines().collect();
    let between = |after: u32, through: u32| lines.get(after as usize..through as usize);
    let mut replacement = between(both.start - 1, target.lines.start - 1)?.to_vec();
    replacement.extend(code.lines());
    replacement.extend(between(target.lines.end, both.end)?);

    let location = change.locate(&quoted.path, &between(both.start - 1, both.end)?.join("\n"), both.start)?;
    if location.lines != both {
        return None;
    }
    Some(SuggestedFix { code: change.checked_fix(&location, &replacement.join("\n"))?, location })
}
