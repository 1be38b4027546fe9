//! The definitions in a file, found by its language's query.
//!
//! A query captures a definition as `@function`, `@method`, `@class` or `@type`, with its `@name` and,
//! where that is written apart, its `@owner`. `@members` and `@namespace` only lend their name to what is
//! inside them. `@attribute` and `@comment` belong to the definition below them.

use std::cmp::Reverse;
use std::collections::HashMap;

use tree_sitter::{Node, QueryCursor, StreamingIterator};

use super::{Source, names};
use crate::domain::{ItemKind, LineRange};

/// What lies deeper in the tree, or inside more owners, counts as part of the definition around it.
const MAX_TREE_DEPTH: u32 = 400;
const MAX_OWNERS: usize = 16;
const MAX_NAME_BYTES: usize = 240;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// With its owners, such as `Parser.next`.
    pub name: String,
    pub kind: ItemKind,
    /// With its decorators, attributes and the comment above it.
    pub lines: LineRange,
    /// The line on which its name stands.
    pub heading: u32,
}

impl Definition {
    /// The name without its owners.
    pub fn own_name(&self) -> &str {
        self.name.rsplit(['.', ':']).next().unwrap_or(&self.name)
    }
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Defines(ItemKind),
    Members,
    Namespace,
    Unparsed,
}

struct Found<'tree> {
    node: Node<'tree>,
    role: Role,
    name: String,
    heading: u32,
}

/// A comment or an attribute.
struct Preface<'tree> {
    node: Node<'tree>,
    is_attribute: bool,
}

/// Keyed by the offset at which their text ends.
type Prefaces<'tree> = HashMap<usize, Preface<'tree>>;

