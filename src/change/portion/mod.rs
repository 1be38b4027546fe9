//! A part of a change that is shown to a model at once.

mod render;
mod select;
mod split;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ops::Range;

use super::view::ShownLine;
use super::{Change, Selection};
use crate::domain::{ItemId, RepoPath};
pub(super) use render::is_hidden;

#[derive(Clone, Debug)]
pub struct Portion {
    change: Change,
    items: Vec<ItemId>,
    rows: Vec<Row>,
}

/// The smallest unit of a portion.
#[derive(Clone, Debug)]
struct Row {
    file: usize,
    /// A context line goes with the changed line that is nearest.
    item: ItemId,
    /// Absent for an item that has no lines of its own, such as a rename.
    excerpt: Option<Excerpt>,
}

/// A line of a hunk, or some bytes of a line that is too long.
#[derive(Clone, Debug)]
struct Excerpt {
    hunk: usize,
    line: usize,
    bytes: Range<usize>,
}

impl Change {
    /// Every changed line of `items` with the context around it, with files in the order given.
    pub fn portion(&self, items: &[ItemId]) -> Portion {
        Portion::of(self, self.select(items).iter().flat_map(|selection| self.rows(selection)).collect())
    }

    /// One file's whole diff, in the form of [`Portion::diff`].
    pub fn file_diff(&self, path: &RepoPath) -> Option<String> {
        let items: Vec<_> = self.items_of(*self.by_path.get(path)?).iter().map(|item| item.id).collect();
        Some(self.portion(&items).diff())
    }

    fn rows(&self, selection: &Selection<'_>) -> Vec<Row> {
        let file = selection.file;
        let selected = |owner: Option<u32>| {
            let id = self.items_of(file)[owner? as usize].id;
            selection.items.binary_search_by_key(&id, |item| item.id).is_ok().then_some(id)
        };
        let owner_of = |line: &ShownLine| match selected(line.owner).or(selected(line.old_owner)) {
            Some(id) => Some(Owner::Shown(id)),
            None => line.owner.map(|_| Owner::Other),
        };
        let mut rows = Vec::new();
        for (hunk, lines) in self.views[file].hunks.iter().enumerate() {
            let shown = spread_over_context(&lines.iter().map(owner_of).collect::<Vec<_>>());
            for (line, item) in shown.into_iter().enumerate() {
                let excerpt = Some(Excerpt { hunk, line, bytes: 0..lines[line].text.len() });
                rows.extend(item.map(|item| Row { file, item, excerpt }));
            }
        }
        let with_lines: BTreeSet<_> = rows.iter().map(|row| row.item).collect();
        let lineless = selection.ids().filter(|id| !with_lines.contains(id));
        lineless.map(|item| Row { file, item, excerpt: None }).chain(rows).collect()
    }
}

#[derive(Clone, Copy)]
enum Owner {
    Shown(ItemId),
    Other,
}

/// For each line of a hunk, the item with which it is shown, if any. Context between two items that are
/// both shown is shared out evenly.
fn spread_over_context(owners: &[Option<Owner>]) -> Vec<Option<ItemId>> {
    let shown_at = |index: usize| match owners.get(index)? {
        Some(Owner::Shown(id)) => Some(*id),
        _ => None,
    };
    let mut shown = Vec::with_capacity(owners.len());
    for run in owners.chunk_by(|a, b| a.is_none() && b.is_none()) {
        let start = shown.len();
        if run[0].is_some() {
            shown.push(shown_at(start));
        } else {
            let (above, below) = (start.checked_sub(1).and_then(shown_at), shown_at(start + run.len()));
            let nearest = |index| if 2 * index < run.len() { above.or(below) } else { below.or(above) };
            shown.extend((0..run.len()).map(nearest));
        }
    }
    shown
}

impl Portion {
    fn of(change: &Change, rows: Vec<Row>) -> Self {
        let items = rows
            .chunk_by(|a, b| a.file == b.file)
            .flat_map(|rows| rows.iter().map(|row| row.item).collect::<BTreeSet<_>>())
            .collect();
        Self { change: change.clone(), items, rows }
    }

    pub fn items(&self) -> &[ItemId] {
        &self.items
    }

    pub fn paths(&self) -> Vec<RepoPath> {
        self.files().map(|rows| self.change.files[rows[0].file].path.clone()).collect()
    }

    /// The bytes of [`diff`](Self::diff), and of a manifest line for each item.
    pub fn size(&self) -> usize {
        self.diff().len() + self.items.iter().map(|&id| self.listing_size(id)).sum::<usize>()
    }

    fn listing_size(&self, id: ItemId) -> usize {
        self.change.manifest.item(id).map_or(0, |item| item.to_string().len() + 1)
    }

    fn files(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|a, b| a.file == b.file)
    }

    fn line(&self, row: &Row, excerpt: &Excerpt) -> &ShownLine {
        &self.change.views[row.file].hunks[excerpt.hunk][excerpt.line]
    }

    /// Whether two rows are under one `@@` header.
    fn shares_hunk_header(&self, row: &Row, next: &Row) -> bool {
        let (Some(a), Some(b)) = (&row.excerpt, &next.excerpt) else { return false };
        row.file == next.file
            && a.hunk == b.hunk
            && a.line + 1 == b.line
            && self.line(row, a).indentation == self.line(next, b).indentation
    }
}
