//! Relates a place in the code to the manifest and to the definitions around it.

use super::Change;
use crate::domain::{ItemId, LineRange, Location, RepoPath, Side};

impl Change {
    /// The items that own a changed line at `location`, and that of the definition around it.
    pub fn items_at(&self, location: &Location) -> Vec<ItemId> {
        let Some(&index) = self.by_path.get(&location.path) else { return Vec::new() };
        let items = self.items_of(index);
        let owned = self.files[index].lines().zip(&self.analyses[index].owners);
        let quoted = owned
            .filter(|(line, _)| line.number(location.side).is_some_and(|it| location.lines.contains(it)));
        let owners = quoted.filter_map(|(_, owner)| items.get((*owner)? as usize));
        let around = items.iter().filter(|item| item.symbol.is_some() && item.symbol == location.symbol);
        owners.chain(around).map(|item| item.id).collect()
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
