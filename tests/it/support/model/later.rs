//! The model's part in a pull request's later rounds: rechecks, questions, and what it was made to read.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Finding, Model, Request, ToolCall};

impl Request {
    /// Whether it asks if a push has fixed an open finding.
    pub fn is_recheck(&self) -> bool {
        self.role == "verifier" && self.assignment.contains("earlier commit")
    }
}

impl Model {
    /// A recheck calls the finding fixed, and points to this code as the fix.
    pub fn sees_fix(&self, finding: &Finding, quote: &str) {
        let Finding { title, path, start_line, severity, .. } = finding.clone();
        let verdict = json!({
            "verdict": "rejected", "severity": severity, "reason": "The input that caused it is now handled.",
            "evidence": { "path": path, "start_line": start_line, "quote": quote },
        });
        self.script(move |request| {
            (request.is_recheck() && request.field("Title") == Some(&title))
                .then(|| ToolCall::new("submit_verdict", verdict.clone()).into())
        });
    }

    pub fn explains(&self, answer: &str) {
        self.answers("answerer", ToolCall::new("submit_answer", json!({ "answer": answer })));
    }

    /// The manifest items that were put before any agent after the first `calls` requests.
    pub fn items_since(&self, calls: usize) -> Vec<String> {
        let requests = self.requests().split_off(calls);
        let labels = requests.iter().flat_map(Request::items).map(|(_, label)| label);
        labels.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
