//! The summary sentences that every format shares. They contain no model-written text.

use std::collections::BTreeSet;

use chrono::DateTime;

use crate::domain::ledger::{Basis, Decision};
use crate::domain::text::{count, utc_minute};
use crate::domain::verdict::{Mode, OnIncomplete, Outcome, Recommendation, has_serious_finding};
use crate::domain::{
    Cause, Depth, Finding, Hold, Report, Severity, StageUsage, Strategy, Usage, Verification,
};

pub const SECTIONS: [(Severity, &str); 3] = [
    (Severity::Critical, "Critical Issues"),
    (Severity::Important, "Important Issues"),
    (Severity::Suggestion, "Suggestions"),
];

const NOUNS: [(Severity, &str); 3] = [
    (Severity::Critical, "critical issue"),
    (Severity::Important, "important issue"),
    (Severity::Suggestion, "suggestion"),
];

/// The findings of one severity: those that count first, and defects before improvements.
pub fn section(report: &Report, severity: Severity) -> Vec<&Finding> {
    let mut findings: Vec<_> = report.review.findings.iter().filter(|it| it.severity == severity).collect();
    findings.sort_by_key(|finding| (!finding.affects_verdict(), finding.category));
    findings
}

pub fn check_title(report: &Report) -> String {
    let title = match report.outcome {
        Outcome::Passed => {
            let open = finding_counts(report).unwrap_or_else(|| no_findings(report).to_lowercase());
            format!("Passed: {open}{}", closed_counts(report))
        }
        Outcome::Blocked => format!("Blocked: {}", finding_counts(report).unwrap_or_default()),
        Outcome::Incomplete => format!("Incomplete: {}", incomplete_reason(report)),
        Outcome::Waiting if report.review.waiting == Some(Hold::Draft) => {
            "Waiting for someone to post the draft".to_owned()
        }
        Outcome::Waiting => "Waiting for someone to ask for a review".to_owned(),
        Outcome::Overridden => {
            let Decision { by, reason, .. } = report.review.overridden.clone().unwrap_or_default();
            format!("Overridden by {by}: {reason}")
        }
        Outcome::Skipped => {
            format!("Skipped: {}", report.review.skipped.as_deref().unwrap_or_default().trim_end_matches('.'))
        }
    };
    match report.gate.mode {
        Mode::Blocking => title,
        Mode::Advisory => format!("Advisory, not gating. {title}"),
    }
}

pub fn no_findings(report: &Report) -> &'static str {
    let review = &report.review;
    if review.fixed.is_empty() && review.dismissed.is_empty() { "No findings" } else { "No open findings" }
}

/// Such as "; 1 critical issue dismissed", so that a pass does not hide what it took.
fn closed_counts(report: &Report) -> String {
    let mut text = String::new();
    for (verb, is_withdrawal) in [("dismissed", false), ("withdrawn", true)] {
        let closed = report.review.dismissed.iter().filter(|it| it.decision.is_withdrawal() == is_withdrawal);
        let of = |severity| closed.clone().filter(|it| it.finding.severity == severity).count();
        if let Some(counts) = list_counts(&NOUNS.map(|(severity, noun)| (of(severity), noun))) {
            text += &format!("; {counts} {verb}");
        }
    }
    text
}

fn list_counts(numbers: &[(usize, &str)]) -> Option<String> {
    let parts: Vec<_> = numbers.iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(*n, noun)).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// "1 critical issue, 2 suggestions".
fn finding_counts(report: &Report) -> Option<String> {
    let findings = &report.review.findings;
    let of = |severity| findings.iter().filter(|it| it.affects_verdict() && it.severity == severity).count();
    let questions = findings.iter().filter(|it| it.status == Verification::Uncertain);
    let pre_existing = findings.iter().filter(|it| it.status == Verification::Confirmed && it.pre_existing);
    let mut numbers = NOUNS.map(|(severity, noun)| (of(severity), noun)).to_vec();
    numbers.extend([(questions.count(), "question"), (pre_existing.count(), "pre-existing defect")]);
    list_counts(&numbers)
}

