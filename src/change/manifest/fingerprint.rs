//! Digests of what a change does, which stay the same when it is rebased.
//!
//! Where a line is added matters as much as what it says, but line numbers do not survive a rebase. So a
//! place is named by the old lines on either side of it, which a rebase cannot change without a conflict.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::analysis::{Analysis, DefinitionPair};
use super::lines::{ChangedLines, source, text, with_offsets};
use crate::change::syntax::Token;
use crate::domain::text::digest;
use crate::domain::{FileDiff, FileMode, FileStatus, Item, Line, LineKind, RepoPath, Side};

type Parts<'a> = Vec<Cow<'a, str>>;

/// A digest of one file's change, without the whitespace that its language ignores. If the language is unknown or
/// the file does not parse, all whitespace counts. `None` if only ignored whitespace changed.
pub fn file_patch_id(file: &FileDiff, analysis: &Analysis, items: &[Item]) -> Option<String> {
    match token_edits(file, analysis) {
        Some(edits) if edits.is_empty() && is_plain_edit(file) => None,
        Some(edits) => Some(digest([digest(identity(file)), digest(edits)])),
        None => Some(digest(items.iter().map(|item| &item.patch_id))),
    }
}

/// Gives each of a file's items its `patch_id`.
pub fn assign_patch_ids(
    file: &FileDiff,
    analysis: &Analysis,
    changed_pairs: &[DefinitionPair],
    items: &mut [Item],
) {
    let places = Places::of(file, analysis);
    let (removed, added) = (ChangedLines::of(file, Side::Old), ChangedLines::of(file, Side::New));
    // The position of a wholly added or removed definition does not matter.
    let is_whole = |pair: DefinitionPair| match (pair.old, pair.new) {
        (Some(index), None) => removed.covers(analysis.old.definitions[index].lines),
        (None, Some(index)) => added.covers(analysis.new.definitions[index].lines),
        _ => false,
    };

    let mut parts: Vec<Parts<'_>> = vec![Vec::new(); items.len()];
    let mut previous = None;
    for ((line, offsets), owner) in with_offsets(file).zip(&analysis.owners) {
        let current = owner.map(|owner| (owner as usize, line.kind, offsets.old));
        if let Some((owner, kind, offset)) = current {
            let expected = (owner, kind, offset.saturating_sub(u32::from(kind == LineKind::Removed)));
            if previous != Some(expected) {
                let starts_whole = parts[owner].is_empty() && is_whole(changed_pairs[owner]);
                if !is_whole(changed_pairs[owner]) {
                    parts[owner].push(places.name(offset).into());
                }
                // Among added lines only the neighbouring item tells one place from another.
                if !starts_whole && let Some((neighbour, LineKind::Added, _)) = previous {
                    parts[owner].push(items[neighbour].symbol.clone().unwrap_or_default().into());
                }
            }
            parts[owner].extend([sign(line).into(), line.text.as_str().into()]);
        }
        previous = current;
    }
    parts[0].extend(identity(file).map(Cow::Owned));
    for (item, parts) in items.iter_mut().zip(parts) {
        let name = [item.path.as_str(), item.symbol.as_deref().unwrap_or_default()];
        item.patch_id = digest(name.into_iter().chain(parts.iter().map(AsRef::as_ref)));
    }
}

fn sign(line: &Line) -> &'static str {
    match (line.kind, line.unterminated) {
        (LineKind::Removed, false) => "-",
        (LineKind::Removed, true) => "-\\",
        (_, false) => "+",
        (_, true) => "+\\",
    }
}

pub fn is_plain_edit(file: &FileDiff) -> bool {
    file.status == FileStatus::Modified && file.old_mode == file.new_mode
}

/// What happens to the file itself. A mode that stays as it is belongs to the base, not to the change.
fn identity(file: &FileDiff) -> [String; 4] {
    let mode = |mode: Option<FileMode>| mode.map_or("", FileMode::octal);
    // Stored patch ids are digests of these names, so they must not change.
    let status = match file.status {
        FileStatus::Added => "Added",
        FileStatus::Modified => "Modified",
        FileStatus::Renamed => "Renamed",
        FileStatus::Deleted => "Deleted",
    };
    let changes_mode = file.old_mode != file.new_mode;
    [
        file.path.as_str().to_owned(),
        file.renamed_from.as_ref().map_or("", RepoPath::as_str).to_owned(),
        status.to_owned(),
        if changes_mode { format!("{}>{}", mode(file.old_mode), mode(file.new_mode)) } else { String::new() },
    ]
}

