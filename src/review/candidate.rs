//! A raw finding whose quotation has been found in the code, on its way to being verified.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::answers::RawFinding;
use super::prompts::{excerpt, quote_lines};
use super::suggested_fix::SuggestedFix;
use crate::change::context::identifiers;
use crate::domain::document::{MAX_TEXT_BYTES, MAX_TITLE_BYTES};
use crate::domain::text::{one_line, shorten};
use crate::domain::{Category, Finding, ItemId, LineRange, Location, Rejected, RepoPath, Severity, Side};

/// The role of every sweep. Its candidates are the review's suspicions.
pub const PRE_AUDIT: &str = "pre-audit";

/// How much of a quotation or a fix a model is shown; it can read the rest.
pub const MAX_CODE_SHOWN: usize = 3000;
const MAX_BODY_COMPARED: usize = 1000;

#[derive(Clone)]
pub struct Candidate {
    pub location: Location,
    pub severity: Severity,
    pub category: Category,
    pub title: String,
    pub body: String,
    pub fix: Option<SuggestedFix>,
    pub role: String,
    pub origin: Origin,
    /// It quotes code that an earlier review covered, or that the pull request leaves alone, on a later push.
    pub is_outside_push: bool,
    /// The agents that confirmed this suspicion.
    pub confirmed_by: Vec<String>,
    /// Other agents' objections. Only the verifier can drop a candidate.
    pub disputes: Vec<String>,
    /// Findings that the consolidator merged into this one. The verifier may split them off again.
    pub merged_with: Vec<String>,
}

/// The assignment that raised a candidate.
#[derive(Clone)]
pub struct Origin {
    pub label: String,
    pub briefing: Arc<str>,
    /// A digest of the code that was shown.
    pub code_id: String,
    /// A digest of the diff alone.
    pub diff_id: String,
    /// These must be reviewed again if the candidate is never verified.
    pub items: Arc<[ItemId]>,
}

impl Candidate {
    /// Whether both are certainly the same defect: they overlap, and have the same title or body.
    pub fn duplicates(&self, other: &FindingText<'_>) -> bool {
        let same_body = !self.body.is_empty() && self.body == other.body;
        let same_title = self.title.to_lowercase() == other.title.to_lowercase();
        overlap(&self.location, other.location) && (same_body || same_title)
    }

    /// The roles that raised or confirmed it.
    pub fn roles(&self) -> impl Iterator<Item = &String> {
        [&self.role].into_iter().chain(&self.confirmed_by)
    }

    pub fn rejected(&self, reason: String, found_by: Vec<String>) -> Rejected {
        let Self { location, severity, title, body, .. } = self.clone();
        Rejected { path: location.path, lines: location.lines, severity, title, body, reason, found_by }
    }

    /// The finding's text, with its fix, disputes and merged findings.
    pub fn for_verifier(&self) -> String {
        let mut text = FindingText::from(self).in_full();
        if self.is_outside_push {
            text += "This push leaves those lines alone.\n";
        }
        if let Some(SuggestedFix { location, code }) = &self.fix {
            let code = quote_lines(&excerpt(code, MAX_CODE_SHOWN));
            text += &format!("Proposed in place of lines {}:\n{code}", location.lines);
        }
        for dispute in &self.disputes {
            text += &format!("Another reviewer objects:\n{}", quote_lines(dispute));
        }
        for (number, other) in (1..).zip(&self.merged_with) {
            text += &format!("Held to be the same defect, {number}: {other}");
        }
        text
    }
}

/// The record of a raw finding that never became a candidate.
pub fn dropped(raw: &RawFinding, role: &str, reason: &str) -> Rejected {
    Rejected {
        path: RepoPath::new(shorten(&raw.path, 1000)),
        lines: LineRange { start: raw.start_line, end: raw.end_line },
        severity: raw.severity,
        title: bounded_title(&raw.title),
        body: bounded_body(&raw.body),
        reason: reason.to_owned(),
        found_by: vec![role.to_owned()],
    }
}

pub fn bounded_title(title: &str) -> String {
    shorten(&one_line(title), MAX_TITLE_BYTES)
}

pub fn bounded_body(body: &str) -> String {
    shorten(body.trim(), MAX_TEXT_BYTES)
}

pub fn overlap(a: &Location, b: &Location) -> bool {
    a.path == b.path && a.side == b.side && a.lines.overlaps(b.lines)
}

/// The identifiers that a finding mentions: those in its quotation, and those in its text that are in backticks or look
/// like code.
pub fn code_names(finding: &Finding) -> BTreeSet<&str> {
    let mut names: BTreeSet<&str> = identifiers(&finding.location.quote).collect();
    for text in [&finding.title, &finding.body, &finding.verification] {
        names.extend(text.split('`').skip(1).step_by(2).flat_map(identifiers));
        let looks_like_code = |word: &&str| {
            let word = word.trim_matches(|c: char| c.is_ascii_punctuation() && c != '_' && c != ')');
            word.contains(['_', '.', '/', ':', '(']) || word.chars().skip(1).any(char::is_uppercase)
        };
        names.extend(text.split_whitespace().filter(looks_like_code).flat_map(identifiers));
    }
    names
}

/// Whether they share at least half of their words.
pub fn have_similar_titles(a: &str, b: &str) -> bool {
    let words = |text| identifiers(text).map(str::to_lowercase).collect::<BTreeSet<_>>();
    let (a, b) = (words(a), words(b));
    2 * a.intersection(&b).count() >= a.union(&b).count()
}

/// The text of a candidate or a finding, as other models see it. It never names the role that raised it.
#[derive(Clone, Copy)]
pub struct FindingText<'a> {
    pub location: &'a Location,
    pub severity: Severity,
    pub title: &'a str,
    pub body: &'a str,
}

impl FindingText<'_> {
    pub fn headline(&self) -> String {
        format!("{}:{} ({}) {}", self.location.path, self.location.lines, self.severity, self.title)
    }

    pub fn with_body(&self) -> String {
        format!("{}\n{}", self.headline(), quote_lines(self.body))
    }

    /// Enough to tell whether another finding is the same.
    pub fn for_comparison(&self) -> String {
        FindingText { body: &shorten(self.body, MAX_BODY_COMPARED), ..*self }.with_body()
    }

    pub fn in_full(&self) -> String {
        let Self { location, severity, title, body } = self;
        let side = match (location.side, location.touches_change) {
            (Side::Old, _) => "numbered as before the change, which removes them",
            (Side::New, true) => "which the change adds or edits",
            (Side::New, false) => "which the change does not touch",
        };
        format!(
            "Title: {title}\nSeverity: {severity}\nWhere: {}, lines {}, {side}\nCode:\n{}Claim:\n{}",
            location.path,
            location.lines,
            quote_lines(&excerpt(&location.quote, MAX_CODE_SHOWN)),
            quote_lines(body),
        )
    }
}

impl<'a> From<&'a Candidate> for FindingText<'a> {
    fn from(it: &'a Candidate) -> Self {
        Self { location: &it.location, severity: it.severity, title: &it.title, body: &it.body }
    }
}

impl<'a> From<&'a Finding> for FindingText<'a> {
    fn from(it: &'a Finding) -> Self {
        Self { location: &it.location, severity: it.severity, title: &it.title, body: &it.body }
    }
}
