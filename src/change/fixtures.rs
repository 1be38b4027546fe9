//! Changes for tests, made from a file's text before and after.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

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

/// By longest common subsequence, with three lines of context.
fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut common = vec![vec![0_u32; new.len() + 1]; old.len() + 1];
    for (i, j) in (0..old.len()).rev().flat_map(|i| (0..new.len()).rev().map(move |j| (i, j))) {
        common[i][j] =
            if old[i] == new[j] { common[i + 1][j + 1] + 1 } else { common[i + 1][j].max(common[i][j + 1]) };
    }

    let (mut lines, mut i, mut j) = (Vec::new(), 0, 0);
    while i < old.len() || j < new.len() {
        let (kind, text) = match (old.get(i), new.get(j)) {
            (Some(a), Some(b)) if a == b => (LineKind::Context, *a),
            (Some(a), b) if b.is_none() || common[i + 1][j] >= common[i][j + 1] => (LineKind::Removed, *a),
            _ => (LineKind::Added, new[j]),
        };
        let (in_old, in_new) = (kind != LineKind::Added, kind != LineKind::Removed);
        (i, j) = (i + usize::from(in_old), j + usize::from(in_new));
        lines.push(Line {
            kind,
            old: in_old.then_some(i as u32),
            new: in_new.then_some(j as u32),
            text: text.trim_end_matches('\n').to_owned(),
            unterminated: !text.ends_with('\n'),
        });
    }

    let is_shown = |at: usize| {
        lines[at.saturating_sub(3)..lines.len().min(at + 4)].iter().any(|it| it.kind != LineKind::Context)
    };
    let shown: Vec<_> = (0..lines.len()).filter(|&at| is_shown(at)).collect();
    let runs = shown.chunk_by(|a, b| a + 1 == *b);
    runs.map(|run| Hunk { lines: run.iter().map(|&at| lines[at].clone()).collect() }).collect()
}