/// Names for the gaps between the old file's lines, by the number of lines above them.
struct Places<'a>(HashMap<u32, (Surroundings<'a>, u32)>);

/// The definition above a gap and the lines around it. Gaps that are alike in these are numbered.
type Surroundings<'a> = [&'a str; 3];

impl<'a> Places<'a> {
    /// Only the gaps that the hunks touch are kept, since a file may be far larger than its change.
    fn of(file: &'a FileDiff, analysis: &'a Analysis) -> Self {
        let Some(old) = text(file, Side::Old) else { return Self(HashMap::new()) };
        let touched: BTreeSet<_> = with_offsets(file).flat_map(|(_, at)| [at.old, at.old + 1]).collect();
        let innermost = analysis.old.innermost();
        let gaps = || {
            let above = std::iter::once("").chain(old.split_inclusive('\n'));
            let below = old.split_inclusive('\n').chain([""]);
            let offsets = 0..=touched.last().copied().unwrap_or(0);
            offsets.zip(above.zip(below)).map(|(offset, (above, below))| {
                let scope = innermost(offset).map_or("", |index| &analysis.old.definitions[index].name);
                (offset, [scope, above, below])
            })
        };
        let mut counts: HashMap<_, _> =
            gaps().filter(|(offset, _)| touched.contains(offset)).map(|(_, gap)| (gap, 0)).collect();
        let numbered = gaps().filter_map(|(offset, gap)| {
            let count = counts.get_mut(&gap)?;
            *count += 1;
            touched.contains(&offset).then_some((offset, (gap, *count)))
        });
        Self(numbered.collect())
    }

    /// If only a patch is available, the gap's line offset is used.
    fn name(&self, offset: u32) -> String {
        match self.0.get(&offset) {
            Some((gap, nth)) => format!("{}{nth}", digest(gap)),
            None => offset.to_string(),
        }
    }
}

/// For each run of changed lines that alters any token: where, and which tokens go and come.
fn token_edits(file: &FileDiff, analysis: &Analysis) -> Option<Vec<String>> {
    let tokens = |side| match text(file, side)? {
        "" => Some(Vec::new()),
        _ => source(file, side)?.tokens(),
    };
    let (old, new) = (tokens(Side::Old)?, tokens(Side::New)?);
    let places = Places::of(file, analysis);
    let on_line = |lines: &[Vec<Token<'_>>], offset: u32| lines.get(offset as usize).map_or(0, Vec::len);

    let lines: Vec<_> = with_offsets(file).collect();
    // Blank lines do not end a run, since a diff may or may not line them up.
    let runs = lines.split(|(line, at)| line.kind == LineKind::Context && on_line(&old, at.old) > 0);
    let edits = runs.filter_map(|run| {
        let ((_, first), (last, end)) = (run.first()?, run.last()?);
        let old_lines = old.get(first.old as usize..last.old.unwrap_or(end.old) as usize).unwrap_or_default();
        let new_lines = new.get(first.new as usize..last.new.unwrap_or(end.new) as usize).unwrap_or_default();
        let (removed, added) = (old_lines.concat(), new_lines.concat());
        let same_start = removed.iter().zip(&added).take_while(|(a, b)| a == b).count();
        let (removed, added) = (&removed[same_start..], &added[same_start..]);
        let same_end = removed.iter().rev().zip(added.iter().rev()).take_while(|(a, b)| a == b).count();
        let (removed, added) = (&removed[..removed.len() - same_end], &added[..added.len() - same_end]);
        if removed.is_empty() && added.is_empty() {
            return None;
        }
        // The edit is placed by the first old token that it reaches, wherever the run began.
        let mut offset = first.old;
        let mut column = same_start;
        while (offset as usize) < old.len() && column >= on_line(&old, offset) {
            column -= on_line(&old, offset);
            offset += 1;
        }
        let place = if (offset as usize) < old.len() { places.name(offset) } else { "end".to_owned() };
        let spelled =
            |tokens: &[Token<'_>]| digest(tokens.iter().map(|it| format!("{} {}", it.opens, it.text)));
        Some(format!("{place} {column} {} {}", spelled(removed), spelled(added)))
    });
    Some(edits.collect())
}
