//! What a commit's message says: whether it is a fix, and which earlier changes it refers to.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::text::{one_line, pattern, shorten};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?<url>https?://\S+/pull/)(?<linked>\d+)|(?<repo>[\w.-]+/[\w.-]+)?#(?<number>\d+)\b|(?:https?://\S+/commit/|\b)(?<hash>[0-9a-f]{7,40})\b",
    )
});
static PULL_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?mR)\AMerge pull request #(\d+)|\A.*\(#(\d+)\) *$|^(?:Closes:?|PR-URL:) \S+/pull/(\d+)\.?$")
});
static CLOSED_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?mR)^Closes:? #(\d+)\.?$"));
/// A pull request's template leaves these in the message, with numbers as examples.
static HTML_COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?-->\s*"));

/// The rest of these are matched against the words just before a reference, or just after it.
static REVERTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)\breverts?:? (commit |pr |pull request )?$|^revert:? ".*\($"#));
static NEGATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(\bnot|n't|\bno need to|\bnever|\b(instead of|rather than)) (\w+ ){0,2}(revert|regress|bug|broke|caus|introduc).{0,30}$",
    )
});
static BLAMES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ( \b(broken|broke|regressed|regressions?|breakage|fallout|bisected|bug) \ (in|by|from|of|since|with|to)
        | (^|\b(bug|regression|issue|problem|error|leak|crash|panic|race|mistake|fix(e[sd])?)\b.{0,60}|\b(this|it|which|that)\ was\ )
          \b(introduced|caused) \ (in|by|with) )
        \ (the\ )?(commit\ |pr\ ?|pull\ request\ )?[`(\[]?$",
    )
});
static BLAMED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[`)\],]* (\w+ ){0,2}(broke|regressed|(introduced|caused) an? (\w+ ){0,2}(bug|regression|leak|crash|panic|race))\b",
    )
});

static FIX_WORDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b((hot|bug)?fix(e[sd]|ing)?|bugs?|regress\w*|revert\w*|crash\w*|panic\w*|leaks?|segfault|broke|broken|repair)\b",
    )
});
static UNDOES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(\S+: )?(revert|undo|back ?out|roll ?back)"));
static REAPPLIES: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)^(re-?apply|re-?land|revert "revert)"#));
static NOT_ABOUT_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)^(revert:? ")?(docs?|ci|tests?|style)\b[(:/]"#));
static NOT_A_BUG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(feat|refactor|perf|chore|build)\b[(:!]|\b(typos?|spelling|lint\w*|clippy|warnings?|formatting|docs|documentation)\b",
    )
});

#[derive(Debug, PartialEq, Eq)]
pub struct Reference {
    pub target: Target,
    pub claim: Claim,
    /// The sentence that holds it.
    pub sentence: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    /// The start of its id.
    Commit(String),
    Pull(u64),
}

/// What the message says of the change, from the strongest claim to the weakest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Reverts,
    /// Such as "a regression from".
    Blames,
    /// Such as "follow-up to".
    Mentions,
}

pub fn without_html_comments(message: &str) -> String {
    HTML_COMMENT.replace_all(message, "").into_owned()
}

/// The number of the pull request that the commit merged.
pub fn pull_number(message: &str) -> Option<u64> {
    PULL_NUMBER.captures(message)?.iter().skip(1).flatten().next()?.as_str().parse().ok()
}

/// The number in a "Closes" line. Some projects mean the commit's own pull request by it, and most an issue.
pub fn closed_number(message: &str) -> Option<u64> {
    CLOSED_NUMBER.captures_iter(message).last()?.get(1)?.as_str().parse().ok()
}

/// Whether a revert brings a change back, which says nothing against the commit that took it out.
pub fn is_reapplying(revert: &str, reverted: &str) -> bool {
    REAPPLIES.is_match(revert) || UNDOES.is_match(reverted)
}

/// Whether its subject says that it changes only documentation, tests or CI.
pub fn is_not_about_code(message: &str) -> bool {
    NOT_ABOUT_CODE.is_match(message)
}

/// By its subject, or by a line such as "Fixes #12".
pub fn looks_like_a_fix(message: &str) -> bool {
    let subject = message.lines().next().unwrap_or_default();
    let has_trailer = message.lines().any(|line| line.starts_with("Fixes") || line.starts_with("Bug:"));
    (FIX_WORDS.is_match(subject) || has_trailer) && !NOT_A_BUG.is_match(subject)
}

