//! Finds the links in text that a person wrote.

use std::collections::BTreeSet;

use pulldown_cmark::{Event, Parser, Tag};

const MAX_LINK_BYTES: usize = 2000;

/// Web addresses, and references such as `#12`. None has a character that could end a Markdown link or start HTML.
pub fn links_in(text: &str) -> BTreeSet<String> {
    let mut links: BTreeSet<_> = text.split(ends_link).filter_map(link_in).map(str::to_owned).collect();
    for event in Parser::new(text) {
        if let Event::Start(Tag::Link { dest_url, .. }) = event
            && start_of_address(&dest_url) == Some(0)
            && !dest_url.contains(ends_link)
        {
            links.insert(dest_url.into_string());
        }
    }
    links
}

fn ends_link(c: char) -> bool {
    c.is_whitespace() || c.is_control() || "<>\"`[]\\。、）」".contains(c)
}

fn start_of_address(word: &str) -> Option<usize> {
    ["https://", "http://"].iter().filter_map(|scheme| word.find(scheme)).min()
}

/// The link in one word, without the punctuation around it.
pub fn link_in(word: &str) -> Option<&str> {
    if word.len() > MAX_LINK_BYTES {
        return None;
    }
    let mut link = word.get(start_of_address(word).unwrap_or(0)..)?.trim_start_matches(['(', '*', '_']);
    link = link.split(ends_link).next()?;
    loop {
        let has_extra_bracket = link.ends_with(')') && link.matches(')').count() > link.matches('(').count();
        if !has_extra_bracket && !link.ends_with(['.', ',', ';', ':', '!', '?', '*']) {
            break;
        }
        let mut chars = link.chars();
        chars.next_back();
        link = chars.as_str();
    }
    let is_address = start_of_address(link).is_some();
    let is_reference = link.strip_prefix('#').is_some_and(|number| number.parse::<u32>().is_ok());
    (is_address || is_reference).then_some(link)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_found_bare_and_in_markdown_without_their_punctuation() {
        let text = "See [the guide](https://example.com/a?b=1#c), (https://example.com/x_(y)), <http://example.com> \
                    and #12. Not javascript:alert(1) or #fff.";
        assert_eq!(
            Vec::from_iter(links_in(text)),
            ["#12", "http://example.com", "https://example.com/a?b=1#c", "https://example.com/x_(y)"]
        );
        let links = links_in("[ガイド](https://example.com/a)を参照。詳細はhttps://example.com/b。");
        assert!(links.contains("https://example.com/a") && links.contains("https://example.com/b"));
    }
}
