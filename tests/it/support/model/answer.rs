//! What the model can be told to say, in no provider's format.

use serde::Serialize;
use serde_json::{Value, json};

use super::request::tokens;

#[derive(Clone, Debug)]
pub enum Answer {
    Calls(Vec<ToolCall>),
    /// Text and no tool call.
    Prose(String),
    /// The token limit is reached after these calls, which look whole.
    CutOff(Vec<ToolCall>),
    /// An ordinary end, with neither text nor a call.
    Empty,
    Refusal,
    /// The provider's error for this HTTP status. A 429 says to try again at once.
    Error(u16),
    /// The provider's 400 with this message.
    Invalid(&'static str),
    /// The provider's error for a prompt that is longer than the context.
    Overflow,
    /// Exactly this status, these headers and this body.
    Raw(u16, Vec<(&'static str, &'static str)>, String),
    /// The same, with headers that are computed.
    Http(u16, Vec<(String, String)>, String),
}

#[derive(Clone, Debug)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Value,
}

/// One entry of `submit_review`'s `findings`.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub path: String,
    pub start_line: u32,
    pub end_line: u32,
    pub severity: String,
    pub title: String,
    pub body: String,
    pub quote: String,
    #[serde(flatten)]
    pub extra: serde_json::Map<String, Value>,
}

impl ToolCall {
    pub fn new(name: &str, arguments: Value) -> Self {
        Self { name: name.into(), arguments }
    }

    pub fn read_file(path: &str) -> Self {
        Self::new("read_file", json!({ "path": path }))
    }

    pub fn submit_review(findings: &[Finding], reviewed: &[String]) -> Self {
        Self::new("submit_review", json!({ "findings": findings, "reviewed": reviewed }))
    }

    pub fn submit_verdict(verdict: &str, severity: &str) -> Self {
        let reason = format!("Reading the code leaves the finding {verdict}.");
        Self::new("submit_verdict", json!({ "verdict": verdict, "severity": severity, "reason": reason }))
    }
}

impl From<ToolCall> for Answer {
    fn from(call: ToolCall) -> Self {
        Self::Calls(vec![call])
    }
}

impl Answer {
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Prose(text) => Some(text),
            Self::CutOff(_) => Some("Having read the change, I"),
            _ => None,
        }
    }

    pub(super) fn calls(&self) -> &[ToolCall] {
        match self {
            Self::Calls(calls) | Self::CutOff(calls) => calls,
            _ => &[],
        }
    }

    /// None for an error, which costs nothing.
    pub(super) fn output_tokens(&self) -> Option<u64> {
        let calls: usize =
            self.calls().iter().map(|call| call.name.len() + call.arguments.to_string().len()).sum();
        let billed = !matches!(
            self,
            Self::Error(_) | Self::Invalid(_) | Self::Overflow | Self::Raw(..) | Self::Http(..)
        );
        billed.then(|| tokens(calls + self.text().map_or(0, str::len)))
    }
}

impl Finding {
    pub fn critical(title: &str) -> Self {
        Self::new("critical", title)
    }

    pub fn important(title: &str) -> Self {
        Self::new("important", title)
    }

    pub fn suggestion(title: &str) -> Self {
        Self::new("suggestion", title)
    }

    fn new(severity: &str, title: &str) -> Self {
        Self {
            path: String::new(),
            start_line: 1,
            end_line: 1,
            severity: severity.into(),
            title: title.into(),
            body: format!("{title}, whenever this code runs."),
            quote: String::new(),
            extra: serde_json::Map::new(),
        }
    }

    pub fn at(self, path: &str, line: u32) -> Self {
        Self { path: path.into(), start_line: line, end_line: line, ..self }
    }

    pub fn rated(self, severity: &str) -> Self {
        Self { severity: severity.into(), ..self }
    }

    pub fn quoting(self, code: &str) -> Self {
        Self { quote: code.into(), ..self }
    }

    pub fn because(self, body: &str) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets one of the optional fields.
    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.extra.insert(field.into(), value.into());
        self
    }
}
