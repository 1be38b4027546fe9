//! A claim whose quotation has been found in the code, on its way to becoming a finding.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::answers::Claim;
use super::prompts::{excerpt, fence, quote_lines};
use crate::domain::document::{MAX_TEXT_BYTES, MAX_TITLE_BYTES};
use crate::domain::text::{one_line, shorten};
use crate::domain::{Finding, ItemId, LineRange, Location, Rejected, RepoPath, Severity, Side};

/// The role whose candidates are the review's suspicions.
pub const PRE_AUDIT: &str = "pre-audit";

/// How much of a quotation or a fix a verifier is shown; it can read the rest.
const MAX_CODE_SHOWN: usize = 3000;

#[derive(Clone)]
pub struct Candidate {
    pub location: Location,
    pub severity: Severity,
    pub title: String,
    pub body: String,
    pub fix: Option<String>,
    pub role: String,
    pub origin: Origin,
}

/// The round that raised a candidate.
#[derive(Clone)]
pub struct Origin {
    pub briefing: Arc<str>,
    /// These must be reviewed again if the candidate is never verified.
    pub items: Arc<[ItemId]>,
}

impl Candidate {
    pub fn new(claim: &Claim, location: Location, role: &str, origin: Origin) -> Self {
        Self {
            location,
            severity: claim.severity,
            title: title(claim),
            body: shorten(claim.body.trim(), MAX_TEXT_BYTES),
            fix: claim.fix.clone(),
            role: role.to_owned(),
            origin,
        }
    }

    /// Whether code alone can tell that this is the defect with these words at that place.
    pub fn repeats(&self, location: &Location, title: &str, body: &str) -> bool {
        let same_body = !body.is_empty() && self.body == body;
        overlap(&self.location, location) && (same_body || alike(&self.title, title))
    }

    pub fn rejected(&self, reason: String, found_by: Vec<String>) -> Rejected {
        let Self { location, severity, title, body, .. } = self.clone();
        Rejected { path: location.path, lines: location.lines, severity, title, body, reason, found_by }
    }
}

/// The record of a claim that never became a candidate.
pub fn dropped(claim: &Claim, role: &str, reason: &str) -> Rejected {
    Rejected {
        path: RepoPath::new(shorten(&claim.path, 1000)),
        lines: LineRange { start: claim.start_line, end: claim.end_line },
        severity: claim.severity,
        title: title(claim),
        body: shorten(&claim.body, MAX_TEXT_BYTES),
        reason: reason.to_owned(),
        found_by: vec![role.to_owned()],
    }
}

fn title(claim: &Claim) -> String {
    shorten(&one_line(&claim.title), MAX_TITLE_BYTES)
}

pub fn overlap(a: &Location, b: &Location) -> bool {
    a.path == b.path && a.side == b.side && a.lines.overlaps(b.lines)
}

/// Whether two titles share two thirds of their words.
fn alike(a: &str, b: &str) -> bool {
    let words = |title: &str| -> BTreeSet<String> {
        title
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect()
    };
    let (a, b) = (words(a), words(b));
    3 * a.intersection(&b).count() >= 2 * a.union(&b).count()
}

/// What a candidate or a finding says, as other models are shown it. It never says who said it.
pub struct Statement<'a> {
    pub location: &'a Location,
    pub severity: Severity,
    pub title: &'a str,
    pub body: &'a str,
}

impl Statement<'_> {
    pub fn headline(&self) -> String {
        format!("{}:{} ({}) {}", self.location.path, self.location.lines, self.severity, self.title)
    }

    pub fn in_full(&self, fix: Option<&str>) -> String {
        let Self { location, severity, title, body } = self;
        let side = match (location.side, location.touches_change) {
            (Side::Old, _) => "numbered as before the change, which removes them",
            (Side::New, true) => "which the change adds or edits",
            (Side::New, false) => "which the change does not touch",
        };
        let code = |code: &str| quote_lines(&excerpt(code, MAX_CODE_SHOWN));
        let fix = fix.map(|fix| format!("Proposed fix:\n{}", code(fix))).unwrap_or_default();
        fence(&format!(
            "Title: {title}\nSeverity: {severity}\nWhere: {}, lines {}, {side}\nCode:\n{}Claim:\n{}{fix}",
            location.path,
            location.lines,
            code(&location.quote),
            quote_lines(body),
        ))
    }
}

impl<'a> From<&'a Candidate> for Statement<'a> {
    fn from(it: &'a Candidate) -> Self {
        Self { location: &it.location, severity: it.severity, title: &it.title, body: &it.body }
    }
}

impl<'a> From<&'a Finding> for Statement<'a> {
    fn from(it: &'a Finding) -> Self {
        Self { location: &it.location, severity: it.severity, title: &it.title, body: &it.body }
    }
}