impl Source<'_> {
    pub fn outline(&self) -> Outline {
        let (mut found, prefaces) = self.run_query();
        self.walk(|node| {
            if node.is_error() {
                found.push(Found { node, role: Role::Unparsed, name: String::new(), heading: 0 });
            }
            node.has_error() && !node.is_error()
        });
        found
            .sort_by_key(|it| (it.node.start_byte(), Reverse(it.node.end_byte()), it.role != Role::Unparsed));
        found.dedup_by_key(|it| it.node.id());

        let mut definitions: Vec<Definition> = Vec::new();
        let mut owners: Vec<&Found<'_>> = Vec::new();
        let mut unsound_until = 0;
        let mut previous_row = None;
        for it in &found {
            let start = it.node.start_byte();
            owners.retain(|owner| start < owner.node.end_byte());
            if start < unsound_until || owners.len() >= MAX_OWNERS {
                continue;
            }
            if it.role == Role::Unparsed || !self.has_sure_end(it.node) {
                unsound_until = it.node.end_byte();
                continue;
            }
            // In `typedef struct Point {…} Point;` the two are one definition.
            if owners.last().is_some_and(|owner| is_typedef_of(owner.node, it.node)) {
                continue;
            }
            if let Role::Defines(kind) = it.role {
                let row = it.node.start_position().row;
                let is_first_on_line = previous_row.replace(row) != Some(row);
                let first_row = if is_first_on_line { self.first_row(it.node, &prefaces) } else { row };
                definitions.push(Definition {
                    name: self.qualified_name(&owners, it),
                    kind: if kind == ItemKind::Function && is_member(&owners, it) {
                        ItemKind::Method
                    } else {
                        kind
                    },
                    lines: LineRange { start: first_row as u32 + 1, end: last_row(it.node) as u32 + 1 },
                    heading: it.heading,
                });
            }
            owners.push(it);
        }
        Outline { definitions, is_partial: self.tree.root_node().has_error() }
    }

    fn run_query(&self) -> (Vec<Found<'_>>, Prefaces<'_>) {
        let (mut found, mut prefaces) = (Vec::new(), Prefaces::new());
        let Some(query) = self.language.query() else { return (found, prefaces) };
        let mut cursor = QueryCursor::new();
        cursor.set_max_start_depth(Some(MAX_TREE_DEPTH));
        let mut matches = cursor.matches(query, self.tree.root_node(), self.text.as_bytes());
        while let Some(matched) = matches.next() {
            let (mut subject, mut owner, mut name) = (None, None, None::<(Node<'_>, usize)>);
            for capture in matched.captures() {
                let node = capture.node;
                match query.capture_names()[capture.index as usize] {
                    "function" => subject = Some((node, Role::Defines(ItemKind::Function))),
                    "method" => subject = Some((node, Role::Defines(ItemKind::Method))),
                    "class" => subject = Some((node, Role::Defines(ItemKind::Class))),
                    "type" => subject = Some((node, Role::Defines(ItemKind::Type))),
                    "members" => subject = Some((node, Role::Members)),
                    "namespace" => subject = Some((node, Role::Namespace)),
                    "owner" => owner = Some(names::tidy(self.text_of(names::core(node)))),
                    // A name may take several captures, as `operator +` does.
                    "name" => {
                        let part = names::core(node);
                        name = Some((name.map_or(part, |(first, _)| first), part.end_byte()));
                    }
                    label @ ("attribute" | "comment") => {
                        let end = node.start_byte() + self.text_of(node).trim_end().len();
                        prefaces.insert(end, Preface { node, is_attribute: label == "attribute" });
                    }
                    _ => {}
                }
            }
            if let (Some((node, role)), Some((first, end))) = (subject, name) {
                let own = names::tidy(self.text.get(first.start_byte()..end).unwrap_or_default());
                let role = if own.is_empty() { Role::Unparsed } else { role };
                let name = owner.into_iter().chain([own]).collect::<Vec<_>>().join(self.language.separator());
                found.push(Found { node, role, name, heading: first.start_position().row as u32 + 1 });
            }
        }
        (found, prefaces)
    }

    /// A name that is too long loses its outermost owners, so that it still ends in its own name.
    fn qualified_name(&self, owners: &[&Found<'_>], found: &Found<'_>) -> String {
        let mut name = found.name.clone();
        for owner in owners.iter().rev() {
            if name.len() + owner.name.len() > MAX_NAME_BYTES {
                break;
            }
            name = format!("{}{}{name}", owner.name, self.language.separator());
        }
        name
    }

    /// Recovery from a syntax error can end a definition too early or too late. Its end is still believed
    /// if it is a closing line as far indented as its first, which keeps code that only has odd macros.
    fn has_sure_end(&self, node: Node<'_>) -> bool {
        if !node.has_error() {
            return true;
        }
        let Some((_, last_line)) = self.text_of(node).trim_end().rsplit_once('\n') else { return false };
        let closer = last_line.trim_start();
        let first_line = self.text.get(line_start(node)..).unwrap_or_default();
        let indent = first_line.len() - first_line.trim_start().len();
        (closer.starts_with('}') || closer == "end") && last_line.len() - closer.len() == indent
    }

    /// Climbs over the attributes above a definition, and over comments that no blank line sets apart.
    fn first_row(&self, node: Node<'_>, prefaces: &Prefaces<'_>) -> usize {
        let (mut row, mut offset) = (node.start_position().row, line_start(node));
        loop {
            let end = self.text.get(..offset).unwrap_or_default().trim_end().len();
            let Some(preface) = prefaces.get(&end).filter(|it| it.node.start_byte() < offset) else {
                return row;
            };
            let is_adjacent = last_row(preface.node) + 1 >= row;
            if !is_adjacent && !preface.is_attribute {
                return row;
            }
            offset = preface.node.start_byte();
            match self.indent_before(offset) {
                // A comment that is indented further is the last line of the body above.
                Some(indent) if indent.len() > node.start_position().column => return row,
                Some(_) => row = preface.node.start_position().row,
                None => {}
            }
        }
    }
}

fn is_member(owners: &[&Found<'_>], found: &Found<'_>) -> bool {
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

/// Some nodes take in the newline that ends them.
fn last_row(node: Node<'_>) -> usize {
    let (start, end) = (node.start_position(), node.end_position());
    if end.column == 0 && end.row > start.row { end.row - 1 } else { end.row }
}
