//! Relates a place in the code to the manifest and to the definitions around it.

use super::Change;
use crate::domain::{ItemId, LineRange, Location, RepoPath, Side};

impl Change {
    /// The items that own a changed line at `location`, and that of the definition around it.
    pub fn items_at(&self, location: &Location) -> Vec<ItemId> {
        let Some(&index) = self.by_path.get(&location.path) else { return Vec::new() };
        let items = self.items_of(index);
        let around = items.iter().filter(|item| item.symbol.is_some() && item.symbol == location.symbol);
        let mut ids = self.items_in(&location.path, location.side, location.lines);
        ids.extend(around.map(|item| item.id));
        ids
    }

    /// The items that own a changed line among `lines`.
    pub fn items_in(&self, path: &RepoPath, side: Side, lines: LineRange) -> Vec<ItemId> {
        let Some(&index) = self.by_path.get(path) else { return Vec::new() };
        let owned = self.files[index].lines().zip(&self.analyses[index].owners);
        let within = owned.filter(|(line, _)| line.number(side).is_some_and(|it| lines.contains(it)));
        within.filter_map(|(_, owner)| Some(self.items_of(index).get((*owner)? as usize)?.id)).collect()
    }

    /// The lines of a definition in a changed file.
    pub fn lines_of(&self, path: &RepoPath, symbol: &str, side: Side) -> Option<LineRange> {
        let outline = self.analyses[*self.by_path.get(path)?].outline(side);
        outline
            .definitions
            .iter()
            .find(|definition| definition.name == symbol)
            .map(|definition| definition.lines)
    }
}
