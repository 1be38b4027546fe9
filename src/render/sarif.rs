//! The review in SARIF 2.1.0, for code scanning tools.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::sanitize::{line, sanitize};
use super::summary::{SECTIONS, caveat};
use crate::domain::verdict::Outcome;
use crate::domain::{Finding, LineRange, Location, RepoPath, Report, Rule, Severity, Side};

pub fn sarif(report: &Report) -> Value {
    let review = &report.review;
    let mut rules = SECTIONS.map(|(severity, heading)| rule(severity, heading)).to_vec();
    let broken: BTreeSet<Rule> = review.findings.iter().filter_map(|finding| finding.rule).collect();
    rules.extend(broken.into_iter().map(code_rule));
    let results: Vec<_> = review.findings.iter().map(|finding| result(finding, &rules)).collect();
    let gaps =
        review.gaps.iter().map(|gap| json!({ "level": "error", "message": { "text": plain(&gap.detail) } }));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "Tribunal", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{
                "executionSuccessful": review.is_complete() || report.outcome == Outcome::Skipped,
                "toolExecutionNotifications": gaps.collect::<Vec<_>>(),
            }],
            "results": results,
            "properties": {
                "schemaVersion": report.schema_version,
                "outcome": report.outcome,
                "riskScore": report.risk_score,
            },
        }],
    })
}

/// With the fields that GitHub's code scanning requires, and those that it sorts and filters by.
fn rule(severity: Severity, heading: &str) -> Value {
    let (name, description, problem_severity) = match severity {
        Severity::Critical => {
            ("CriticalIssue", "A defect that must be fixed before the change is merged.", "error")
        }
        Severity::Important => {
            ("ImportantIssue", "A problem that should be fixed in this change.", "warning")
        }
        Severity::Suggestion => ("Suggestion", "An optional improvement.", "recommendation"),
    };
    let help = format!(
        "{description} A model raised it, and Tribunal checked that the code which it quotes is there. The alert's \
         message says what goes wrong, and whether a second agent confirmed it."
    );
    json!({
        "id": severity,
        "name": name,
        "shortDescription": { "text": heading },
        "fullDescription": { "text": description },
        "help": { "text": help, "markdown": help },
        "defaultConfiguration": { "level": level(severity) },
        "properties": { "tags": ["code-review"], "precision": "medium", "problem.severity": problem_severity },
    })
}

fn code_rule(rule: Rule) -> Value {
    let problem_severity = if rule.severity() == Severity::Critical { "error" } else { "warning" };
    json!({
        "id": rule,
        "name": format!("{rule:?}"),
        "shortDescription": { "text": rule.title() },
        "fullDescription": { "text": rule.advice() },
        "help": { "text": rule.advice(), "markdown": rule.advice() },
        "defaultConfiguration": { "level": level(rule.severity()) },
        "properties": { "tags": ["dependencies"], "precision": "high", "problem.severity": problem_severity },
    })
}

fn result(finding: &Finding, rules: &[Value]) -> Value {
    let rule_id = finding.rule.map_or_else(|| finding.severity.to_string(), |rule| rule.to_string());
    let location = &finding.location;
    let mut place = json!({ "artifactLocation": { "uri": uri(&location.path), "uriBaseId": "%SRCROOT%" } });
    // The lines of removed code do not exist in the file that a viewer opens.
    place["region"] = match location.side {
        Side::New => json!({
            "startLine": location.lines.start,
            "endLine": location.lines.end,
            "snippet": { "text": location.quote },
        }),
        Side::Old => json!({ "startLine": 1 }),
    };
    let caveat = caveat(finding).map(|caveat| format!(" ({caveat})")).unwrap_or_default();
    let markdown = format!("**{}**{caveat}\n\n{}", line(&finding.title), sanitize(&finding.body, None));
    let mut result = json!({
        "ruleId": rule_id,
        "ruleIndex": rules.iter().position(|rule| rule["id"] == rule_id),
        "level": if finding.affects_verdict() { level(finding.severity) } else { "note" },
        "message": { "text": plain(&format!("{}{caveat}\n\n{}", finding.title, finding.body)), "markdown": markdown },
        "locations": [{ "physicalLocation": place }],
        // Code scanning reads only the first. A finding's id does not change when its lines move.
        "partialFingerprints": { "primaryLocationLineHash": format!("{}:1", finding.id), "tribunalFinding/v1": finding.id },
    });
    if let Some(replacement) = &finding.fix {
        result["fixes"] = json!([fix(location, replacement)]);
    }
    result
}

fn fix(location: &Location, replacement: &str) -> Value {
    let LineRange { start, end } = location.lines;
    // A region of whole lines leaves out the last line ending, which has to go too when the lines are deleted.
    let region = if replacement.is_empty() {
        json!({ "startLine": start, "endLine": end.saturating_add(1), "endColumn": 1 })
    } else {
        json!({ "startLine": start, "endLine": end })
    };
    json!({
        "artifactChanges": [{
            "artifactLocation": { "uri": uri(&location.path), "uriBaseId": "%SRCROOT%" },
            "replacements": [{ "deletedRegion": region, "insertedContent": { "text": replacement } }],
        }],
    })
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "error",
        Severity::Important => "warning",
        Severity::Suggestion => "note",
    }
}

/// Even in plain text, SARIF reads `[text](address)` as a link.
fn plain(text: &str) -> String {
    text.replace("](", "] (")
}

fn uri(path: &RepoPath) -> String {
    let encode = |segment: &str| form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>();
    path.as_str().split('/').map(|segment| encode(segment).replace('+', "%20")).collect::<Vec<_>>().join("/")
}
