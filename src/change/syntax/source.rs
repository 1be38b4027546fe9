//! Parses a text, counts its syntax errors, and walks its tree.

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::budget::Budget;
use super::hazards;
use super::language::Language;
use crate::domain::RepoPath;

/// A syntax tree takes some fifty times the memory of its text.
pub const MAX_BYTES: usize = 2 << 20;

/// The lexer is fed in pieces of this size, so that reading the same text over and over counts as work.
const PIECE_BYTES: usize = 1024;

pub struct Source<'a> {
    pub(super) language: Language,
    pub(super) text: &'a str,
    pub(super) tree: Tree,
    /// Some of the text was hidden from the parser.
    pub(super) is_masked: bool,
}

impl<'a> Source<'a> {
    /// `None` for another language, and for text that is too long or too tangled to parse.
    pub fn parse(path: &RepoPath, text: &'a str) -> Option<Self> {
        if text.len() > MAX_BYTES {
            return None;
        }
        let language = Language::of(path, text)?;
        let input = hazards::safe_input(language, text)?;
        let mut parser = Parser::new();
        parser.set_language(&language.grammar()).ok()?;

        let budget = Budget::for_text(text);
        let mut read = |offset: usize, _| {
            let rest = match input.get(offset..) {
                Some(rest) if budget.spend().is_continue() => rest,
                _ => &[],
            };
            rest.get(..PIECE_BYTES).unwrap_or(rest)
        };
        let mut progress = |_: &ParseState| budget.spend();
        let options = ParseOptions::new().progress_callback(&mut progress);
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;
        (!budget.is_spent()).then_some(Self { language, text, tree, is_masked: *input != *text.as_bytes() })
    }

    /// The number of places where the text breaks its language's rules.
    pub fn errors(&self) -> usize {
        let is_python = self.language == Language::Python;
        let mut errors = 0;
        self.walk(|node| {
            let is_faulty = node.is_error() || node.is_missing() || is_python && self.is_misindented(node);
            // A missing token that the grammar hides shows only as an error in the node above it.
            let hides_fault =
                node.has_error() && !node.children(&mut node.walk()).any(|child| child.has_error());
            errors += usize::from(is_faulty || hides_fault);
            is_python || node.has_error()
        });
        errors
    }

    /// Python's grammar takes an empty block and statements out of line, though Python does not.
    fn is_misindented(&self, node: Node<'_>) -> bool {
        let is_module = node.kind() == "module";
        if !is_module && node.kind() != "block" {
            return false;
        }
        let statements: Vec<_> = node.named_children(&mut node.walk()).filter(|it| !it.is_extra()).collect();
        let Some(first) = statements.first() else { return !is_module };
        let expected = if is_module { Some("") } else { self.indent_before(first.start_byte()) };
        statements.iter().filter_map(|it| self.indent_before(it.start_byte())).any(|it| Some(it) != expected)
    }

    /// The whitespace between the start of its line and `offset`, if nothing else is there.
    pub(super) fn indent_before(&self, offset: usize) -> Option<&'a str> {
        let before = self.text.get(..offset)?;
        let rest = before.trim_end_matches([' ', '\t']);
        if matches!(rest, "" | "\u{feff}") || rest.ends_with('\n') { before.get(rest.len()..) } else { None }
    }

    /// Visits nodes in document order, and the children of those for which `visit` returns true. It does
    /// not recurse, since the depth of a tree is up to the author of the text.
    pub(super) fn walk<'tree>(&'tree self, mut visit: impl FnMut(Node<'tree>) -> bool) {
        let mut cursor = self.tree.walk();
        loop {
            if visit(cursor.node()) && cursor.goto_first_child() {
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
            }
        }
    }

    pub(super) fn text_of(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}
