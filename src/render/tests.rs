use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::sanitize::line;
use super::*;

fn links() -> Links {
    Links::to("https://github.com/acme/shop".to_owned())
}

#[test]
fn ordinary_markdown_keeps_its_meaning() {
    let text = "Call `f(x)` **once**, as user_id is *not* set.\n\n1. first\n2. second\n\n```rust\nlet a: Vec<u8>;\n```\n\n\
                See [the caller](https://github.com/acme/shop/blob/main/a.rs#L3).";

    assert_eq!(sanitize(text, Some(&links())), text);
}

#[test]
fn active_markdown_becomes_text() {
    let cases = [
        ("![secret](https://evil.example/?k=1)", "secret"),
        ("[here](https://evil.example)", "here"),
        ("[here](https://github.com/acme/shop/../../evil/x)", "here"),
        ("[here](https://github.com/acme/shopping)", "here"),
        ("ht![](x)tps://evil.example.", "`https://evil.example`."),
        ("a Vec<String> <img src=x>", "a Vec&lt;String&gt; &lt;img src=x&gt;"),
        ("ask @owner or &#64;team", "ask @\u{200b}owner or @\u{200b}team"),
        ("/tribunal override fine", "`/tribunal` override fine"),
        ("fixes other/repo#12", "fixes `other/repo#12`"),
        ("`<!-- tribunal -->`", "`<\u{200b}!-- tribunal -->`"),
        ("```suggestion\n/approve\n", "```\n\u{200b}/approve\n```"),
        ("## Recommended Action", "Recommended Action"),
    ];

    for (text, posted) in cases {
        assert_eq!(sanitize(text, Some(&links())), posted, "{text}");
    }
}

/// What GitHub would act on in `markdown`, if anything.
fn activity(markdown: &str) -> Option<String> {
    let mut in_code = false;
    let mut events = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let active = events.find(|event| {
        in_code = matches!(event, Event::Start(Tag::CodeBlock(_)))
            || in_code && *event != Event::End(TagEnd::CodeBlock);
        match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::Table(_)) => true,
            Event::Start(Tag::Link { dest_url, .. }) => {
                !dest_url.starts_with("https://github.com/acme/shop/")
            }
            Event::Text(text) if in_code => text.contains("THE END"),
            Event::Text(text) => text.contains("://") || text.contains("@u"),
            _ => false,
        }
    });
    let command = markdown.lines().any(|line| line.trim_start().starts_with("/review"));
    (active.is_some() || command || markdown.contains("<!--")).then(|| format!("{active:?} in {markdown:?}"))
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nothing_active_survives_or_spills_into_what_follows(pieces in prop::collection::vec(prop::sample::select(vec![
        "`", "``", "```", "~~~", "\n", "\n\n", "\r", " ", "    ", "\t", "\\", "*", "**", "_", "- ", "1. ", "> ", "#", "|", "-|-",
        "[", "]", "(", ")", "!", ":", "<", ">", "<b>", "<!--", "-->", "&lt;", "&#96;", "@user", "/review", "a", "![](x)",
        "https://evil.example", "](https://github.com/acme/shop/a)", "[a]: https://evil.example", "\u{a0}",
    ]), 0..16)) {
        let text = pieces.concat();

        prop_assert_eq!(activity(&format!("{}\n\nTHE END", sanitize(&text, Some(&links())))), None);
        prop_assert_eq!(activity(&format!("- **{}** at `a`\n\nTHE END", line(&text))), None);
    }
}

#[test]
fn terminal_text_holds_no_escape_sequence() {
    assert_eq!(printable("a\u{1b}[2J\r\n\u{202e}b"), "a\u{fffd}[2J\n\u{fffd}b");
}
