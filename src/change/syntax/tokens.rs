//! A text with the whitespace that its language ignores taken out.

use tree_sitter::Node;

use super::{Language, Source};

/// Parts of the names of nodes inside which all whitespace counts.
const VERBATIM: [&str; 8] =
    ["string", "char", "heredoc", "nowdoc", "regex", "subshell", "template_literal", "jsx_element"];

/// A token, or the part of one that lies on one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub text: &'a str,
    /// How many nodes begin here. A line break that ends a statement shows in this, and one that merely
    /// wraps it does not. The words of a comment have 0.
    pub opens: u32,
}

impl<'a> Source<'a> {
    /// The tokens of each line. `None` if the tree leaves it in doubt where strings are.
    pub fn tokens(&self) -> Option<Vec<Vec<Token<'a>>>> {
        let root = self.tree.root_node();
        if root.has_error() || self.is_masked {
            return None;
        }
        let mut lines = vec![Vec::new(); self.text.split('\n').count()];
        let mut opens = 0;
        let mut end = 0;
        let mut end_row = 0;
        self.walk(|node| {
            let is_comment = node.kind().contains("comment");
            opens += u32::from(!is_comment && node != root);
            if !is_comment && node.child_count() > 0 && !is_verbatim(node) {
                return true;
            }
            // Text that the grammar hides has no node of its own.
            push_words(&mut lines, end_row, self.text.get(end..node.start_byte()).unwrap_or_default());
            let row = node.start_position().row;
            let text = self.text_of(node);
            if is_comment {
                push_words(&mut lines, row, text);
            } else if is_verbatim(node) || node.is_named() || !text.trim().is_empty() {
                let is_python = self.language == Language::Python;
                let indent = if is_python { self.indent_before(node.start_byte()) } else { None };
                let opens = std::mem::take(&mut opens);
                let mut indent = indent.map(|text| Token { text, opens });
                for (line, text) in lines.iter_mut().skip(row).zip(text.split_inclusive('\n')) {
                    line.extend(indent.take().into_iter().chain([Token { text, opens }]));
                }
            }
            (end, end_row) = (node.end_byte(), node.end_position().row);
            false
        });
        push_words(&mut lines, end_row, self.text.get(end..).unwrap_or_default());
        Some(lines)
    }
}

fn is_verbatim(node: Node<'_>) -> bool {
    let kind = node.kind();
    // `#define F(x)` and `#define F (x)` have the same tokens.
    node.is_named() && (VERBATIM.iter().any(|part| kind.contains(part)) || kind.ends_with("_def"))
}

fn push_words<'a>(lines: &mut [Vec<Token<'a>>], first_row: usize, text: &'a str) {
    for (line, text) in lines.iter_mut().skip(first_row).zip(text.split('\n')) {
        line.extend(text.split_ascii_whitespace().map(|text| Token { text, opens: 0 }));
    }
}
