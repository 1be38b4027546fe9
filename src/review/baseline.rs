//! A baseline is the set of fingerprints of a patch. Compared with a later patch, it shows which changes are new, and
//! so can have fixed a finding.

use std::collections::BTreeSet;

use crate::change::Change;
use crate::domain::text::{one_line, short_digest};
use crate::domain::{FileDiff, FileMode, FileStatus, Line, LineKind, Location, RepoPath, Side};

/// Whether `by` holds a line, outside the finding's own code, that the patch of `baseline` did not have.
pub fn has_new_line(
    change: &Change,
    by: &Location,
    own_code: Option<&Location>,
    baseline: &BTreeSet<u32>,
) -> bool {
    let within = |location: &Location, file: &FileDiff, line: &Line| {
        location.path == file.path
            && line.number(location.side).is_some_and(|number| location.lines.contains(number))
    };
    change.file(&by.path).is_some_and(|file| {
        fingerprints(file).any(|(line, fingerprint)| {
            within(by, file, line)
                && !own_code.is_some_and(|own| within(own, file, line))
                && !baseline.contains(&fingerprint)
        })
    })
}

/// Whether the pull request edited the definition around `by` in the patch of `baseline`, and now no longer does, or
/// does so in another way. Restored code is no added line, so it has no fingerprint of its own.
pub fn was_reverted(change: &Change, by: &Location, own_code: &Location, baseline: &BTreeSet<u32>) -> bool {
    let symbol = by.symbol.as_deref();
    let was_edited = baseline.contains(&place_fingerprint(&by.path, symbol));
    let mut items = change.manifest().items.iter();
    match items.find(|item| item.lines > 0 && item.path == by.path && item.symbol.as_deref() == symbol) {
        None => was_edited,
        Some(item) => {
            let is_own_definition = by.path == own_code.path && by.symbol == own_code.symbol;
            was_edited && !is_own_definition && !baseline.contains(&short_digest([item.patch_id.as_str()]))
        }
    }
}

/// The fingerprints of the definition that held `location`, or of its file if none did.
pub fn fingerprints_around(change: &Change, location: &Location) -> Vec<u32> {
    let owner = location.symbol.as_deref().map(|symbol| change.lines_of(&location.path, symbol, Side::New));
    let is_inside = |line: &Line| {
        line.new.is_some_and(|number| owner.is_none_or(|lines| lines.is_some_and(|it| it.contains(number))))
    };
    let in_file = change.file(&location.path).into_iter().flat_map(fingerprints);
    in_file.filter(|(line, _)| is_inside(line)).map(|(_, fingerprint)| fingerprint).collect()
}

pub fn compute(change: &Change) -> BTreeSet<u32> {
    let lines = change.files().iter().flat_map(fingerprints).map(|(_, fingerprint)| fingerprint);
    let edited = change.manifest().items.iter().filter(|item| item.lines > 0);
    let items = edited.flat_map(|it| {
        [place_fingerprint(&it.path, it.symbol.as_deref()), short_digest([it.patch_id.as_str()])]
    });
    let files = change.files().iter().map(file_fingerprint);
    let excluded = change.manifest().excluded.iter().map(|file| excluded_fingerprint(&file.path));
    lines.chain(items).chain(files).chain(excluded).chain([file_fingerprints_marker()]).collect()
}

fn place_fingerprint(path: &RepoPath, symbol: Option<&str>) -> u32 {
    short_digest(["item", path.as_str(), symbol.unwrap_or_default()])
}

/// A fingerprint for each changed line and the line after it. It includes the previous line, so that deleting or moving
/// a line which the pull request had added is detected too.
fn fingerprints(file: &FileDiff) -> impl Iterator<Item = (&Line, u32)> {
    file.hunks.iter().flat_map(|hunk| {
        let before = std::iter::once(None).chain(hunk.lines.iter().map(Some));
        let pairs = hunk.lines.iter().zip(before);
        pairs.filter_map(|(line, before)| {
            let changed = before.into_iter().chain([line]).filter(|line| line.kind != LineKind::Context);
            let parts: Vec<_> =
                changed.map(|line| format!("{}{}", kind_name(line.kind), one_line(&line.text))).collect();
            if parts.is_empty() {
                return None;
            }
            Some((line, short_digest(parts.iter().map(String::as_str).chain([file.path.as_str()]))))
        })
    })
}

/// Stored baselines are digests of these names, so they must not change.
fn kind_name(kind: LineKind) -> &'static str {
    match kind {
        LineKind::Context => "Context",
        LineKind::Added => "Added",
        LineKind::Removed => "Removed",
    }
}

/// Whether the change deletes the file, edits an excluded file, or changes only its name, mode or existence.
pub fn has_no_lines_to_quote(change: &Change, path: &RepoPath) -> bool {
    let is_excluded = change.manifest().excluded.iter().any(|file| file.path == *path);
    let is_lineless = |file: &FileDiff| {
        let has_new_mode = file.new_mode != file.old_mode.or(Some(FileMode::Regular));
        file.hunks.is_empty() || file.status == FileStatus::Deleted || has_new_mode
    };
    is_excluded || change.file(path).is_some_and(is_lineless)
}

/// Whether such a change to the file is one that the patch of `baseline` did not have.
pub fn has_new_file_change(change: &Change, path: &RepoPath, baseline: &BTreeSet<u32>) -> bool {
    let fingerprint = change.file(path).map_or_else(|| excluded_fingerprint(path), file_fingerprint);
    baseline.contains(&file_fingerprints_marker())
        && has_no_lines_to_quote(change, path)
        && !baseline.contains(&fingerprint)
}

fn file_fingerprint(file: &FileDiff) -> u32 {
    let modes = [file.old_mode, file.new_mode].map(|mode| mode.map_or("", FileMode::octal));
    short_digest(["file", file.path.as_str(), modes[0], modes[1]])
}

fn excluded_fingerprint(path: &RepoPath) -> u32 {
    short_digest(["excluded", path.as_str()])
}

/// Marks a baseline that has fingerprints of files. Those of earlier releases have none.
fn file_fingerprints_marker() -> u32 {
    short_digest(["files"])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::fixtures::{change, edited};

    /// Ledgers store these values. If one changes, an old line passes as evidence of a fix.
    #[test]
    fn fingerprints_keep_their_released_values() {
        let change = change([edited("a.txt", "a\nb\nd\n", "a\nc\nd\n")]);
        let file = &change.files()[0];
        let lines: Vec<_> = fingerprints(file).map(|(_, fingerprint)| fingerprint).collect();
        assert_eq!(lines, [2157449322, 975419272, 2183204064]);
        assert_eq!(place_fingerprint(&file.path, Some("f")), 3394234072);
        assert_eq!(file_fingerprint(file), 1408912139);
        assert_eq!(excluded_fingerprint(&file.path), 812627050);
        assert_eq!(file_fingerprints_marker(), 1399674469);
    }
}
