//! Finds the issues that a pull request's description refers to.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

const CLOSING_KEYWORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];

/// The numbers of the referenced issues in the repository `name`, whose page is `web_url`. Issues that the pull
/// request closes come first. Code and HTML comments, where templates have their examples, are ignored.
pub fn find(description: &str, name: &str, web_url: &str) -> Vec<i64> {
    let prefixes = ["#", "gh-", &format!("{name}#"), &format!("{web_url}/issues/")].map(str::to_lowercase);
    let prose = prose(description).to_lowercase();
    let words = prose.split(|c: char| c.is_whitespace() || "()[],;\"'".contains(c));
    let mut found = Vec::new();
    let mut closing = false;
    for word in words.filter(|word| !word.is_empty()) {
        let number = prefixes.iter().find_map(|prefix| leading_number(word.strip_prefix(prefix)?));
        found.extend(number.map(|number| (closing, number)));
        closing = CLOSING_KEYWORDS.contains(&word.trim_end_matches(':'));
    }
    found.sort_by_key(|&(closing, _)| !closing);
    let mut seen = std::collections::HashSet::new();
    found.into_iter().map(|(_, number)| number).filter(|number| seen.insert(*number)).collect()
}

/// `None` for a colour such as `12ab34`.
fn leading_number(text: &str) -> Option<i64> {
    let digits = text.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    digits.parse::<i32>().ok().filter(|number| *number > 0).map(i64::from)
}

fn prose(markdown: &str) -> String {
    let mut prose = String::new();
    let mut skip_depth = 0_usize;
    for event in Parser::new(markdown) {
        match event {
            // A link's label may be `#12` although it points to another project's issue.
            Event::Start(Tag::Link { dest_url, .. }) => {
                prose.extend([" ", &dest_url, " "]);
                skip_depth += 1;
            }
            Event::Start(Tag::CodeBlock(_)) => skip_depth += 1,
            Event::End(TagEnd::Link | TagEnd::CodeBlock) => skip_depth = skip_depth.saturating_sub(1),
            Event::Text(text) if skip_depth == 0 => prose.push_str(&text),
            _ => prose.push(' '),
        }
    }
    prose
}

#[cfg(test)]
mod tests {
    fn issues(description: &str) -> Vec<i64> {
        super::find(description, "acme/shop", "https://github.com/acme/shop")
    }

    #[test]
    fn every_spelling_counts_once_and_closed_issues_come_first() {
        let description = "See #3, (GH-4) and Acme/Shop#5.\n\n**Fixes:** #9, like #3.\n\
            Closes https://github.com/acme/shop/issues/7#issuecomment-1 and \
            [this](https://github.com/acme/shop/issues/8)";
        assert_eq!(issues(description), [9, 7, 3, 4, 5, 8]);
    }

    #[test]
    fn other_repositories_code_and_templates_do_not_count() {
        let description = "other/shop#1 https://github.com/acme/shopping/issues/2 `#3` #12ab34 #0 a#6\n\
            [#7](https://github.com/other/shop/issues/7) #99999999999999999999\n\n\
            <!-- Fixes #4 -->\n\n```\n#5\n```";
        assert_eq!(issues(description), [0; 0]);
    }
}
