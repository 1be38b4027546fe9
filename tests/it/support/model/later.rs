//! The model's part in a pull request's later rounds: rechecks, questions, replies, and what it was made to read.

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

    /// The responder takes a stance that needs no evidence.
    pub fn responds(&self, stance: &str, answer: &str) {
        self.answers(
            "responder",
            ToolCall::new("submit_reply", json!({ "answer": answer, "stance": stance })),
        );
    }

    /// The responder concedes, and quotes this code.
    pub fn concedes(&self, answer: &str, path: &str, quote: &str) {
        let evidence = json!({ "path": path, "start_line": 1, "quote": quote });
        let reply = json!({ "answer": answer, "stance": "concedes", "evidence": evidence });
        self.answers("responder", ToolCall::new("submit_reply", reply));
    }

    /// Whoever is asked for the review's opening gives these findings, this summary and these places.
    pub fn summarises(&self, findings: &[Finding], summary: &str, places: &[(&str, u32, &str)]) {
        let places: Vec<_> = places
            .iter()
            .map(|(path, line, reason)| json!({ "path": path, "line": line, "reason": reason }))
            .collect();
        let opening = json!({ "findings": findings, "summary": summary, "look_first": places });
        self.script(move |request| {
            let mut answer = opening.clone();
            answer["reviewed"] = json!(request.item_ids());
            request.assignment.contains("`summary`").then(|| ToolCall::new("submit_review", answer).into())
        });
    }

    /// The manifest items that were put before any agent after the first `calls` requests.
    pub fn items_since(&self, calls: usize) -> Vec<String> {
        let requests = self.requests().split_off(calls);
        let labels = requests.iter().flat_map(Request::items).map(|(_, label)| label);
        labels.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
