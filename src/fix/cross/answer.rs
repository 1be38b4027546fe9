//! The cross-reviewer's answer, and the check of its quotations. The comments on its fields are part of the prompt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::Answer;
use crate::change::Change;
use crate::domain::RepoPath;
use crate::domain::cross::{Issue, Place};
use crate::domain::text::{one_line, shorten};

const MAX_TITLE_BYTES: usize = 240;
const MAX_TEXT_BYTES: usize = 4000;
/// A shorter quotation would match almost any contract.
const MIN_QUOTED_CHARACTERS: usize = 8;

// The three lists have no default: an empty object must not read as a sign-off.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CrossReviewAnswer {
    /// Your reasoning, before you decide.
    assessment: Option<String>,
    blocking: Vec<RawIssue>,
    non_blocking: Vec<RawIssue>,
    suggestions: Vec<RawIssue>,
    /// Only if your assignment lists unmet requirements.
    meets: Option<Vec<MetRequirement>>,
}

impl Answer for CrossReviewAnswer {
    const TOOL: &str = "submit_cross_review";
    const DESCRIPTION: &str = "Ends the assignment with your judgement.";
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RawIssue {
    title: String,
    body: String,
    /// The file, for a quotation from the diff.
    path: Option<String>,
    /// From the diff or the contract, copied exactly.
    quote: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct MetRequirement {
    /// Its number in the assignment's list.
    pub requirement: usize,
    path: String,
    /// The lines of the diff that meet it, copied exactly.
    quote: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IssueLevel {
    Suggestion,
    NonBlocking,
    Blocking,
}

impl CrossReviewAnswer {
    pub fn issues(&self) -> impl Iterator<Item = (IssueLevel, &RawIssue)> {
        let blocking = self.blocking.iter().map(|raw| (IssueLevel::Blocking, raw));
        let non_blocking = self.non_blocking.iter().map(|raw| (IssueLevel::NonBlocking, raw));
        let suggestions = self.suggestions.iter().map(|raw| (IssueLevel::Suggestion, raw));
        blocking.chain(non_blocking).chain(suggestions)
    }

    pub fn meets(&self) -> &[MetRequirement] {
        self.meets.as_deref().unwrap_or_default()
    }
}

impl RawIssue {
    pub fn title(&self) -> String {
        shorten(&one_line(&self.title), MAX_TITLE_BYTES)
    }
}

/// Looks for quotations in the diff and in the contract.
pub struct QuoteChecker<'a> {
    change: &'a Change,
    contract: String,
}

impl<'a> QuoteChecker<'a> {
    pub fn new(change: &'a Change, contract: &str) -> Self {
        Self { change, contract: normalize(contract) }
    }

    /// A finding's code also appears in the contract of its fix, so the path decides which of the two is meant.
    pub fn issue(&self, raw: &RawIssue) -> Option<Issue> {
        let quote = normalize(&raw.quote);
        let min_characters = self.contract.chars().count().clamp(1, MIN_QUOTED_CHARACTERS);
        let is_in_contract = quote.chars().count() >= min_characters && self.contract.contains(&quote);
        let path = raw.path.as_deref().filter(|path| !path.trim().is_empty());
        let in_diff = if path.is_some() || !is_in_contract { self.in_diff(path, &raw.quote) } else { None };
        let (place, quote) = match in_diff {
            Some((place, quote)) => (Some(place), quote),
            None if is_in_contract => (None, raw.quote.trim().to_owned()),
            None => return None,
        };
        Some(Issue {
            title: raw.title(),
            body: shorten(raw.body.trim(), MAX_TEXT_BYTES),
            quote: shorten(&quote, MAX_TEXT_BYTES),
            place,
        })
    }

    pub fn is_in_diff(&self, met: &MetRequirement) -> bool {
        self.in_diff(Some(&met.path), &met.quote).is_some()
    }

    fn in_diff(&self, path: Option<&str>, quote: &str) -> Option<(Place, String)> {
        let named = path.map(|path| RepoPath::new(path.trim()));
        let paths = named.iter().chain(self.change.files().iter().map(|file| &file.path));
        let mut found = paths.filter_map(|path| self.change.locate(path, quote, 0));
        let found = found.find(|location| location.anchor.is_some())?;
        Some((Place { path: found.path, side: found.side, lines: found.lines }, found.quote))
    }
}

/// Removes whitespace, the `|` that prefixes quoted lines, and the Markdown that a model omits when it quotes prose.
fn normalize(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !"|*`".contains(*c)).collect()
}
