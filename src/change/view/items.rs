//! The items of a file of which models see only a summary.

use super::View;
use crate::change::manifest::Analysis;
use crate::domain::Item;
use crate::domain::text::digest;

/// Counts only the changed lines that are shown, and merges each definition that has none into the file's own item.
pub fn fit_items_to_summary(items: Vec<Item>, analysis: &mut Analysis, view: &mut View) -> Vec<Item> {
    let mut shown = vec![0; items.len()];
    for line in view.lines().filter(|line| line.is_changed()) {
        line.owner.into_iter().chain(line.old_owner).for_each(|owner| shown[owner as usize] += 1);
    }

    let mut kept = Vec::<Item>::new();
    let mut positions = Vec::new();
    // The id differs from that of the same change read whole, so that a summary never counts as having read it.
    let mut merged_ids = vec!["summarised".to_owned()];
    for (item, lines) in items.into_iter().zip(shown) {
        if kept.is_empty() || lines == 0 {
            merged_ids.push(item.patch_id.clone());
        }
        if kept.is_empty() || lines > 0 {
            positions.push(kept.len() as u32);
            kept.push(Item { lines, ..item });
        } else {
            positions.push(0);
        }
    }
    kept[0].patch_id = digest(merged_ids);

    let in_view = view.hunks.iter_mut().flatten().flat_map(|line| [&mut line.owner, &mut line.old_owner]);
    for owner in analysis.owners.iter_mut().chain(in_view).flatten() {
        *owner = positions[*owner as usize];
    }
    kept
}
