//! Reads a comment that has no command, to tell whether it is still meant for Tribunal.

use super::parse::{quoted, strip_mention};
use super::{Command, MAX_QUESTION_BYTES};
use crate::domain::text::shorten;

/// A comment of only these words needs no answer, and so no model.
const ACKNOWLEDGEMENTS: [&str; 27] = [
    "ack", "agreed", "catch", "cheers", "do", "done", "fix", "fixed", "good", "got", "great", "it", "lgtm",
    "many", "much", "nice", "ok", "okay", "point", "so", "thank", "thanks", "thx", "ty", "very", "will",
    "you",
];
/// Only this many places in a comment are tried as the start of a command.
const MAX_TRIED: usize = 100;

#[derive(Debug, PartialEq, Eq)]
pub enum Intent {
    /// It has a command in the middle of a line. `plain` is for `/review`.
    Misplaced { plain: bool },
    /// It mentions the App.
    Mention(String),
    /// It is a mention of the App and nothing else.
    BareMention,
    /// It names nobody, and so is for Tribunal if it is in a finding's thread.
    Unaddressed(String),
    /// Thanks, or words for another person.
    NeedsNoAnswer,
}

impl Intent {
    pub fn read(comment: &str, app_name: &str) -> Self {
        let own_words = own_words(comment);
        let mut mentions_app = false;
        for rest in candidates(&own_words) {
            let mentioned = strip_mention(rest, app_name);
            mentions_app |= mentioned.is_some();
            if let Some(plain) = misplaced_command(rest, mentioned) {
                return Self::Misplaced { plain };
            }
        }
        let words = own_words.split_whitespace().filter(|word| !word.starts_with(['@', ':']));
        let mut words = words.map(|word| word.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase());
        let is_thanks = words.all(|word| word.is_empty() || ACKNOWLEDGEMENTS.contains(&word.as_str()));
        let has_substance = !is_thanks || own_words.contains('?') || comment.contains('`');

        let text = shorten(comment.trim(), MAX_QUESTION_BYTES);
        if mentions_app && comment.split_whitespace().count() == 1 {
            Self::BareMention
        } else if has_substance && mentions_app {
            Self::Mention(text)
        } else if has_substance && !starts_with_login(&own_words) {
            Self::Unaddressed(text)
        } else {
            Self::NeedsNoAnswer
        }
    }
}

/// Whether a comment may mention the App or hold a misplaced command, whatever the App's name is.
pub fn may_concern_app(comment: &str) -> bool {
    let is_mention =
        |rest: &str| rest.strip_prefix('@').is_some_and(|name| name.starts_with(char::is_alphanumeric));
    candidates(&own_words(comment)).any(|rest| is_mention(rest) || misplaced_command(rest, None).is_some())
}

/// A word such as `@login_required` or `@app.route` is code.
fn starts_with_login(text: &str) -> bool {
    let name = text.split_whitespace().next().and_then(|word| word.strip_prefix('@'));
    name.is_some_and(|name| !name.trim_end_matches('.').contains(['_', '.', '(']))
}

/// The comment without its quotations and code.
fn own_words(comment: &str) -> String {
    let mut bytes = comment.as_bytes().to_vec();
    for range in quoted(comment) {
        bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The rest of the line, from each `@` or `/` that starts a word.
fn candidates(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.lines().flat_map(|line| {
        line.match_indices(['@', '/']).filter_map(|(at, _)| {
            let (before, rest) = line.split_at(at);
            let continues_word = before.ends_with(|c: char| c.is_ascii_alphanumeric() || "/.:-_".contains(c));
            (!continues_word).then_some(rest.trim_end())
        })
    });
    starts.take(MAX_TRIED)
}

/// If `rest` would be a command at the start of a line, whether it is `/review`.
fn misplaced_command(rest: &str, after_mention: Option<&str>) -> Option<bool> {
    if let Some(words) = after_mention {
        // Commands that take free text cannot be told from a sentence, as in "can @app dismiss findings?".
        let command = Command::after_mention(words)?;
        let is_exact = matches!(
            command,
            Command::Review { .. } | Command::Cancel | Command::Pause | Command::Resume | Command::Start(_)
        );
        return is_exact.then_some(false);
    }
    match Command::from_line(rest)? {
        Command::Review { plain, .. } => Some(plain),
        _ => rest.to_lowercase().starts_with("/tribunal ").then_some(false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(comment: &str) -> Intent {
        Intent::read(comment, "acme-review")
    }

    #[test]
    fn a_command_in_the_middle_of_a_line_is_noticed() {
        for comment in
            ["Fixed, /tribunal review please", "- /tribunal dismiss 280abe ok", "ok @acme-review review"]
        {
            assert_eq!(read(comment), Intent::Misplaced { plain: false }, "{comment:?}");
            assert!(may_concern_app(comment), "{comment:?}");
        }
        assert_eq!(read("Please /review"), Intent::Misplaced { plain: true });
    }

    #[test]
    fn code_quotations_paths_and_addresses_do_not_concern_the_app() {
        let comments = [
            "Run `/tribunal review` next time",
            "> ask @acme-review",
            "See https://example.com/tribunal review",
            "Mail bot@acme-review.example.com",
            "The /review route is slow",
        ];
        for comment in comments {
            assert!(!may_concern_app(comment), "{comment:?}");
        }
    }

    #[test]
    fn thanks_and_words_for_another_person_need_no_answer() {
        for comment in
            ["Thanks!", "Good catch, will fix 👍", ":+1:", "+1", "Thank you @acme-review", "@ann is it real?"]
        {
            assert_eq!(read(comment), Intent::NeedsNoAnswer, "{comment:?}");
        }
        for comment in [
            "Thanks, but it is escaped",
            "?",
            "```\nescape(name)\n```",
            "これは違います",
            "@login_required covers it",
        ] {
            assert_eq!(read(comment), Intent::Unaddressed(comment.to_owned()));
        }
        for comment in ["@ann @acme-review is it real?", "Can @acme-review dismiss findings?"] {
            assert_eq!(read(comment), Intent::Mention(comment.to_owned()));
        }
    }
}
