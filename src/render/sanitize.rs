//! Makes untrusted Markdown safe to post: no images, raw HTML, mentions, foreign links, commands or markers.
//!
//! The text is parsed and written out again in a small subset of Markdown, so whatever is not known to be
//! harmless ends up as plain text.

use std::collections::BTreeSet;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::domain::document::Document;
use crate::domain::links::link_in;

/// Invisible to a reader, but it stops GitHub and other bots from seeing a mention, a command or a marker.
const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// Where links may lead.
#[derive(Clone, Debug)]
pub struct Links {
    /// The repository's web address, with no slash at the end.
    repository: String,
    /// What people typed in their own edits.
    typed: BTreeSet<String>,
}

impl Links {
    pub fn to(repository: String) -> Self {
        Self { repository, typed: BTreeSet::new() }
    }

    pub fn with_typed(self, document: &Document) -> Self {
        Self { typed: document.edits().links, ..self }
    }

    /// The link in this word, if a person typed it.
    pub fn typed_in<'a>(&self, word: &'a str) -> Option<&'a str> {
        link_in(word).filter(|link| self.typed.contains(*link))
    }

    pub fn has_typed_in(&self, text: &str) -> bool {
        self.typed.iter().any(|link| text.contains(link))
    }

    pub fn allow(&self, url: &str) -> bool {
        if self.typed.contains(url) {
            return true;
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || "/-_.#".contains(c);
        let rest = url.strip_prefix(&self.repository).filter(|rest| rest.starts_with('/'));
        rest.is_some_and(|rest| rest.chars().all(plain) && !rest.contains(".."))
    }
}

pub fn sanitize(markdown: &str, links: Option<&Links>) -> String {
    let mut writer = Writer { links, ..Writer::default() };
    Parser::new(markdown).for_each(|event| writer.write_event(event));
    writer.flush();
    writer.out.trim().to_owned()
}

/// Sanitizes text for use within a line, such as a title. Only code spans keep their formatting.
pub fn line(text: &str) -> String {
    let mut writer = Writer::default();
    let parts: Vec<_> = text.split('`').collect();
    for (index, part) in parts.iter().enumerate() {
        match index % 2 {
            1 if index + 1 < parts.len() => writer.code(part),
            1 => writer.prose.extend(["`", part]),
            _ => writer.prose.push_str(part),
        }
    }
    writer.flush();
    writer.out.trim().to_owned()
}

pub fn code_span(code: &str) -> String {
    let code = escape_code(&code.replace(['\n', '\r'], " "));
    let ticks = "`".repeat(longest_run_of_backticks(&code) + 1);
    let pad = if code.is_empty() || code.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{code}{pad}{ticks}")
}

pub fn code_block(language: &str, code: &str) -> String {
    let lines = code.lines().flat_map(|line| line.split('\r')).map(|line| {
        let command =
            line.trim_start().strip_prefix('/').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        if command {
            escape_code(&line.replacen('/', &format!("{ZERO_WIDTH_SPACE}/"), 1))
        } else {
            escape_code(line)
        }
    });
    // These languages make GitHub offer a commit or draw a picture.
    let active = ["suggestion", "mermaid", "math", "geojson", "topojson", "stl"];
    let plain =
        language.len() <= 20 && language.chars().all(|c| c.is_ascii_alphanumeric() || "+#".contains(c));
    let language =
        if plain && !active.iter().any(|it| it.eq_ignore_ascii_case(language)) { language } else { "" };
    fenced(language, &lines.collect::<Vec<_>>().join("\n"))
}

/// `code` exactly as it is, in a fence that nothing in it can close.
pub fn fenced(language: &str, code: &str) -> String {
    let fence = "`".repeat((longest_run_of_backticks(code) + 1).max(3));
    let end = if code.is_empty() { "" } else { "\n" };
    format!("{fence}{language}\n{code}{end}{fence}")
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// Breaks up HTML comments even in code, since our hidden markers are searched for in the raw text.
fn escape_code(code: &str) -> String {
    code.replace(is_hidden, "\u{fffd}").replace("<!--", &format!("<{ZERO_WIDTH_SPACE}!--"))
}

/// Control characters, and those that reorder the text around them.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[derive(Default)]
struct Writer<'a> {
    links: Option<&'a Links>,
    out: String,
    /// Text is buffered and checked word by word, since dropping an image can join two halves of a URL.
    prose: String,
    /// The language and text of the code block being read.
    block: Option<(String, String)>,
    /// For each open list, its next number if it is numbered.
    lists: Vec<Option<u64>>,
    /// The address of the open link, if it is one to keep.
    link: Option<String>,
    at_item_start: bool,
}

