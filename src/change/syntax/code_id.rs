//! Identifies code by its syntax, so that a cosmetic edit leaves it the same code and any other edit does not.
//!
//! Stored ids are digests of these tokens. If they change, remembered dismissals lapse.

use tree_sitter::Node;

use super::{Definition, Language, Source};
use crate::domain::memory::CodeId;
use crate::domain::text::digest;
use crate::domain::{LineRange, RepoPath};

/// Parts of the names of nodes that are one token, since all their whitespace counts.
const VERBATIM: [&str; 7] = ["string", "char", "heredoc", "nowdoc", "regex", "template_literal", "jsx_text"];

/// A file without its comments, formatting, trailing commas and choice of quotation marks.
pub struct CodeTokens {
    /// Each with the line on which it starts.
    tokens: Vec<(u32, String)>,
    definitions: Vec<Definition>,
}

impl CodeTokens {
    /// In a file that does not parse, each line that is not blank is a token.
    pub fn of(path: &RepoPath, text: &str) -> Self {
        match Source::parse(path, text).filter(|source| source.errors() == 0 && !source.is_masked) {
            Some(source) => Self { tokens: source.code_tokens(), definitions: source.outline().definitions },
            None => {
                let lines = (1..).zip(text.lines().map(|line| line.trim_end().to_owned()));
                Self { tokens: lines.filter(|(_, line)| !line.is_empty()).collect(), definitions: Vec::new() }
            }
        }
    }

    /// For lines outside any definition, all such lines of the file stand in for one. `None` if the lines have no code.
    pub fn id(&self, lines: LineRange) -> Option<CodeId> {
        let owner = self
            .definitions
            .iter()
            .rfind(|it| it.lines.contains(lines.start) && it.lines.contains(lines.end));
        let is_in_scope = |line: u32| match owner {
            Some(owner) => owner.lines.contains(line),
            None => lines.contains(line) || !self.definitions.iter().any(|it| it.lines.contains(line)),
        };
        let scope: Vec<_> = self.tokens.iter().filter(|(line, _)| is_in_scope(*line)).collect();
        let name = owner.map_or("", |owner| &owner.name);
        Some(CodeId {
            definition: digest([name].into_iter().chain(scope.iter().map(|(_, token)| token.as_str()))),
            first: scope.iter().position(|(line, _)| lines.contains(*line))?,
            last: scope.iter().rposition(|(line, _)| lines.contains(*line))?,
        })
    }
}

impl Source<'_> {
    /// Each token comes with its depth in the tree, which shows indentation and line breaks where they matter.
    fn code_tokens(&self) -> Vec<(u32, String)> {
        let mut tokens = Vec::new();
        let mut open_ends: Vec<usize> = Vec::new();
        let mut opened = 0;
        let mut end = 0;
        self.walk(|node| {
            let line = node.start_position().row as u32 + 1;
            while open_ends.pop_if(|open_end| *open_end <= node.start_byte()).is_some() {}
            let is_cosmetic = self.is_cosmetic(node);
            if !is_cosmetic && node.child_count() > 0 && !is_verbatim(node) {
                open_ends.push(node.end_byte());
                opened += usize::from(!matches!(node.kind(), "module" | "program" | "source_file" | "block"));
                return true;
            }
            // Text that the grammar hides has no node of its own.
            let hidden = self.text.get(end..node.start_byte()).unwrap_or_default();
            tokens.extend(hidden.split_whitespace().map(|word| (line, word.to_owned())));
            end = node.end_byte();
            let text = self.normalized(node);
            if !is_cosmetic && !text.trim().is_empty() {
                tokens.push((line, format!("{} {} {text}", open_ends.len(), std::mem::take(&mut opened))));
            }
            false
        });
        tokens
    }

    fn is_cosmetic(&self, node: Node<'_>) -> bool {
        let is_docstring = self.language == Language::Python
            && node.kind() == "expression_statement"
            && node.child_count() == 1
            && ["\"\"\"", "'''"].iter().any(|mark| self.text_of(node).starts_with(mark))
            && node.child(0).is_some_and(|child| child.kind() == "string");
        node.kind().contains("comment") || is_docstring || is_trailing_comma(node)
    }

    fn normalized(&self, node: Node<'_>) -> String {
        let text = self.text_of(node);
        let has_two_quote_styles = matches!(
            self.language,
            Language::Python | Language::JavaScript | Language::TypeScript | Language::Tsx
        );
        match text.strip_suffix('\'').and_then(|rest| rest.split_once('\'')) {
            Some((prefix, content)) if has_two_quote_styles && node.kind() == "string" => {
                format!("{prefix}\"{content}\"")
            }
            _ => text.to_owned(),
        }
    }
}

fn is_verbatim(node: Node<'_>) -> bool {
    node.is_named() && VERBATIM.iter().any(|part| node.kind().contains(part))
}

/// After the only element of a tuple or an index, a comma changes the meaning.
fn is_trailing_comma(node: Node<'_>) -> bool {
    let is_last = || node.next_sibling().is_some_and(|next| matches!(next.kind(), ")" | "]" | "}"));
    let may_matter = || {
        node.parent().is_some_and(|it| {
            it.kind() == "subscript" || it.kind().contains("tuple") && it.named_child_count() == 1
        })
    };
    node.kind() == "," && is_last() && !may_matter()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = "import db\n\ndef find(name):\n    if name:\n        check(name)\n    return db.run('SELECT', name)\n";

    /// The id of the lines from the one with `first` to the end of the statement.
    fn id(path: &str, text: &str, first: &str) -> CodeId {
        let start = text.lines().position(|line| line.contains(first)).unwrap() as u32 + 1;
        CodeTokens::of(&RepoPath::new(path), text).id(LineRange { start, end: start }).unwrap()
    }

    #[test]
    fn a_cosmetic_edit_leaves_the_same_code() {
        let edits = [
            ("name)\n    return", "name)  # Checked.\n\n    return"),
            ("def find(name):\n", "# Finds.\ndef find( name ):\n    \"\"\"Finds it.\"\"\"\n"),
            ("('SELECT', name)", "(\n        \"SELECT\",\n        name,\n    )"),
            ("import db\n", "import os\nimport db\n\ndef other():\n    pass\n"),
            ("\n", "\r\n"),
        ];
        for (old, new) in edits {
            let edited = CODE.replace(old, new);
            assert!(id("a.py", &edited, "return").overlaps(&id("a.py", CODE, "return")), "{edited}");
        }
    }

    #[test]
    fn any_other_edit_to_the_definition_makes_other_code() {
        let edits = [
            ("check(name)", "pass"),
            ("        check(name)", "        pass  # check(name)"),
            ("    return", "        return"),
            ("'SELECT'", "'SELECT '"),
            ("'SELECT'", "f'SELECT'"),
            ("def find", "@public\ndef find"),
            ("def find", "def search"),
        ];
        for (old, new) in edits {
            let edited = CODE.replace(old, new);
            assert!(!id("a.py", &edited, "return").overlaps(&id("a.py", CODE, "return")), "{edited}");
        }
        assert!(!id("a.py", CODE, "check").overlaps(&id("a.py", CODE, "return")));
    }

    #[test]
    fn without_a_parser_only_blank_lines_and_line_ends_are_cosmetic() {
        let original = id("a.yml", "a:\n  b: 1\n", "b");
        assert_eq!(id("a.yml", "\na: \r\n\n  b: 1", "b"), original);
        assert!(!id("a.yml", "a:\nb: 1\n", "b").overlaps(&original));
    }
}
