//! One file's part of the manifest: its items, and which of them each changed line belongs to.

mod analysis;
mod fingerprint;
mod lines;
mod pairing;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::purpose;
use super::syntax::Outline;
use crate::domain::{FileDiff, Item, ItemId, ItemKind, Line, LineKind, Side};
pub use analysis::Analysis;
use analysis::DefinitionPair;
pub use fingerprint::{file_patch_id, is_plain_edit};
use lines::source;
pub use lines::{ChangedLines, Offsets, text, with_offsets};
use pairing::Pairs;

/// The file's items, its own first and the rest in the order of the diff. They are not numbered yet.
pub fn analyse(file: &FileDiff) -> (Analysis, Vec<Item>) {
    let (mut old, mut new) = outlines(file).unwrap_or_default();
    let pairs = Pairs::of(file, &mut old, &mut new);
    let (in_old, in_new) = (old.innermost(), new.innermost());

    let mut changed_pairs = vec![DefinitionPair::default()];
    let mut positions = HashMap::from([(DefinitionPair::default(), 0)]);
    let mut owner_of = |line: &Line| {
        let pair = match line.kind {
            LineKind::Context => return None,
            LineKind::Removed => line.old.and_then(&in_old).map(|index| pairs.of_old(index)),
            LineKind::Added => line.new.and_then(&in_new).map(|index| pairs.of_new(index)),
        }
        .unwrap_or_default();
        Some(*positions.entry(pair).or_insert_with(|| {
            changed_pairs.push(pair);
            changed_pairs.len() as u32 - 1
        }))
    };
    let owners = file.lines().map(&mut owner_of).collect();
    let mut ended = file.lines().filter(|line| !line.unterminated).peekable();
    let is_crlf = ended.peek().is_some() && ended.all(|line| line.text.ends_with('\r'));
    let analysis = Analysis { old, new, owners, is_crlf };

    let group = purpose::group(&file.path);
    let mut items: Vec<_> = changed_pairs
        .iter()
        .map(|pair| {
            let definition = pair.definition(&analysis);
            Item {
                id: ItemId(0),
                path: file.path.clone(),
                symbol: definition.map(|it| it.name.clone()),
                kind: definition.map_or(ItemKind::File, |it| it.kind),
                status: pair.status().unwrap_or(file.status),
                group,
                lines: 0,
                patch_id: String::new(),
            }
        })
        .collect();
    for &owner in analysis.owners.iter().flatten() {
        items[owner as usize].lines += 1;
    }
    fingerprint::assign_patch_ids(file, &analysis, &changed_pairs, &mut items);
    (analysis, items)
}

/// `None` unless both versions can be parsed: with one alone, every definition would seem new or gone.
fn outlines(file: &FileDiff) -> Option<(Outline, Outline)> {
    let outline = |side| match text(file, side)? {
        "" => Some(Outline::default()),
        _ => source(file, side).map(|source| source.outline()),
    };
    Some((outline(Side::Old)?, outline(Side::New)?))
}
