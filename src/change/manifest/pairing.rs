//! Which definition in the old file became which in the new one.

use std::collections::{HashMap, VecDeque};

use super::analysis::DefinitionPair;
use super::lines::ChangedLines;
use crate::change::syntax::{Definition, Outline};
use crate::domain::{FileDiff, Side};

/// For each definition on one side, the index of its counterpart on the other.
pub struct Pairs {
    new_of_old: Vec<Option<usize>>,
    old_of_new: Vec<Option<usize>>,
}

/// Distinguishes definitions with the same name. `None` if it cannot.
type Discriminator = fn(&Definition, &ChangedLines) -> Option<usize>;

/// Overloads share a name, so the diff decides first: by a heading, then an end, that it left in place.
/// What remains is paired in order.
const DISCRIMINATORS: [Discriminator; 3] = [
    |definition, changed| changed.unchanged_position(definition.heading),
    |definition, changed| changed.unchanged_position(definition.lines.end),
    |_, _| Some(0),
];

impl Pairs {
    /// Also removes definitions that only seem added or deleted because a syntax error hides their counterpart.
    pub fn of(file: &FileDiff, old: &mut Outline, new: &mut Outline) -> Self {
        let (removed, added) = (ChangedLines::of(file, Side::Old), ChangedLines::of(file, Side::New));
        let pairs = Self::find(old, &removed, new, &added);
        if !old.is_partial && !new.is_partial {
            return pairs;
        }
        if new.is_partial {
            keep_certain(old, &pairs.new_of_old, &removed);
        }
        if old.is_partial {
            keep_certain(new, &pairs.old_of_new, &added);
        }
        Self::find(old, &removed, new, &added)
    }

    fn find(old: &Outline, removed: &ChangedLines, new: &Outline, added: &ChangedLines) -> Self {
        let mut new_of_old = vec![None; old.definitions.len()];
        let mut old_of_new = vec![None; new.definitions.len()];
        for discriminator in DISCRIMINATORS {
            let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
            for (index, definition) in old.definitions.iter().enumerate() {
                if let (None, Some(key)) = (new_of_old[index], discriminator(definition, removed)) {
                    waiting.entry((&definition.name, key)).or_default().push_back(index);
                }
            }
            for (index, definition) in new.definitions.iter().enumerate() {
                if let (None, Some(key)) = (old_of_new[index], discriminator(definition, added))
                    && let Some(partner) =
                        waiting.get_mut(&(&definition.name, key)).and_then(VecDeque::pop_front)
                {
                    (old_of_new[index], new_of_old[partner]) = (Some(partner), Some(index));
                }
            }
        }
        Self { new_of_old, old_of_new }
    }

    pub fn of_old(&self, index: usize) -> DefinitionPair {
        DefinitionPair { old: Some(index), new: self.new_of_old[index] }
    }

    pub fn of_new(&self, index: usize) -> DefinitionPair {
        DefinitionPair { old: self.old_of_new[index], new: Some(index) }
    }
}

/// Keeps the definitions that have a counterpart, and those whose every line came or went.
fn keep_certain(outline: &mut Outline, partners: &[Option<usize>], changed: &ChangedLines) {
    let mut partners = partners.iter();
    outline.definitions.retain(|it| partners.next().is_some_and(Option::is_some) || changed.covers(it.lines));
}