fn incomplete_reason(report: &Report) -> &'static str {
    match report.review.gaps.first().map_or(Cause::MissedItems, |gap| gap.cause) {
        Cause::ModelFailed => "the model or its provider failed",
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

/// Why the review is waiting, and how to start it.
pub fn hold(hold: &Hold) -> String {
    let why = match hold {
        Hold::Draft => {
            return "The review is held as a draft. Someone with write access has to post it, from the page \
                    that this check links to."
                .to_owned();
        }
        Hold::Paused { by } => {
            format!("Reviews of this pull request were paused by {by}; `/tribunal resume` ends the pause.")
        }
        Hold::Cancelled { by } => format!("The review was cancelled by {by}."),
        Hold::Outsider => {
            "This commit is from a fork, by someone without write access. Each such commit needs a go-ahead."
                .to_owned()
        }
        Hold::BeforeInstall => "This pull request was open before Tribunal was installed.".to_owned(),
        Hold::OnRequest => {
            "The repository's `review.triggers` leave this commit to be reviewed on request.".to_owned()
        }
    };
    format!("{why} Anyone with write access can start the review with the comment `/tribunal review`.")
}

/// The recommended action, and the reason for it.
pub fn action(report: &Report) -> (&'static str, String) {
    let gate = &report.gate;
    let blockers = report.review.findings.iter().filter(|finding| gate.blocks(finding)).count();
    let blocking = count(blockers, "finding");
    match (report.recommendation, report.outcome) {
        (Recommendation::RequestChanges, _) if blockers > 0 => match gate.mode {
            Mode::Advisory => {
                ("Request changes", format!("{blocking} would block this outside advisory mode."))
            }
            Mode::Blocking => {
                ("Request changes", format!("{blocking} must be resolved before this is merged."))
            }
        },
        (Recommendation::RequestChanges, _) => {
            let risk = report.risk_score.unwrap_or_default();
            let ceiling = gate.max_risk.unwrap_or_default();
            ("Request changes", format!("The risk score of {risk:.3} is above the ceiling of {ceiling}."))
        }
        (_, Outcome::Overridden) if blockers > 0 => (
            "Overridden",
            format!(
                "The check passes only because it was overridden, with {blocking} still open that would block."
            ),
        ),
        (_, Outcome::Overridden) => ("Overridden", "The check passes because it was overridden.".to_owned()),
        (_, Outcome::Incomplete) => {
            let mut why = "The review is incomplete, so it does not vouch for this change.".to_owned();
            if gate.mode == Mode::Blocking && gate.on_incomplete == OnIncomplete::Pass {
                why += " The check passes all the same, as gate.on_incomplete says.";
            }
            ("Needs discussion", why)
        }
        (Recommendation::NeedsDiscussion, _) => ("Needs discussion", reason_to_discuss(report)),
        (Recommendation::Approve, _) => ("Approve", "Nothing blocks this change.".to_owned()),
    }
}

fn reason_to_discuss(report: &Report) -> String {
    let review = &report.review;
    let mut reasons = Vec::new();
    if has_serious_finding(review) {
        let serious =
            review.findings.iter().filter(|it| !it.pre_existing && it.severity >= Severity::Important);
        let findings = count(serious.count(), "serious finding");
        reasons.push(format!("{findings} should be fixed or answered first"));
    }
    if !review.summarised.is_empty() {
        let files = count(review.summarised.len(), "file");
        reasons.push(format!("someone should check the {files} that the review only summarised"));
    }
    if review.has_unread_lock_file() {
        reasons.push("someone should check the lock files that could not be read".to_owned());
    }
    if reasons.is_empty() {
        return "This commit has not been reviewed yet.".to_owned();
    }
    format!("Nothing blocks the merge, but {}.", reasons.join(", and "))
}

/// Completes the sentence "Reviewed ...".
pub fn strategy(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Standard => "as one unit",
        Strategy::Focused => "in order of risk",
        Strategy::Msal => "module by module",
    }
}

