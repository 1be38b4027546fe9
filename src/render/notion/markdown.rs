//! Rewrites Markdown in Notion's own dialect, in which tags and braces have meanings that GitHub's lacks.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use crate::domain::text::{one_line, shorten};
use crate::render::sanitize::{Links, is_hidden};

/// Notion takes 2,000 UTF-16 units in one run of text. A longer block continues in the next.
const MAX_BLOCK_UNITS: usize = 1800;

/// One short paragraph in which nothing is markup.
pub fn text(words: &str) -> String {
    let mut line = String::new();
    shorten(&one_line(words), MAX_BLOCK_UNITS).chars().for_each(|c| push_escaped(&mut line, c));
    line
}

pub fn code_blocks(language: &str, code: &str) -> Vec<String> {
    let language = if language.chars().all(|c| c.is_ascii_alphanumeric()) { language } else { "" };
    let code: Vec<_> = code.trim_end().replace(is_hidden, "").replace("```", "`\u{200b}``").chars().collect();
    let fenced = |part: &[char]| format!("```{language}\n{}\n```", String::from_iter(part));
    code.chunks(MAX_BLOCK_UNITS).map(fenced).collect()
}

/// Keeps paragraphs, lists, code, emphasis and allowed links. Anything else becomes text.
pub fn blocks(markdown: &str, links: &Links) -> Vec<String> {
    let mut writer = Writer::default();
    Parser::new(markdown).for_each(|event| writer.write_event(event, links));
    writer.end_block();
    writer.blocks
}

#[derive(Default)]
struct Writer {
    blocks: Vec<String>,
    /// What the current block starts with, if it is a list's item.
    bullet: String,
    line: String,
    units: usize,
    /// For each open list, its next number if it is numbered.
    lists: Vec<Option<u64>>,
    /// The language and text of the code block being read.
    code: Option<(String, String)>,
    link: Option<String>,
}

impl Writer {
    fn write_event(&mut self, event: Event<'_>, links: &Links) {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.write_text(&text),
            },
            Event::Code(code) if code.contains('`') => self.write_text(&code),
            Event::Code(code) => self.line += &format!("`{}`", code.replace(is_hidden, "")),
            Event::SoftBreak | Event::HardBreak => self.line += "<br>",
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.line += "*",
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.line += "**",
            Event::Start(Tag::Link { dest_url, .. }) if links.allow(&dest_url) => {
                self.line += "[";
                self.link = Some(dest_url.replace('(', "%28").replace(')', "%29"));
            }
            Event::End(TagEnd::Link) => self.line.extend(self.link.take().map(|url| format!("]({url})"))),
            Event::Start(Tag::CodeBlock(kind)) => {
                self.end_block();
                let language = if let CodeBlockKind::Fenced(language) = kind { language } else { "".into() };
                self.code = Some((language.into_string(), String::new()));
            }
            Event::End(TagEnd::CodeBlock) => {
                let (language, code) = self.code.take().unwrap_or_default();
                self.blocks.extend(code_blocks(&language, &code));
            }
            Event::Start(Tag::List(first)) => {
                self.end_block();
                self.lists.push(first);
            }
            Event::End(TagEnd::List(_)) => _ = self.lists.pop(),
            Event::Start(Tag::Item) => {
                let indent = "\t".repeat(self.lists.len().saturating_sub(1).min(2));
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, *next + 1));
                self.bullet =
                    number.map_or_else(|| format!("{indent}- "), |number| format!("{indent}{number}. "));
            }
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::HtmlBlock | TagEnd::Item) => {
                self.end_block()
            }
            _ => {}
        }
    }

    fn write_text(&mut self, text: &str) {
        for c in text.chars() {
            if self.units >= MAX_BLOCK_UNITS && self.link.is_none() {
                self.end_block();
            }
            self.units += c.len_utf16();
            push_escaped(&mut self.line, if c.is_whitespace() { ' ' } else { c });
        }
    }

    fn end_block(&mut self) {
        let (bullet, line) = (std::mem::take(&mut self.bullet), std::mem::take(&mut self.line));
        self.units = 0;
        if !line.trim().is_empty() {
            self.blocks.push(bullet + line.trim());
        }
    }
}

fn push_escaped(line: &mut String, c: char) {
    if "\\*~`$[]<>{}|^".contains(c) || line.trim_start().is_empty() && "#-+!".contains(c) {
        line.push('\\');
    }
    if !is_hidden(c) {
        line.push(c);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(markdown: &str) -> Vec<String> {
        blocks(markdown, &Links::to("https://example.com/acme/shop".to_owned()))
    }

    #[test]
    fn structure_is_kept_and_tags_images_and_foreign_links_are_not() {
        let markdown = "One **two**\nthree.\n\n1. `a`\n   - b\n2. c\n\n```py\nif x:\n    y\n```\n\n\
                        A <page>{x}</page> ![i](https://example.org/i) [far](https://example.org) \
                        [near](https://example.com/acme/shop/pull/1)";
        assert_eq!(
            converted(markdown),
            [
                "One **two**<br>three.",
                "1. `a`",
                "\t- b",
                "2. c",
                "```py\nif x:\n    y\n```",
                r"A \<page\>\{x\}\</page\> i far [near](https://example.com/acme/shop/pull/1)",
            ]
        );
    }

    #[test]
    fn a_long_paragraph_is_split_and_loses_nothing() {
        let parts = converted(&"語".repeat(4000));
        assert_eq!((parts.len(), parts.concat().chars().count()), (3, 4000));
    }
}