impl Writer<'_> {
    fn write_event(&mut self, event: Event<'_>) {
        let at_item_start = std::mem::take(&mut self.at_item_start);
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.block {
                Some((_, code)) => code.push_str(&text),
                None => self.prose.push_str(&text),
            },
            Event::Code(code) => self.code(&code),
            Event::SoftBreak | Event::HardBreak => self.prose.push(' '),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.mark("*"),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.mark("**"),
            Event::Start(Tag::Link { dest_url, .. })
                if self.links.is_some_and(|links| links.allow(&dest_url)) =>
            {
                self.mark("[");
                self.link = Some(dest_url.into_string());
            }
            Event::End(TagEnd::Link) => {
                if self.link.is_some() {
                    self.flush();
                }
                if let Some(url) = self.link.take() {
                    self.mark(&format!("]({})", url.replace('(', "%28").replace(')', "%29")));
                }
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let language = if let CodeBlockKind::Fenced(language) = kind { language } else { "".into() };
                self.block = Some((language.into_string(), String::new()));
            }
            Event::End(TagEnd::CodeBlock) => {
                let (language, code) = self.block.take().unwrap_or_default();
                self.new_line("\n\n");
                self.mark(&code_block(&language, &code));
                self.new_line("\n\n");
            }
            Event::Start(Tag::List(first)) => self.lists.push(first),
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
                self.new_line("\n\n");
            }
            Event::Start(Tag::Item) => self.start_item(),
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock) if !at_item_start => {
                self.new_line("\n\n");
            }
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock) => self.new_line("\n\n"),
            _ => {}
        }
    }

    /// Lists are flattened, so that every code fence starts in the first column and closes where it should.
    fn start_item(&mut self) {
        self.new_line("\n");
        let number =
            self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
        self.mark(&number.map_or_else(|| "- ".to_owned(), |number| format!("{number}. ")));
        self.at_item_start = true;
    }

    fn new_line(&mut self, gap: &str) {
        self.flush();
        if !self.out.ends_with(gap) {
            self.out.truncate(self.out.trim_end().len());
            self.out.push_str(gap);
        }
    }

    fn mark(&mut self, markup: &str) {
        self.flush();
        self.out.push_str(markup);
    }

    fn code(&mut self, code: &str) {
        self.flush();
        // Two spans that touch would read as one with a longer delimiter.
        if self.out.ends_with('`') {
            self.out.push(' ');
        }
        self.out.push_str(&code_span(code));
    }

    fn flush(&mut self) {
        let prose = std::mem::take(&mut self.prose);
        for piece in prose.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            let typed = self.links.and_then(|links| links.typed_in(word));
            if let Some((link, (before, after))) = typed.and_then(|link| Some((link, word.split_once(link)?)))
            {
                self.escape(before);
                // Inside a link, an address is only that link's text.
                let is_bare_address = self.link.is_none() && !link.starts_with('#');
                self.out.push_str(&if is_bare_address { format!("<{link}>") } else { link.to_owned() });
                self.escape(after);
            } else if is_link_or_command(word) {
                let core = word.trim_end_matches(['.', ',', ';', ':', ')']);
                self.code(core);
                self.escape(word.strip_prefix(core).unwrap_or_default());
            } else {
                self.escape(word);
            }
            if word.len() < piece.len() && !self.out.ends_with([' ', '\n']) {
                self.out.push(' ');
            }
        }
    }

    fn escape(&mut self, word: &str) {
        for c in word.chars() {
            let in_word = self.out.ends_with(char::is_alphanumeric);
            match c {
                '<' => self.out.push_str("&lt;"),
                '>' => self.out.push_str("&gt;"),
                '&' => self.out.push_str("&amp;"),
                '@' => self.out.extend(['@', ZERO_WIDTH_SPACE]),
                // An underscore that follows a letter cannot open emphasis.
                '_' if in_word => self.out.push(c),
                '\\' | '`' | '*' | '_' | '[' | ']' | '#' | '|' | '~' | '$' | '!' => {
                    self.out.extend(['\\', c])
                }
                _ if is_hidden(c) => self.out.push('\u{fffd}'),
                _ => self.out.push(c),
            }
        }
    }
}

/// A word that GitHub would turn into a link, or that a bot could take for a command.
fn is_link_or_command(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let before_digit =
        |mark: &str| word.split(mark).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    word.contains("://")
        || word.contains("www.")
        || before_digit("#")
        || before_digit("gh-")
        || word.strip_prefix('/').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}
