//! The cross-reviewer's answer, and the check that what it quotes is there. The comments on fields are prompt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::Answer;
use crate::change::Change;
use crate::domain::RepoPath;
use crate::domain::cross::{Issue, Place};
use crate::domain::text::{one_line, shorten};

const MAX_TITLE_BYTES: usize = 240;
const MAX_TEXT_BYTES: usize = 4000;
/// Less than this stands in any contract.
const MIN_QUOTED_CHARACTERS: usize = 8;

// The three lists have no default: an empty object must not read as a sign-off.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    /// Your reasoning, before you decide.
    assessment: Option<String>,
    blocking: Vec<Claim>,
    non_blocking: Vec<Claim>,
    suggestions: Vec<Claim>,
    /// Only if your assignment lists unmet requirements.
    meets: Option<Vec<Met>>,
}

impl Answer for Judgement {
    const TOOL: &str = "submit_cross_review";
    const DESCRIPTION: &str = "Ends the assignment with your judgement.";
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    title: String,
    body: String,
    /// The file, for a quotation from the diff.
    path: Option<String>,
    /// From the diff or the contract, copied exactly.
    quote: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Met {
    /// Its number in the assignment's list.
    pub requirement: usize,
    path: String,
    /// The lines of the diff that meet it, copied exactly.
    quote: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Suggestion,
    NonBlocking,
    Blocking,
}

impl Judgement {
    pub fn claims(&self) -> impl Iterator<Item = (Weight, &Claim)> {
        [
            (Weight::Blocking, &self.blocking),
            (Weight::NonBlocking, &self.non_blocking),
            (Weight::Suggestion, &self.suggestions),
        ]
        .into_iter()
        .flat_map(|(weight, claims)| claims.iter().map(move |claim| (weight, claim)))
    }

    pub fn meets(&self) -> &[Met] {
        self.meets.as_deref().unwrap_or_default()
    }
}

impl Claim {
    pub fn title(&self) -> String {
        shorten(&one_line(&self.title), MAX_TITLE_BYTES)
    }
}

/// The two texts that can be quoted.
pub struct Evidence<'a> {
    change: &'a Change,
    contract: String,
}

impl<'a> Evidence<'a> {
    pub fn new(change: &'a Change, contract: &str) -> Self {
        Self { change, contract: bare(contract) }
    }

    /// A finding's code stands in the contract of its fix too, so the path tells which of the two is meant.
    pub fn issue(&self, claim: &Claim) -> Option<Issue> {
        let is_in_contract = {
            let quote = bare(&claim.quote);
            quote.chars().count() >= MIN_QUOTED_CHARACTERS.min(self.contract.chars().count()).max(1)
                && self.contract.contains(&quote)
        };
        let path = claim.path.as_deref().filter(|path| !path.trim().is_empty());
        let in_diff = (path.is_some() || !is_in_contract).then(|| self.in_diff(path, &claim.quote)).flatten();
        let (place, quote) = match in_diff {
            Some((place, quote)) => (Some(place), quote),
            None if is_in_contract => (None, claim.quote.trim().to_owned()),
            None => return None,
        };
        let (body, quote) = (shorten(claim.body.trim(), MAX_TEXT_BYTES), shorten(&quote, MAX_TEXT_BYTES));
        Some(Issue { title: claim.title(), body, quote, place })
    }

    pub fn shows(&self, met: &Met) -> bool {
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

/// Without whitespace, the margin, and the Markdown that a model leaves out when it quotes prose.
fn bare(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !"|*`".contains(*c)).collect()
}
