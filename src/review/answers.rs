//! The two forms in which a model can answer. The comments on their fields are part of the prompt.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::agent::{Answer, AnswerTool};
use crate::domain::Severity;

/// Every role is offered both, so that all requests start with the same bytes.
pub fn tools() -> Vec<AnswerTool> {
    vec![AnswerTool::of::<ReviewAnswer>(), AnswerTool::of::<VerdictAnswer>()]
}

// `findings` and `reviewed` have no default: an empty object must not read as "nothing found".
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewAnswer {
    pub findings: Vec<Claim>,
    /// The id of every manifest item that you examined, such as "M12".
    pub reviewed: Vec<String>,
    /// Only if your assignment asks for notes.
    pub notes: Option<String>,
    pub strengths: Option<Vec<String>>,
    /// Only for the consolidator: groups of entry numbers.
    pub duplicates: Option<Vec<Vec<u32>>>,
}

impl Answer for ReviewAnswer {
    const TOOL: &str = "submit_review";
    const DESCRIPTION: &str = "Ends the assignment of every role but the verifier.";
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    /// From the repository's root.
    pub path: String,
    /// The first quoted line.
    pub start_line: u32,
    pub end_line: u32,
    pub severity: Severity,
    #[serde(deserialize_with = "not_blank")]
    pub title: String,
    pub body: String,
    /// The lines at fault, copied exactly.
    pub quote: String,
    /// Code that replaces the quoted lines.
    pub fix: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct VerdictAnswer {
    // First, so that a model gives its reasons before it commits itself.
    pub reason: String,
    pub verdict: Verdict,
    pub severity: Option<Severity>,
    pub pre_existing: Option<bool>,
    pub fix_is_wrong: Option<bool>,
    /// Only if your assignment asks for it.
    pub evidence: Option<Evidence>,
}

impl Answer for VerdictAnswer {
    const TOOL: &str = "submit_verdict";
    const DESCRIPTION: &str = "Ends a verifier's assignment.";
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
