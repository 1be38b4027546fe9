//! Runs a language's query over a file.
//!
//! A query captures a definition as `@function`, `@method`, `@class` or `@type`, with its `@name` and,
//! where that is written apart, its `@owner`. `@members` and `@namespace` only lend their name to what is
//! inside them. `@attribute` and `@comment` belong to the definition below them.

use std::collections::HashMap;

use tree_sitter::{Node, QueryCursor, QueryCursorOptions, QueryCursorState, StreamingIterator};

use super::budget::Budget;
use super::{Source, names};
use crate::domain::ItemKind;

/// What lies deeper in the tree counts as part of the definition around it.
const MAX_TREE_DEPTH: u32 = 400;
/// Each step of a query compares the matches under way with each other.
const MAX_OPEN_MATCHES: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Defines(ItemKind),
    Members,
    Namespace,
    Unparsed,
}

pub struct Capture<'tree> {
    pub node: Node<'tree>,
    pub role: Role,
    pub name: String,
    pub heading: u32,
}

/// A comment or an attribute.
pub struct Annotation<'tree> {
    pub node: Node<'tree>,
    pub is_attribute: bool,
}

/// Keyed by the offset at which their text ends.
pub type Annotations<'tree> = HashMap<usize, Annotation<'tree>>;

impl Source<'_> {
    /// `None` if it takes too long.
    pub(super) fn run_query(&self) -> Option<(Vec<Capture<'_>>, Annotations<'_>)> {
        let mut found = Vec::new();
        let mut annotations = Annotations::new();
        let query = self.language.query()?;
        let mut cursor = QueryCursor::new();
        cursor.set_max_start_depth(Some(MAX_TREE_DEPTH));
        cursor.set_match_limit(MAX_OPEN_MATCHES);
        let budget = Budget::for_text(self.text);
        let mut progress = |_: &QueryCursorState| budget.spend();
        let options = QueryCursorOptions::new().progress_callback(&mut progress);
        let mut matches =
            cursor.matches_with_options(query, self.tree.root_node(), self.text.as_bytes(), options);
        while let Some(matched) = matches.next() {
            let mut subject = None;
            let mut owner = None;
            let mut name = None::<(Node<'_>, usize)>;
            for capture in matched.captures() {
                let node = capture.node;
                match query.capture_names()[capture.index as usize] {
                    "function" => subject = Some((node, Role::Defines(ItemKind::Function))),
                    "method" => subject = Some((node, Role::Defines(ItemKind::Method))),
                    "class" => subject = Some((node, Role::Defines(ItemKind::Class))),
                    "type" => subject = Some((node, Role::Defines(ItemKind::Type))),
                    "members" => subject = Some((node, Role::Members)),
                    "namespace" => subject = Some((node, Role::Namespace)),
                    "owner" => owner = Some(names::normalize(self.text_of(names::name_node(node)))),
                    // A name may take several captures, as `operator +` does.
                    "name" => {
                        let part = names::name_node(node);
                        name = Some((name.map_or(part, |(first, _)| first), part.end_byte()));
                    }
                    label @ ("attribute" | "comment") => {
                        let end = node.start_byte() + self.text_of(node).trim_end().len();
                        annotations.insert(end, Annotation { node, is_attribute: label == "attribute" });
                    }
                    _ => {}
                }
            }
            if let (Some((node, role)), Some((first, end))) = (subject, name) {
                let own = names::normalize(self.text.get(first.start_byte()..end).unwrap_or_default());
                let role = if own.is_empty() { Role::Unparsed } else { role };
                let name = owner.into_iter().chain([own]).collect::<Vec<_>>().join(self.language.separator());
                found.push(Capture { node, role, name, heading: first.start_position().row as u32 + 1 });
            }
        }
        (!budget.is_spent()).then_some((found, annotations))
    }
}
