//! The forms in which a model can answer. The comments on their fields are part of the prompt.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::agent::{Answer, AnswerTool};
use crate::domain::{Category, Severity};

/// Every role is offered all of them, so that all requests start with the same bytes.
pub fn tools() -> Vec<AnswerTool> {
    vec![AnswerTool::of::<ReviewAnswer>(), AnswerTool::of::<VerdictAnswer>(), AnswerTool::of::<BatchAnswer>()]
}

// `findings` and `reviewed` have no default: an empty object must not read as "nothing found".
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewAnswer {
    pub findings: Vec<RawFinding>,
    /// Manifest ids, such as "M12".
    pub reviewed: Vec<String>,
    /// Ids of suspicions, such as "S2".
    pub confirms: Option<Vec<String>>,
    pub disputes: Option<Vec<Dispute>>,
    pub notes: Option<String>,
    pub strengths: Option<Vec<String>>,
    /// Only if your assignment asks for it.
    pub summary: Option<String>,
    pub look_first: Option<Vec<RawPlace>>,
    /// Only for the consolidator.
    pub duplicates: Option<Vec<Vec<u32>>>,
}

impl Answer for ReviewAnswer {
    const TOOL: &str = "submit_review";
    const DESCRIPTION: &str = "Ends the assignment of a finder or the consolidator.";
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RawPlace {
    pub path: String,
    pub line: u32,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    pub id: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RawFinding {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    pub severity: Severity,
    #[serde(deserialize_with = "not_blank")]
    pub title: String,
    pub body: String,
    pub quote: String,
    pub fix: Option<String>,
    pub fix_quote: Option<String>,
    /// Left out for a defect.
    pub category: Option<Category>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VerdictAnswer {
    // First, so that a model gives its reasons before it commits itself.
    pub reason: String,
    pub verdict: Verdict,
    pub severity: Option<Severity>,
    pub title: Option<String>,
    pub body: Option<String>,
    pub pre_existing: Option<bool>,
    pub fix_is_wrong: Option<bool>,
    pub different_defects: Option<Vec<usize>>,
    /// Only if your assignment asks for it.
    pub evidence: Option<Evidence>,
}

impl Answer for VerdictAnswer {
    const TOOL: &str = "submit_verdict";
    const DESCRIPTION: &str = "Ends a verifier's assignment.";
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BatchAnswer {
    pub verdicts: Vec<BatchVerdict>,
}

impl Answer for BatchAnswer {
    const TOOL: &str = "submit_verdicts";
    const DESCRIPTION: &str = "Ends a batch-verifier's assignment.";
}

// Not a flattened `VerdictAnswer`: serde's errors would no longer name the field that is wrong.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BatchVerdict {
    /// Such as "F3".
    pub entry: String,
    pub reason: String,
    pub verdict: Verdict,
    pub severity: Option<Severity>,
    pub category: Option<Category>,
    pub title: Option<String>,
    pub body: Option<String>,
    pub pre_existing: Option<bool>,
    pub fix_is_wrong: Option<bool>,
}

impl From<BatchVerdict> for VerdictAnswer {
    fn from(it: BatchVerdict) -> Self {
        let BatchVerdict { reason, verdict, severity, title, body, pre_existing, fix_is_wrong, .. } = it;
        Self {
            reason,
            verdict,
            severity,
            title,
            body,
            pre_existing,
            fix_is_wrong,
            different_defects: None,
            evidence: None,
        }
    }
}

/// The last verdict on the entry with this number.
pub fn verdict_on<'a>(
    number: usize,
    answers: impl IntoIterator<Item = &'a BatchAnswer>,
) -> Option<&'a BatchVerdict> {
    let verdicts = answers.into_iter().flat_map(|answer| &answer.verdicts);
    verdicts.filter(|verdict| number_in(&verdict.entry) == Some(number)).last()
}

/// The number in an id such as `S2`, `[F3]` or `f3 and its title`.
pub fn number_in(id: &str) -> Option<usize> {
    let word = id.split_whitespace().next()?;
    word.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Confirmed,
    Rejected,
    Uncertain,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub path: String,
    pub start_line: u32,
    /// Copied exactly.
    pub quote: String,
}

fn not_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text.trim().is_empty() { Err(D::Error::custom("must not be empty")) } else { Ok(text) }
}
