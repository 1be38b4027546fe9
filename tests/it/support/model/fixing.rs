//! The model's part in a fix or a proof: the edits, and the cross-reviewer's judgements.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use super::{Answer, Model, Request, ToolCall};

impl Request {
    /// The round of the fix that the conversation is in, from 1.
    pub fn round(&self) -> usize {
        1 + self.reminders.iter().filter(|text| text.contains("Your edits so far are still in place")).count()
    }
}

impl ToolCall {
    pub fn edit_file(path: &str, old: &str, new: &str) -> Self {
        Self::new("edit_file", json!({ "path": path, "old": old, "new": new }))
    }

    pub fn write_file(path: &str, content: &str) -> Self {
        Self::new("write_file", json!({ "path": path, "content": content }))
    }

    pub fn submit_fix() -> Self {
        Self::new("submit_fix", json!({ "summary": "The name is now passed as a parameter." }))
    }

    pub fn submit_cross_review(blocking: &[Value]) -> Self {
        Self::new(
            "submit_cross_review",
            json!({ "blocking": blocking, "non_blocking": [], "suggestions": [] }),
        )
    }
}

/// An issue of a cross-review. Without a path, it quotes the contract.
pub fn issue(title: &str, path: Option<&str>, quote: &str) -> Value {
    json!({ "title": title, "body": format!("{title}, and that must change."), "path": path, "quote": quote })
}

impl Model {
    /// In each round the implementer makes that round's calls, a turn for each, and then hands its work over.
    pub fn fixes(&self, rounds: Vec<Vec<ToolCall>>) {
        self.edits("fixer", rounds, ToolCall::submit_fix());
    }

    /// The same for the prover's attempts.
    pub fn proves(&self, test_file: &str, attempts: Vec<Vec<ToolCall>>) {
        let arguments =
            json!({ "test_file": test_file, "summary": "The test sends what the finding describes." });
        self.edits("prover", attempts, ToolCall::new("submit_proof", arguments));
    }

    fn edits(&self, role: &'static str, rounds: Vec<Vec<ToolCall>>, submission: ToolCall) {
        self.script(move |request| {
            let calls = rounds.get(request.round() - 1).map_or(&[][..], Vec::as_slice);
            let call = calls.get(request.turn - request.first_turn_of_round);
            (request.role == role).then(|| call.unwrap_or(&submission).clone().into())
        });
    }

    /// The cross-reviewer raises these blocking issues, a list for each time that it is asked, and then none.
    pub fn blocks(&self, judgements: Vec<Vec<Value>>) {
        let asked = AtomicUsize::new(0);
        self.script(move |request| {
            let blocking =
                (request.role == "cross-reviewer").then(|| judgements.get(asked.fetch_add(1, SeqCst)))??;
            Some(ToolCall::submit_cross_review(blocking).into())
        });
    }
}

impl Answer {
    /// A coding CLI offers none of Tribunal's tools, and takes an answer through a tool of its own or as text.
    pub(super) fn suited_to(self, request: &Request) -> Self {
        match self.calls() {
            [call] if call.name.starts_with("submit_") && request.is_from_coding_cli() => {
                if request.tools.iter().any(|tool| tool == "StructuredOutput") {
                    let mut arguments = call.arguments.clone();
                    drop_nulls(&mut arguments);
                    ToolCall::new("StructuredOutput", arguments).into()
                } else {
                    Self::Prose(call.arguments.to_string())
                }
            }
            _ => self,
        }
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}
