//! The code that each manifest item stands in. A rebase can change it while the item's patch stays the same.

use std::collections::BTreeSet;

use crate::change::purpose::{self, Purpose};
use crate::change::{Change, Definition};
use crate::domain::{FileDiff, Item, ItemKind, LineKind, Side};

impl Change {
    /// For each item of the manifest, in its order: the lines of the new file that it is to be read with.
    pub fn code_of_items(&self) -> Vec<String> {
        let mut codes = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let is_prose = purpose::of(&file.path) == Purpose::Documentation;
            let text = if is_prose { "" } else { file.new_text.as_deref().unwrap_or_default() };
            let lines: Vec<&str> = text.lines().collect();
            let outline = self.analyses[index].outline(Side::New);
            let innermost = outline.innermost();
            let places = self.places_of_items(index, file);
            for (item, places) in self.items_of(index).iter().zip(places) {
                let numbers = match item.kind {
                    ItemKind::File => {
                        let mut numbers = blocks_around(&lines, &places);
                        numbers.retain(|&number| innermost(number).is_none());
                        numbers
                    }
                    _ => lines_of_definition(item, &places, &outline.definitions, &innermost),
                };
                let code =
                    numbers.into_iter().filter_map(|number| lines.get((number as usize).checked_sub(1)?));
                let code: Vec<_> = code.map(|line| line.trim_end()).filter(|line| !line.is_empty()).collect();
                codes.push(code.join("\n"));
            }
        }
        codes
    }

    /// For each item of a file, the lines of the new file that it adds, or after which it removes some.
    fn places_of_items(&self, index: usize, file: &FileDiff) -> Vec<BTreeSet<u32>> {
        let mut places = vec![BTreeSet::new(); self.items_of(index).len()];
        let mut latest = 0;
        for (line, owner) in file.lines().zip(&self.analyses[index].owners) {
            latest = line.new.unwrap_or(latest);
            if let Some(own) = owner.and_then(|owner| places.get_mut(owner as usize))
                && line.kind != LineKind::Context
                && !line.text.trim().is_empty()
            {
                own.insert(latest);
            }
        }
        places
    }
}

/// A function whole, or a class without its members, and the decorators and heading of whatever owns it.
fn lines_of_definition(
    item: &Item,
    places: &BTreeSet<u32>,
    definitions: &[Definition],
    innermost: &impl Fn(u32) -> Option<usize>,
) -> BTreeSet<u32> {
    let namesakes =
        || definitions.iter().enumerate().filter(|(_, it)| Some(&it.name) == item.symbol.as_ref());
    let edited = namesakes().find(|(_, it)| places.range(it.lines.start..=it.lines.end).next().is_some());
    let Some((index, definition)) = edited.or_else(|| namesakes().next()) else { return BTreeSet::new() };

    let is_function = matches!(definition.kind, ItemKind::Function | ItemKind::Method);
    let own = (definition.lines.start..=definition.lines.end)
        .filter(|&line| is_function || innermost(line) == Some(index));
    let owners = definitions[..index].iter().filter(|owner| owner.lines.contains(definition.lines.end));
    own.chain(owners.flat_map(|owner| owner.lines.start..=owner.heading)).collect()
}

/// Where no parser tells of a definition, indentation does: the block under the unindented line above each place,
/// with that line's decorators.
fn blocks_around(lines: &[&str], places: &BTreeSet<u32>) -> BTreeSet<u32> {
    let line = |number: u32| lines.get((number as usize).checked_sub(1)?).copied();
    let is_indented =
        |number: u32| line(number).is_some_and(|it| it.trim().is_empty() || it.starts_with([' ', '\t']));
    let is_decorator =
        |number: u32| line(number).is_some_and(|it| it.starts_with('@') || it.starts_with("#["));
    let mut numbers = BTreeSet::new();
    for &place in places {
        if numbers.contains(&place) {
            continue;
        }
        let (mut first, mut last) = (place, place);
        while first > 1 && (is_indented(first) || is_decorator(first - 1)) {
            first -= 1;
        }
        while is_indented(last + 1) {
            last += 1;
        }
        numbers.extend(first..=last);
    }
    numbers
}
