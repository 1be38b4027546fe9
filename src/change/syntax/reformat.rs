//! Proves that two versions of a file differ only in whitespace that their language ignores.
//!
//! The grammars accept more than the compilers do, so equal syntax trees are not enough: each language's own rules for
//! line breaks are applied too. C, C++ and C# are left out for their preprocessors, PHP for its inline HTML, and Ruby
//! because a space can decide how it is parsed.

use tree_sitter::Node;

use super::{Language, Source};
use crate::domain::RepoPath;

/// Parts of the names of nodes inside which all whitespace counts. A Rust macro can read the spaces in its input.
const VERBATIM: [&str; 8] =
    ["string", "char", "regex", "template", "jsx", "token_tree", "macro_definition", "comment"];
/// Compilers disagree about whether these end a line.
const ODD_LINE_BREAKS: [char; 5] = ['\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];

#[derive(Debug, PartialEq, Eq)]
enum Part<'a> {
    Node {
        kind: u16,
        children: usize,
    },
    Token(&'a str),
    /// Between two tokens that might be read as one without it.
    Space,
    LineBreak,
    BlankLine,
    /// Go reads a directive only there.
    FirstColumn,
    /// How many blocks deep a line of Python is.
    Level(usize),
}

pub fn is_reformatting(path: &RepoPath, old: &str, new: &str) -> bool {
    let is_visible = |byte: &u8| !byte.is_ascii_whitespace();
    if !old.bytes().filter(is_visible).eq(new.bytes().filter(is_visible))
        || old.contains('\r') != new.contains('\r')
        || interpreter_line(old) != interpreter_line(new)
    {
        return false;
    }
    parts(path, old).is_some_and(|old| Some(old) == parts(path, new))
}

fn interpreter_line(text: &str) -> Option<&str> {
    text.strip_prefix("#!")?.split('\n').next()
}

fn parts<'a>(path: &RepoPath, text: &'a str) -> Option<Vec<Part<'a>>> {
    let language = Language::of(path, text)?;
    if !is_safe(language, text) {
        return None;
    }
    let source = Source::parse(path, text)?;
    if source.errors() > 0 {
        return None;
    }
    let is_layout = |node: Node<'_>| !node.is_named() && source.text_of(node).trim_ascii().is_empty();
    let mut reader =
        Reader { language, text, parts: Vec::new(), previous: None, brackets: 0, indents: vec![""] };
    let mut is_sound = true;
    source.walk(|node| {
        if is_layout(node) {
            return false;
        }
        if node.child_count() == 0 || VERBATIM.iter().any(|part| node.kind().contains(part)) {
            is_sound &= reader.read_token(node).is_some();
            return false;
        }
        let children = node.children(&mut node.walk()).filter(|it| !it.is_extra() && !is_layout(*it)).count();
        reader.parts.push(Part::Node { kind: node.kind_id(), children });
        true
    });
    let rest = text.get(reader.previous.map_or(0, |token| token.end)..)?;
    (is_sound && rest.trim_ascii().is_empty()).then_some(reader.parts)
}

/// Whether the parser is sure to see the same comments, strings and lines as the compiler.
fn is_safe(language: Language, text: &str) -> bool {
    if text.contains(ODD_LINE_BREAKS) || text.matches('\r').count() != text.matches("\r\n").count() {
        return false;
    }
    match language {
        Language::Rust | Language::Go => true,
        // An escape can close a comment or open a string.
        Language::Java => !text.contains("\\u"),
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            // A directive about the next line reaches further, or less far, once that line is wrapped anew.
            !["<!--", "-->", "@ts-", "next-line"].iter().any(|mark| text.contains(mark))
        }
        Language::Python => {
            let mut encodings = text.lines().take(2).flat_map(|line| line.split("coding").skip(1));
            encodings.all(|name| name.trim_start_matches([':', '=', ' ']).starts_with("utf-8"))
        }
        Language::C | Language::Cpp | Language::CSharp | Language::Ruby | Language::Php => false,
    }
}

#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    end: usize,
    is_comment: bool,
}

