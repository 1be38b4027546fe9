//! The definitions in a file: their owners and line ranges, as far as syntax errors leave them reliable.

use std::cmp::Reverse;

use tree_sitter::Node;

use super::Source;
use super::query::{Annotations, Capture, Role};
use crate::domain::{ItemKind, LineRange};

/// What lies inside more owners counts as part of the definition around it.
const MAX_OWNERS: usize = 16;
const MAX_NAME_BYTES: usize = 240;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// With its owners, such as `Parser.next`.
    pub name: String,
    pub kind: ItemKind,
    /// With its decorators, attributes and the comment above it.
    pub lines: LineRange,
    /// The line on which its name is.
    pub heading: u32,
    /// Nothing but a namespace owns it.
    pub is_top_level: bool,
}

#[derive(Debug, Default)]
pub struct Outline {
    /// In the order in which they start, so an owner comes before its members.
    pub definitions: Vec<Definition>,
    /// Syntax errors may have hidden some.
    pub is_partial: bool,
}

impl Outline {
    /// For each line from the first, the index of its innermost definition. Definitions side by side on
    /// one line leave it to the last.
    pub fn innermost(&self) -> impl Fn(u32) -> Option<usize> + use<> {
        let last_line = self.definitions.iter().map(|it| it.lines.end).max().unwrap_or(0);
        let mut by_line = vec![None; last_line as usize + 1];
        for (index, definition) in self.definitions.iter().enumerate() {
            by_line[definition.lines.start as usize..=definition.lines.end as usize].fill(Some(index));
        }
        move |line| by_line.get(line as usize).copied().flatten()
    }

    pub fn symbol_at(&self, line: u32) -> Option<&str> {
        self.definitions.iter().rfind(|it| it.lines.contains(line)).map(|it| it.name.as_str())
    }
}

impl Source<'_> {
    pub fn outline(&self) -> Outline {
        let Some((mut found, annotations)) = self.run_query() else {
            return Outline { definitions: Vec::new(), is_partial: true };
        };
        self.walk(|node| {
            if node.is_error() {
                found.push(Capture { node, role: Role::Unparsed, name: String::new(), heading: 0 });
            }
            node.has_error()
        });
        found
            .sort_by_key(|it| (it.node.start_byte(), Reverse(it.node.end_byte()), it.role != Role::Unparsed));
        found.dedup_by_key(|it| it.node.id());

        let mut definitions: Vec<Definition> = Vec::new();
        let mut owners: Vec<&Capture<'_>> = Vec::new();
        let (mut unsound_until, mut sound_until) = (0, 0);
        let mut previous_row = None;
        for it in &found {
            let start = it.node.start_byte();
            owners.retain(|owner| start < owner.node.end_byte());
            let end = it.node.end_byte();
            let is_unindented = self.indent_of(it.node) == 0;
            // Recovery from an error loses owners, but what is not indented had none.
            let is_lost = start < unsound_until && end > sound_until && !is_unindented;
            if is_lost || owners.len() >= MAX_OWNERS {
                continue;
            }
            if it.role == Role::Unparsed || !self.has_reliable_end(it.node) {
                (unsound_until, sound_until) = (unsound_until.max(end), 0);
                continue;
            }
            if start < unsound_until {
                sound_until = sound_until.max(end);
            }
            // In `typedef struct Point {…} Point;` the two are one definition.
            if owners.last().is_some_and(|owner| is_typedef_of(owner.node, it.node)) {
                continue;
            }
            if let Role::Defines(kind) = it.role {
                let row = it.node.start_position().row;
                let is_first_on_line = previous_row.replace(row) != Some(row);
                let first_row = if is_first_on_line { self.first_row(it.node, &annotations) } else { row };
                let is_method = kind == ItemKind::Function && is_member(&owners, it);
                let kind = if is_method { ItemKind::Method } else { kind };
                definitions.push(Definition {
                    name: self.qualified_name(&owners, it),
                    kind,
                    lines: LineRange { start: first_row as u32 + 1, end: last_row(it.node) as u32 + 1 },
                    heading: it.heading,
                    is_top_level: kind != ItemKind::Method
                        && owners.iter().all(|it| it.role == Role::Namespace),
                });
            }
            owners.push(it);
        }
        Outline { definitions, is_partial: self.tree.root_node().has_error() }
    }

    /// A name that is too long loses its outermost owners, so that it still ends in its own name.
    fn qualified_name(&self, owners: &[&Capture<'_>], found: &Capture<'_>) -> String {
        let mut name = found.name.clone();
        for owner in owners.iter().rev() {
            if name.len() + owner.name.len() > MAX_NAME_BYTES {
                break;
            }
            name = format!("{}{}{name}", owner.name, self.language.separator());
        }
        name
    }

    /// Error recovery can end a definition too early or too late. The end is still trusted if it is the first closing
    /// line with the same indentation as the start, so that code with unusual macros keeps its definitions.
    fn has_reliable_end(&self, node: Node<'_>) -> bool {
        if !node.has_error() {
            return true;
        }
        let indent = self.indent_of(node);
        let closes = |line: &&str| {
            let rest = line.trim_start();
            line.len() - rest.len() == indent && (rest.starts_with('}') || rest.trim_end() == "end")
        };
        // A line such as `}) {` ends the parameters and not the body.
        let mut lines =
            self.text_of(node).trim_end().lines().skip(1).filter(|line| !line.trim_end().ends_with('{'));
        lines.find(closes).is_some() && lines.next().is_none()
    }

    /// Of the line on which the node starts.
    fn indent_of(&self, node: Node<'_>) -> usize {
        let line = self.text.get(line_start(node)..).unwrap_or_default();
        line.len() - line.trim_start_matches([' ', '\t']).len()
    }

    /// Includes the attributes above a definition, and comments that no blank line separates from it.
    fn first_row(&self, node: Node<'_>, annotations: &Annotations<'_>) -> usize {
        let mut row = node.start_position().row;
        let mut offset = line_start(node);
        loop {
            let end = self.text.get(..offset).unwrap_or_default().trim_end().len();
            let Some(annotation) = annotations.get(&end).filter(|it| it.node.start_byte() < offset) else {
                return row;
            };
            let is_adjacent = last_row(annotation.node) + 1 >= row;
            if !is_adjacent && !annotation.is_attribute {
                return row;
            }
            offset = annotation.node.start_byte();
            match self.indent_before(offset) {
                // A comment that is indented further is the last line of the body above.
                Some(indent) if indent.len() > node.start_position().column => return row,
                Some(_) => row = annotation.node.start_position().row,
                None => {}
            }
        }
    }
}

fn is_member(owners: &[&Capture<'_>], found: &Capture<'_>) -> bool {
    let in_owner = owners.last().is_some_and(|owner| {
        matches!(owner.role, Role::Members | Role::Defines(ItemKind::Class | ItemKind::Type))
    });
    in_owner || found.name.contains("::") || found.name.contains(".prototype.")
}

fn is_typedef_of(outer: Node<'_>, inner: Node<'_>) -> bool {
    outer.kind() == "type_definition" && outer.child_by_field_name("type") == Some(inner)
}

fn line_start(node: Node<'_>) -> usize {
    node.start_byte().saturating_sub(node.start_position().column)
}

/// Some nodes include the newline that ends them.
fn last_row(node: Node<'_>) -> usize {
    let (start, end) = (node.start_position(), node.end_position());
    if end.column == 0 && end.row > start.row { end.row - 1 } else { end.row }
}
