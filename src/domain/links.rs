//! Finds the links in text that a person wrote.

use std::collections::BTreeSet;

const MAX_LINK_BYTES: usize = 2000;

/// Web addresses, and references such as `#12`. None has a character that could end a Markdown link or start HTML.
pub fn links_in(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || "<>\"`[]\\".contains(c));
    words.filter_map(link_in).map(str::to_owned).collect()
}

/// The link in one word, without the punctuation around it.
pub fn link_in(word: &str) -> Option<&str> {
    if word.len() > MAX_LINK_BYTES {
        return None;
    }
    let mut link = word.trim_start_matches(['(', '*', '_']);
    loop {
        let has_extra_bracket = link.ends_with(')') && link.matches(')').count() > link.matches('(').count();
        if !has_extra_bracket && !link.ends_with(['.', ',', ';', ':', '!', '?', '*', '。', '、']) {
            break;
        }
        let mut chars = link.chars();
        chars.next_back();
        link = chars.as_str();
    }
    let is_address = link.starts_with("https://") || link.starts_with("http://");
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
    }
}
