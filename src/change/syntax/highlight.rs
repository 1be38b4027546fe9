//! Sorts a fragment of code into keywords, strings and so on, for a page to colour.

use tree_sitter::Node;

use super::Source;
use crate::domain::RepoPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Highlight {
    Text,
    Keyword,
    String,
    Constant,
    Comment,
    Function,
}

/// Pieces that together are `code`. In a language that cannot be parsed, all is one piece of text.
pub fn highlight<'a>(path: &RepoPath, code: &'a str) -> Vec<(Highlight, &'a str)> {
    let mut pieces = Vec::new();
    let mut end = 0;
    if let Some(source) = Source::parse(path, code) {
        source.walk(|node| {
            let Some(highlight) = highlight_of(node) else { return true };
            if let (Some(gap), Some(text)) = (code.get(end..node.start_byte()), code.get(node.byte_range())) {
                pieces.extend([(Highlight::Text, gap), (highlight, text)]);
                end = node.end_byte();
            }
            false
        });
    }
    pieces.push((Highlight::Text, code.get(end..).unwrap_or_default()));
    pieces.retain(|(_, text)| !text.is_empty());
    pieces
}

/// The grammars name these kinds of node alike.
fn highlight_of(node: Node<'_>) -> Option<Highlight> {
    let kind = node.kind();
    let has = |parts: &[&str]| parts.iter().any(|part| kind.contains(part));
    if !node.is_named() {
        kind.chars().all(|c| c.is_ascii_alphabetic()).then_some(Highlight::Keyword)
    } else if has(&["comment"]) {
        Some(Highlight::Comment)
    } else if has(&["string", "char_literal", "rune_literal", "heredoc_body"]) {
        Some(Highlight::String)
    } else if has(&["integer", "int_literal", "float", "number", "true", "false", "none", "null", "nil"]) {
        (node.named_child_count() == 0).then_some(Highlight::Constant)
    } else {
        let is_called = node.next_sibling().is_some_and(|next| {
            ["argument_list", "arguments", "parameters", "parameter_list", "formal_parameters"]
                .contains(&next.kind())
        });
        (is_called && has(&["identifier"]) && node.child_count() == 0).then_some(Highlight::Function)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fragment_keeps_all_its_text_and_gets_its_highlights() {
        let code = "    if size > 10:  # 大\n        return warn('big')\n  else)";
        let pieces = highlight(&RepoPath::new("a.py"), code);

        assert_eq!(pieces.iter().map(|(_, text)| *text).collect::<String>(), code);
        for piece in [
            (Highlight::Keyword, "return"),
            (Highlight::Constant, "10"),
            (Highlight::Comment, "# 大"),
            (Highlight::Function, "warn"),
            (Highlight::String, "'big'"),
        ] {
            assert!(pieces.contains(&piece), "{piece:?} is not in {pieces:?}");
        }
        assert_eq!(highlight(&RepoPath::new("a.txt"), code), [(Highlight::Text, code)]);
    }
}
