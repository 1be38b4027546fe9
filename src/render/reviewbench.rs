//! The findings file that ReviewBench asks of an agent.

use serde_json::{Value, json};

use crate::domain::{Finding, LineRange};

/// Which pull request was reviewed, and under what name.
pub struct ReviewBenchEntry {
    pub repository: Option<String>,
    pub number: Option<u64>,
    pub base: Option<String>,
    pub head: Option<String>,
    pub agent: String,
}

/// Each finding comes with its lines at the head.
pub fn reviewbench<'a>(
    entry: &ReviewBenchEntry,
    findings: impl Iterator<Item = (&'a Finding, LineRange)>,
) -> Value {
    let findings = findings.map(|(finding, lines)| {
        json!({
            "file": finding.location.path,
            "start_line": lines.start,
            "end_line": lines.end,
            "message": format!("{}\n\n{}", finding.title, finding.body).trim_end(),
            "producer": entry.agent,
        })
    });
    let repo = entry.repository.as_ref().map(|name| format!("https://github.com/{name}"));
    json!({
        "pr": { "repo": repo, "pr_number": entry.number, "base": entry.base, "head": entry.head },
        "agent": entry.agent,
        "findings": findings.collect::<Vec<_>>(),
    })
}