/// The strongest claims first.
pub fn references(message: &str) -> Vec<Reference> {
    let mut references = Vec::new();
    for sentence in sentences(message) {
        for found in REFERENCE.captures_iter(&sentence) {
            let whole = found.get_match();
            let before = sentence.get(..whole.start()).unwrap_or_default();
            let after = sentence.get(whole.end()..).unwrap_or_default();
            let number =
                found.name("number").or(found.name("linked")).and_then(|it| it.as_str().parse().ok());
            let target = match (found.name("hash"), number) {
                (Some(hash), _) => Target::Commit(hash.as_str().to_owned()),
                (None, Some(number)) => Target::Pull(number),
                (None, None) => continue,
            };
            let may_be_of_another_repository = found.name("url").or(found.name("repo")).is_some();
            let is_fixes_trailer =
                before.eq_ignore_ascii_case("fixes: ") && matches!(target, Target::Commit(_));
            let claim = if NEGATED.is_match(before) {
                Claim::Mentions
            } else if REVERTS.is_match(before) && (!may_be_of_another_repository || before == "Reverts ") {
                // GitHub's revert button writes "Reverts owner/name#12".
                Claim::Reverts
            } else if !may_be_of_another_repository
                && (is_fixes_trailer || BLAMES.is_match(before) || BLAMED.is_match(after))
            {
                Claim::Blames
            } else {
                Claim::Mentions
            };
            references.push(Reference { target, claim, sentence: shorten(&sentence, 400) });
        }
    }
    references.sort_by_key(|reference| reference.claim);
    references
}

/// A line break is a space, unless the next line starts with a capital or a bullet, as trailers and lists do.
fn sentences(message: &str) -> Vec<String> {
    let mut blocks: Vec<String> = Vec::new();
    for line in message.lines().map(str::trim) {
        let starts_block =
            line.is_empty() || line.starts_with(|c: char| c.is_uppercase() || "*-".contains(c));
        match blocks.last_mut() {
            Some(block) if !starts_block => *block += &format!(" {line}"),
            _ => blocks.push(line.trim_start_matches(['*', '-']).to_owned()),
        }
    }
    blocks.iter().flat_map(|block| block.split(". ")).map(one_line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strongest(message: &str) -> Option<Claim> {
        references(message).first().map(|reference| reference.claim)
    }

    #[test]
    fn a_message_that_names_the_guilty_change_is_told_from_one_that_mentions_a_change() {
        let cases = [
            (Claim::Reverts, "Revert \"Cache it\"\n\nThis reverts commit 0123abcd."),
            (Claim::Reverts, "Revert \"Cache it (#12)\" (#15)"),
            (Claim::Reverts, "Undo the cache\n\nReverts acme/shop#12"),
            (Claim::Blames, "Count from zero\n\nFixes: 0123abcd (\"Page the list\")"),
            (Claim::Blames, "Fix a leak in loading, introduced by #12"),
            (Claim::Blames, "Count from zero\n\nThe bug was introduced in\ncommit 0123abcd."),
            (Claim::Blames, "Count from zero\r\n\r\nThis is a regression from PR #12."),
            (Claim::Blames, "Count from zero\n\nCommit 0123abcd accidentally broke the last page."),
            (Claim::Blames, "Count from zero\n\nBroken by https://example.com/acme/shop/commit/0123abcd"),
            (Claim::Mentions, "Count from zero\n\nThis is not a regression from #12."),
            (Claim::Mentions, "Count from zero\n\nNo need to revert #12 any more."),
            (Claim::Mentions, "Tidy up\n\nFollow-up to 0123abcd"),
            (Claim::Mentions, "Document the option introduced in #12"),
            (Claim::Mentions, "Speed it up\n\nThe cache was introduced in #12."),
            (Claim::Mentions, "Count from zero\n\nFixes: #12"),
            (Claim::Mentions, "Work around a regression in other/library#12"),
            (Claim::Mentions, "Work around it\n\nBroken by https://example.com/other/library/pull/12"),
        ];
        for (claim, message) in cases {
            assert_eq!(strongest(message), Some(claim), "{message}");
        }
        assert_eq!(strongest("Fix the count"), None);
    }

    #[test]
    fn a_commits_own_pull_request_is_found_however_it_was_merged() {
        let messages = [
            "Merge pull request #12 from a/b",
            "Revert \"A (#3)\" (#12)",
            "A\r\n\r\nPR-URL: https://example.com/a/b/pull/12\r\n",
        ];
        assert_eq!(messages.map(pull_number), [Some(12); 3]);
        assert_eq!(pull_number("Mention #12\n\nAs in (#12)\nCloses #12"), None);
    }
}
