//! The form of the model's answer. The comments on its fields are part of the prompt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::agent::Answer;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Suggestions {
    pub proposals: Vec<Suggestion>,
}

impl Answer for Suggestions {
    const TOOL: &str = "submit_proposals";
    const DESCRIPTION: &str = "Ends the assignment. The list may be empty.";
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Suggestion {
    // Read as any text, so that one proposal of another kind is dropped alone.
    #[schemars(extend("enum" = [
        "add-agent", "path-guidance", "verifier-guidance", "suppress", "drop-agent", "suggest-fixes", "add-case"
    ]))]
    kind: String,
    /// One line that says what would change.
    pub title: String,
    /// What the evidence shows, and why this change answers it.
    pub reason: String,
    /// The ids of the facts that it rests on, such as "E12".
    pub evidence: Vec<String>,
    /// From 0 to 1: how likely the team is to be better off with it.
    pub confidence: f64,
    /// Whether reviews may report less with it.
    pub narrows: Option<bool>,
    /// The agent's name, for add-agent and drop-agent.
    pub name: Option<String>,
    /// The files, in .gitignore syntax, for path-guidance.
    pub pattern: Option<String>,
    /// The brief, the guidance, or the kind of finding to suppress.
    pub text: Option<String>,
}

impl Suggestion {
    pub fn kind(&self) -> String {
        self.kind.trim().to_lowercase().replace(['_', ' '], "-")
    }
}
