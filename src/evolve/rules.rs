//! Which suggestions the evidence supports, and which of them narrow the review.

use std::collections::BTreeSet;

use super::edit::Edit;
use super::evidence::{Evidence, Fact, FindingStatus, PastReview, Subject};
use super::suggestion::Suggestion;
use crate::config::{CaseSpec, ExpectedSpec};
use crate::domain::Side;
use crate::domain::text::{count, shorten};
use crate::render::printable;

/// A single dismissal may have been hasty.
const MIN_DISMISSALS: usize = 2;
const MIN_RUNS_TO_DROP_AGENT: usize = 3;
const MAX_FACTS: usize = 20;

pub struct ValidSuggestion {
    pub edit: Edit,
    pub facts: Vec<String>,
    pub narrows: bool,
}

/// The error is the reason to drop it.
pub fn validate(suggestion: &Suggestion, evidence: &Evidence) -> Result<ValidSuggestion, String> {
    let given =
        |text: &Option<String>| text.as_deref().map(|it| printable(it.trim())).filter(|it| !it.is_empty());
    let needed = |text, field: &str| given(text).ok_or_else(|| format!("it has no `{field}`"));
    let name = || needed(&suggestion.name, "name").map(|name| name.to_lowercase());
    let text = || needed(&suggestion.text, "text");
    let facts = cited(suggestion, evidence);

    let edit = match suggestion.kind().as_str() {
        "add-agent" => Edit::AddAgent { name: name()?, brief: given(&suggestion.text) },
        "drop-agent" => Edit::DropAgent { name: name()? },
        "path-guidance" => {
            Edit::PathGuidance { pattern: needed(&suggestion.pattern, "pattern")?, guidance: text()? }
        }
        "verifier-guidance" => Edit::VerifierGuidance { text: text()? },
        "suppress" => Edit::Suppress { text: text()? },
        "suggest-fixes" => Edit::SuggestFixes,
        "add-case" => Edit::AddCase { case: case(facts.as_ref().map_err(Clone::clone)?, evidence)? },
        kind => {
            return Err(format!(
                "{:?} is not a change that can be proposed; the gate, skips, ignored paths, budgets and commands can only be changed by a person",
                shorten(kind, 60)
            ));
        }
    };
    if !(0.0..=1.0).contains(&suggestion.confidence) {
        return Err("its confidence is not from 0 to 1".to_owned());
    }
    let mut facts = facts?;
    let dismissals = facts
        .iter()
        .filter(|fact| matches!(fact.subject, Subject::Finding(FindingStatus::Dismissed(_))))
        .count();

    let narrows = match &edit {
        Edit::Suppress { .. } if dismissals < MIN_DISMISSALS => {
            return Err(format!(
                "it cites {}, and suppressing a kind of finding needs at least {MIN_DISMISSALS}",
                count(dismissals, "dismissal")
            ));
        }
        Edit::DropAgent { name } => {
            let record = unproductive_agent_fact(name, evidence)?;
            facts.retain(|fact| !std::ptr::eq(*fact, record));
            facts.insert(0, record);
            true
        }
        // Code cannot read what guidance says, and any guidance can talk a reviewer out of a finding.
        Edit::Suppress { .. } | Edit::VerifierGuidance { .. } | Edit::PathGuidance { .. } => true,
        Edit::AddAgent { .. } | Edit::SuggestFixes | Edit::AddCase { .. } => false,
    };
    let facts = facts.iter().take(MAX_FACTS).map(|fact| fact.text.clone()).collect();
    Ok(ValidSuggestion { edit, facts, narrows: narrows || suggestion.narrows == Some(true) })
}

fn cited<'e, 'a>(suggestion: &Suggestion, evidence: &'e Evidence<'a>) -> Result<Vec<&'e Fact<'a>>, String> {
    let mut seen = BTreeSet::new();
    let mut facts = Vec::new();
    for id in &suggestion.evidence {
        let fact = evidence
            .fact(id)
            .ok_or_else(|| format!("it cites {:?}, which is not among the facts", shorten(id, 40)))?;
        if seen.insert(std::ptr::from_ref(fact)) {
            facts.push(fact);
        }
    }
    if facts.is_empty() { Err("it cites no evidence".to_owned()) } else { Ok(facts) }
}

/// The fact that shows that an agent cost money and raised nothing but dismissed findings.
fn unproductive_agent_fact<'e, 'a>(agent: &str, evidence: &'e Evidence<'a>) -> Result<&'e Fact<'a>, String> {
    let record = evidence.facts.iter().find_map(|fact| match fact.subject {
        Subject::Agent { name, runs, kept } if name == agent => Some((fact, runs, kept)),
        _ => None,
    });
    match record {
        Some((_, _, kept)) if kept > 0 => {
            Err(format!("{agent} raised {} that nobody dismissed", count(kept, "finding")))
        }
        Some((fact, runs, _)) if runs >= MIN_RUNS_TO_DROP_AGENT => Ok(fact),
        _ => Err(format!(
            "{agent} ran in fewer than {MIN_RUNS_TO_DROP_AGENT} of these reviews, which is too few to judge it"
        )),
    }
}

/// A case from the first review that is cited. It expects what that review found and nobody dismissed.
fn case(facts: &[&Fact], evidence: &Evidence) -> Result<CaseSpec, String> {
    let run = facts.iter().find_map(|fact| match fact.subject {
        Subject::Run(run) => Some(run),
        _ => None,
    });
    let run: &PastReview = run.ok_or("it cites no review to make the case from")?;
    let review = &run.report.review;
    let (Some(base), Some(head)) = (&review.base, &review.head) else {
        return Err("that review is of a patch or of uncommitted work, which cannot be replayed".to_owned());
    };
    let findings: Vec<_> = review
        .findings
        .iter()
        .filter(|it| it.affects_verdict())
        .map(|it| (it, evidence.status(run, it)))
        .collect();
    if review.dismissed.is_empty() && findings.iter().all(|(_, status)| *status == FindingStatus::Open) {
        return Err(
            "nobody fixed or dismissed a finding of that review, so the labels would be the reviewer's own"
                .to_owned(),
        );
    }
    let kept = findings
        .into_iter()
        .filter(|(_, status)| matches!(status, FindingStatus::Open | FindingStatus::Fixed));
    let expected = kept.map(|(finding, _)| ExpectedSpec {
        path: finding.location.path.as_str().to_owned(),
        start_line: finding.location.lines.start,
        end_line: finding.location.lines.end,
        title: printable(&finding.title),
        severity: Some(finding.severity),
        removed: (finding.location.side == Side::Old).then_some(true),
    });
    let name = run.pull.map(|pull| format!("pull request {pull} at {}", head.short()));
    Ok(CaseSpec { name, base: base.to_string(), head: head.to_string(), expected: expected.collect() })
}
