//! Finds commands in a comment. It is read as Markdown, so that quoting a command never gives one.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::{Command, MAX_QUESTION_BYTES};
use crate::domain::text::shorten;

const MAX_COMMANDS: usize = 20;

/// A command is a line that starts with `/tribunal`, `/review` or, if the App's name is known, a mention of it. A
/// question or an instruction runs on to the next command.
pub fn parse(comment: &str, app_name: Option<&str>) -> Vec<Command> {
    let comment = comment.replace("\r\n", "\n");
    let quoted = quoted(&comment);
    let (mut commands, mut offset) = (Vec::new(), 0);
    for line in comment.split_inclusive('\n') {
        let start = offset + line.len() - line.trim_start().len();
        offset += line.len();
        let command = if quoted.iter().any(|range| range.contains(&start)) {
            None
        } else {
            let mentioned = app_name.and_then(|name| strip_mention(line.trim(), name));
            mentioned.map_or_else(|| Command::from_line(line.trim()), Command::after_mention)
        };
        let is_full = commands.len() == MAX_COMMANDS;
        match (command, commands.last_mut()) {
            (Some(_), _) if is_full => break,
            (Some(command), _) => commands.push(command),
            (None, Some(Command::Ask(text) | Command::Amend { instruction: text, .. })) => {
                text.push_str(line)
            }
            (None, _) => {}
        }
    }
    for command in &mut commands {
        if let Command::Ask(text) | Command::Amend { instruction: text, .. } = command {
            *text = shorten(text.trim(), MAX_QUESTION_BYTES);
        }
    }
    commands.dedup();
    commands
}

/// What follows the mention of the App at the start of `text`, if it starts with one.
pub(super) fn strip_mention<'a>(text: &'a str, app_name: &str) -> Option<&'a str> {
    let (name, rest) = text.strip_prefix('@')?.split_at_checked(app_name.len())?;
    let is_longer_name = rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "-_/".contains(c));
    if !name.eq_ignore_ascii_case(app_name) || is_longer_name {
        return None;
    }
    Some(rest.strip_prefix("[bot]").unwrap_or(rest).trim_start_matches([',', ':']).trim())
}

/// The parts of `comment` that a reader sees as a quotation or as code, or does not see at all.
pub(super) fn quoted(comment: &str) -> Vec<Range<usize>> {
    let (mut ranges, mut open_tags) = (Vec::new(), Vec::new());
    for (event, range) in Parser::new(comment).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) | Event::Code(_) => ranges.push(range),
            Event::Html(html) | Event::InlineHtml(html) => {
                let html = html.to_ascii_lowercase();
                let count = |open: &str| {
                    ["blockquote", "code", "pre"].map(|tag| html.matches(&format!("{open}{tag}")).count())
                };
                open_tags.extend(std::iter::repeat_n(range.start, count("<").iter().sum()));
                let closed = open_tags.split_off(open_tags.len().saturating_sub(count("</").iter().sum()));
                ranges.push(closed.first().copied().unwrap_or(range.start)..range.end);
            }
            _ => {}
        }
    }
    ranges.extend(open_tags.first().map(|&start| start..comment.len()));
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Scope;

    const REVIEW: Command = Command::Review { scope: Scope::Changes, plain: false };

    fn parse(comment: &str) -> Vec<Command> {
        super::parse(comment, Some("acme-review"))
    }

    #[test]
    fn a_mention_of_the_app_gives_a_command_like_the_slash_does() {
        for comment in ["@acme-review review", "@Acme-Review[bot]: review.", "Done.\n@acme-review, review"] {
            assert_eq!(parse(comment), [REVIEW], "{comment:?}");
        }
        let others = [
            "@acme-reviewer review",
            "@acme-review/team review",
            "> @acme-review review",
            "@acme-review review this loop for me?",
            "@acme-review help me understand",
            "@acme-review é",
        ];
        for comment in others {
            assert_eq!(parse(comment), [], "{comment:?}");
        }
    }

    #[test]
    fn case_spaces_and_surrounding_text_do_not_matter() {
        for comment in
            ["/tribunal review", "  /Tribunal \t REVIEW  ", "Done.\r\n/tribunal\u{a0}review.\r\nThanks!"]
        {
            assert_eq!(parse(comment), [REVIEW], "{comment:?}");
        }
        assert_eq!(parse("/Review Full"), [Command::Review { scope: Scope::Full, plain: true }]);
        assert_eq!(parse("/Review Deep"), [Command::Review { scope: Scope::Deep, plain: true }]);
    }

    #[test]
    fn a_quoted_or_hidden_command_is_none() {
        let comments = [
            "> /tribunal review",
            "> They wrote:\n/tribunal review",
            "```\n/tribunal review\n```",
            "~~~\n/tribunal review",
            "Try this:\n\n    /tribunal review",
            "`/tribunal review`",
            "Type `this:\n/tribunal review\n` to start.",
            "<!--\n/tribunal review\n-->",
            "<blockquote>\n\n/tribunal review\n\n</blockquote>",
            "Use <code>\n/tribunal review\n</code>",
            "You can run /tribunal review later.",
            "/reviewers are away",
            "/usr/bin/env",
        ];
        for comment in comments {
            assert_eq!(parse(comment), [], "{comment:?}");
        }
        assert_eq!(parse("> /tribunal pause\n\n<code>x</code>\n\n/tribunal review"), [REVIEW]);
    }

    #[test]
    fn a_typo_is_kept_to_be_answered() {
        for line in ["/tribunal reveiw", "/tribunl review", "/tribunal review --model=other"] {
            assert_eq!(parse(line), [Command::Unknown { line: line.to_owned(), plain: false }]);
        }
    }

    #[test]
    fn a_reason_ends_with_its_line_and_a_question_at_the_next_command() {
        let comment = "/tribunal dismiss a1b2c3 It is `Checked` above\nSee you.\n/tribunal ask Why\nnot?\n/tribunal review";

        let expected = [
            Command::Dismiss("a1b2c3 It is `Checked` above".into()),
            Command::Ask("Why\nnot?".into()),
            REVIEW,
        ];
        assert_eq!(parse(comment), expected);
    }
}