/// Such as "quick (the change holds only prose)". The reason can name a path, so it is not safe as Markdown.
pub fn depth(report: &Report) -> Option<String> {
    let depth = match report.review.depth? {
        Depth::None => "none, so no model was called".to_owned(),
        depth => depth.to_string(),
    };
    let reason = &report.review.depth_reason;
    Some(if reason.is_empty() { depth } else { format!("{depth} ({reason})") })
}

/// What sets a finding apart from a defect of the change that a verifier confirmed. For a rule's, the rule's id.
pub fn caveat(finding: &Finding) -> Option<&'static str> {
    if let Some(rule) = finding.rule {
        return Some(rule.into());
    }
    match finding.status {
        Verification::Uncertain => Some("question"),
        Verification::Unverified => Some("not verified"),
        Verification::Confirmed => finding.pre_existing.then_some("pre-existing"),
    }
}

pub fn coverage(report: &Report) -> String {
    let coverage = &report.review.coverage;
    let earlier = match coverage.carried {
        0 => String::new(),
        carried => format!(" ({carried} on earlier pushes)"),
    };
    let how = if report.review.depth == Some(Depth::None) { "checked by the parser" } else { "reviewed" };
    format!("{} of {} {how}{earlier}", coverage.covered, count(coverage.total, "item"))
}

pub fn risk(report: &Report) -> String {
    match (report.risk_score, report.review.is_complete()) {
        (Some(risk), true) => format!("{risk:.3}"),
        (Some(risk), false) => format!("at least {risk:.3}"),
        (None, true) => "none".to_owned(),
        (None, false) => "unknown, since the review is incomplete".to_owned(),
    }
}

/// Present while an automatic retry of an incomplete review is planned.
pub fn retry(report: &Report) -> Option<String> {
    let at = report.review.retry_at.filter(|_| report.outcome != Outcome::Overridden)?;
    Some(format!("Tribunal will retry the unreviewed part automatically at {}.", utc_minute(at)))
}

pub fn revert(report: &Report) -> Option<String> {
    let commit = report.review.reverts.as_ref()?.short();
    Some(format!("This exactly reverts {commit}, so flaws in the restored code count as pre-existing."))
}

/// How a finding was closed, and by whom. `escape` makes a login or a path safe for the format.
pub fn closed_by(decision: &Decision, escape: fn(&str) -> String) -> String {
    let Decision { by, at, basis, .. } = decision;
    let by = escape(by);
    let day = DateTime::from_timestamp_millis(*at).unwrap_or_default().date_naive();
    match basis {
        None => format!("by {by} on {day}"),
        Some(Basis::Remembered { entry, pull }) => {
            format!("dismissed earlier by {by} in #{pull} on {day} (remembered entry {entry})")
        }
        Some(Basis::Withdrawn { evidence, .. }) => {
            format!(
                "after a reply by {by} on {day}, because of {}:{}",
                escape(&evidence.path.to_string()),
                evidence.lines
            )
        }
    }
}

pub fn cost(usage: &Usage) -> String {
    let tokens = usage.tokens;
    if usage.calls == 0 && tokens.total() == 0 {
        return "no model calls".to_owned();
    }
    if tokens.total() == 0 && usage.estimated_calls == 0 {
        return format!("no tokens used in {}", count(usage.calls as usize, "failed call"));
    }
    let price = usage.price().unwrap_or_else(|| "price unknown".to_owned());
    let mut calls = count(usage.calls as usize, "call");
    if usage.estimated_calls > 0 {
        calls += &format!(" ({} estimated)", usage.estimated_calls);
    }
    format!("{price} for {} tokens in {calls}, {} read from cache", tokens.total(), tokens.cache_read_tokens)
}

/// Present if a model's price is unknown. `name` formats a model's id.
pub fn price_warning(stages: &[StageUsage], name: fn(&str) -> String) -> Option<String> {
    let unpriced = stages.iter().filter(|stage| stage.usage.unpriced_calls() > 0);
    let models: BTreeSet<_> = unpriced.map(|stage| name(&stage.model)).collect();
    if models.is_empty() {
        return None;
    }
    Some(format!(
        "No price is known for {}, so budgets in dollars do not limit its calls. The operator can set `prices` \
         or `like` for the model.",
        Vec::from_iter(models).join(" or ")
    ))
}
