//! Changes for tests, made from a file's text before and after.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use similar::{ChangeTag, TextDiff};

use super::Change;
use crate::domain::{Encoding, FileDiff, FileMode, FileStatus, Hunk, ItemId, Line, LineKind, RepoPath};

pub fn edited(path: &str, old: &str, new: &str) -> FileDiff {
    FileDiff {
        path: RepoPath::new(path),
        renamed_from: None,
        status: FileStatus::Modified,
        old_mode: Some(FileMode::Regular),
        new_mode: Some(FileMode::Regular),
        hunks: hunks(old, new),
        old_text: Some(old.into()),
        new_text: Some(new.into()),
        old_encoding: Some(Encoding::Utf8),
        new_encoding: Some(Encoding::Utf8),
        is_marked_generated: false,
    }
}

pub fn added(path: &str, text: &str) -> FileDiff {
    FileDiff {
        status: FileStatus::Added,
        old_mode: None,
        old_text: None,
        old_encoding: None,
        ..edited(path, "", text)
    }
}

pub fn deleted(path: &str, text: &str) -> FileDiff {
    FileDiff {
        status: FileStatus::Deleted,
        new_mode: None,
        new_text: None,
        new_encoding: None,
        ..edited(path, text, "")
    }
}

pub fn renamed(from: &str, file: FileDiff) -> FileDiff {
    FileDiff { status: FileStatus::Renamed, renamed_from: Some(RepoPath::new(from)), ..file }
}

pub fn as_patch(file: FileDiff) -> FileDiff {
    FileDiff { old_text: None, new_text: None, old_encoding: None, new_encoding: None, ..file }
}

pub fn change(files: impl IntoIterator<Item = FileDiff>) -> Change {
    Change::new(files.into_iter().collect(), Vec::new())
}

pub fn all_items(change: &Change) -> Vec<ItemId> {
    change.manifest().items.iter().map(|item| item.id).collect()
}

/// `count` lines that all differ.
pub fn filler(count: usize) -> String {
    (1..=count).map(|number| format!("value_{number} = {number}\n")).collect()
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() }
}

/// A text before and after, in which most lines are kept and many are alike.
pub fn any_edit(line: impl Strategy<Value = String>) -> impl Strategy<Value = (String, String)> {
    (prop::collection::vec((line, 0..10), 1..70), any::<bool>()).prop_map(|(lines, is_terminated)| {
        let without = |skipped| lines.iter().filter(move |it| it.1 != skipped).map(|it| it.0.as_str());
        let [old, new] = [0, 1].map(|skipped| without(skipped).collect::<Vec<_>>().join("\n"));
        (old + "\n", if is_terminated { new + "\n" } else { new })
    })
}

/// With three lines of context.
fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let line = |change: similar::Change<&str>| Line {
        kind: match change.tag() {
            ChangeTag::Equal => LineKind::Context,
            ChangeTag::Delete => LineKind::Removed,
            ChangeTag::Insert => LineKind::Added,
        },
        old: change.old_index().map(|index| index as u32 + 1),
        new: change.new_index().map(|index| index as u32 + 1),
        text: change.value().trim_end_matches('\n').to_owned(),
        unterminated: !change.value().ends_with('\n'),
    };
    let diff = TextDiff::from_slices(&old, &new);
    let hunk =
        |ops: &Vec<_>| Hunk { lines: ops.iter().flat_map(|op| diff.iter_changes(op)).map(line).collect() };
    diff.grouped_ops(3).iter().map(hunk).collect()
}