struct Reader<'a> {
    language: Language,
    text: &'a str,
    parts: Vec<Part<'a>>,
    previous: Option<Token<'a>>,
    /// How many are open.
    brackets: usize,
    /// The indentation of each open block of Python.
    indents: Vec<&'a str>,
}

impl<'a> Reader<'a> {
    /// `None` where the text holds something that these rules do not cover.
    fn read_token(&mut self, node: Node<'_>) -> Option<()> {
        let text = self.text.get(node.byte_range())?.trim_end_matches(['\r', '\n']);
        let is_comment = node.kind().contains("comment");
        let token = Token { text, end: node.start_byte() + text.len(), is_comment };
        let gap = self.text.get(self.previous.map_or(0, |it| it.end)..node.start_byte())?;
        if !gap.trim_ascii().is_empty() || node.kind() == "line_continuation" {
            return None;
        }

        if let Some(previous) = self.previous {
            self.read_gap(previous, gap, token);
        }
        let starts_line = self.previous.is_none() || gap.contains('\n');
        let indent = gap.rsplit('\n').next()?;
        if self.language == Language::Go && is_comment && starts_line && indent.is_empty() {
            self.parts.push(Part::FirstColumn);
        }
        if self.language == Language::Python && !is_comment && starts_line && self.brackets == 0 {
            let level = self.level(indent)?;
            self.parts.push(Part::Level(level));
        }
        match text {
            "(" | "[" | "{" => self.brackets += 1,
            ")" | "]" | "}" => self.brackets = self.brackets.checked_sub(1)?,
            _ => {}
        }
        self.parts.extend([Part::Node { kind: node.kind_id(), children: 0 }, Part::Token(text)]);
        self.previous = Some(token);
        Some(())
    }

    fn read_gap(&mut self, before: Token<'_>, gap: &str, after: Token<'_>) {
        let breaks = gap.matches('\n').count();
        // A comment may be a directive about its own line, the next one, or the declaration that it touches.
        let is_at_comment = before.is_comment || after.is_comment;
        if breaks > 0 && (is_at_comment || may_end_statement(self.language, before.text, after.text)) {
            self.parts.push(Part::LineBreak);
        } else if !gap.is_empty() && !is_at_comment && may_join(before.text, after.text) {
            self.parts.push(Part::Space);
        }
        if breaks > 1 && before.is_comment {
            self.parts.push(Part::BlankLine);
        }
    }

    /// `None` for indentation that matches no open block.
    fn level(&mut self, indent: &'a str) -> Option<usize> {
        match self.indents.iter().position(|open| *open == indent) {
            Some(level) => self.indents.truncate(level + 1),
            None if indent.starts_with(*self.indents.last()?) => self.indents.push(indent),
            None => return None,
        }
        Some(self.indents.len())
    }
}

/// Whether a line break between two tokens can stand for a semicolon. Python's show in [`Part::Level`].
fn may_end_statement(language: Language, before: &str, after: &str) -> bool {
    match language {
        Language::Go => {
            matches!(before, "++" | "--")
                || before.starts_with(is_in_word)
                || before.ends_with(|c| is_in_word(c) || matches!(c, ')' | ']' | '}'))
        }
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            !matches!(before, "{" | "(" | "[" | "," | ";" | ":" | "=" | "=>" | "&&" | "||")
                && !matches!(after, ")" | "]" | "}" | "," | ";" | ".")
        }
        _ => false,
    }
}

fn may_join(before: &str, after: &str) -> bool {
    let is_operator = |c: char| c.is_ascii_punctuation() && !is_in_word(c) && !"()[]{},;".contains(c);
    let is_number = |token: &str| token.starts_with(|c: char| c.is_ascii_digit());
    let starts_operand = before.ends_with('=') && matches!(after, "-" | "+" | "!" | "&" | "*");
    before.ends_with(is_in_word) && after.starts_with(is_in_word)
        || before.ends_with(is_operator) && after.starts_with(is_operator) && !starts_operand
        || is_number(before) && (after.starts_with('.') || after.starts_with(is_in_word))
        || before.ends_with('.') && is_number(after)
}

/// Quotes count, since a letter before one changes what the string means.
fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || !c.is_ascii() || "_$#\"'`".contains(c)
}
