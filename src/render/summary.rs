//! The sentences that sum a report up, shared by every format. They hold no model text.

use crate::domain::gate::{Mode, Outcome, Recommendation};
use crate::domain::text::count;
use crate::domain::{Cause, Finding, Report, Severity, Standing, Usage};

pub const SECTIONS: [(Severity, &str); 3] = [
    (Severity::Critical, "Critical Issues"),
    (Severity::Important, "Important Issues"),
    (Severity::Suggestion, "Suggestions"),
];

pub fn check_title(report: &Report) -> String {
    let title = match report.outcome {
        Outcome::Passed => {
            tally(report).map_or_else(|| "Passed: no findings".to_owned(), |it| format!("Passed: {it}"))
        }
        Outcome::Blocked => format!("Blocked: {}", tally(report).unwrap_or_default()),
        Outcome::Incomplete => format!("Incomplete: {}", obstacle(report)),
        Outcome::Skipped => "Skipped: nothing to review".to_owned(),
    };
    match report.gate.mode {
        Mode::Blocking => title,
        Mode::Advisory => format!("Advisory, not gating. {title}"),
    }
}

/// "1 critical issue, 2 suggestions".
fn tally(report: &Report) -> Option<String> {
    let findings = &report.review.findings;
    let of = |severity| findings.iter().filter(|it| it.counts() && it.severity == severity).count();
    let numbers = [
        (of(Severity::Critical), "critical issue"),
        (of(Severity::Important), "important issue"),
        (of(Severity::Suggestion), "suggestion"),
        (findings.iter().filter(|it| it.standing == Standing::Uncertain).count(), "question"),
        (
            findings.iter().filter(|it| it.standing == Standing::Confirmed && it.pre_existing).count(),
            "older defect",
        ),
    ];
    let parts: Vec<_> = numbers.iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(*n, noun)).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn obstacle(report: &Report) -> &'static str {
    match report.review.gaps.first().map_or(Cause::MissedItems, |gap| gap.cause) {
        Cause::ModelFailed => "the model gave no usable answer",
        Cause::ModelUnavailable => "the model is unavailable",
        Cause::Budget => "the review's budget ran out",
        Cause::DailyBudget => "today's budget ran out",
        Cause::Deadline => "the deadline passed",
        Cause::MissedItems => "part of the change was not reviewed",
        Cause::TooLarge => "the change is too large",
        Cause::Settings => "the settings are not valid",
        Cause::Service => "the review could not be run",
    }
}

/// The recommended action, and the reason for it.
pub fn action(report: &Report) -> (&'static str, String) {
    let gate = &report.gate;
    let blockers = report.review.findings.iter().filter(|finding| gate.blocks(finding)).count();
    match (report.recommendation, report.outcome) {
        (Recommendation::RequestChanges, _) if blockers > 0 => (
            "Request changes",
            format!("{} must be resolved before this is merged.", count(blockers, "finding")),
        ),
        (Recommendation::RequestChanges, _) => {
            let (risk, ceiling) = (report.risk_score.unwrap_or_default(), gate.max_risk.unwrap_or_default());
            ("Request changes", format!("The risk score of {risk:.3} is above the ceiling of {ceiling}."))
        }
        (_, Outcome::Incomplete) => {
            ("Needs discussion", "The review is incomplete, so it does not vouch for this change.".to_owned())
        }
        (Recommendation::NeedsDiscussion, _) => {
            ("Needs discussion", "Nothing blocks, but the findings above deserve an answer.".to_owned())
        }
        (Recommendation::Approve, _) => ("Approve", "Nothing blocks this change.".to_owned()),
    }
}

/// What sets a finding apart from a confirmed defect of the change.
pub fn caveat(finding: &Finding) -> Option<&'static str> {
    match finding.standing {
        Standing::Uncertain => Some("question"),
        Standing::Unverified => Some("not verified"),
        Standing::Confirmed => finding.pre_existing.then_some("pre-existing"),
    }
}

pub fn coverage(report: &Report) -> String {
    let coverage = &report.review.coverage;
    let earlier = if coverage.carried > 0 {
        format!(" ({} on earlier pushes)", coverage.carried)
    } else {
        String::new()
    };
    format!("{} of {} reviewed{earlier}", coverage.covered, count(coverage.total, "item"))
}

pub fn risk(report: &Report) -> String {
    report.risk_score.map_or_else(|| "none".to_owned(), |risk| format!("{risk:.3}"))
}

pub fn cost(usage: &Usage) -> String {
    let price = match usage.cost_usd {
        None => "price unknown".to_owned(),
        Some(usd) if usd > 0.0 && usd < 0.005 => "under $0.01".to_owned(),
        Some(usd) => format!("${usd:.2}"),
    };
    let tokens = usage.tokens;
    let calls = count(usage.calls as usize, "call");
    format!("{price} for {} tokens in {calls}, {} read from cache", tokens.total(), tokens.cache_read_tokens)
}
