//! What the App says in threads, and in answer to commands.

use super::sanitize::{Links, code_block, code_span, line, sanitize};
use crate::config::EffectiveSetting;
use crate::domain::ledger::FixEvidence;
use crate::domain::text::shorten;
use crate::domain::{FindingId, Rule};
use crate::domain::{Location, Sha};

/// The reply in a finding's thread when it is fixed, or, without `evidence`, when it has come back.
pub fn thread_reply(head: &Sha, evidence: Option<&FixEvidence>, links: &Links) -> String {
    let head = head.short();
    let Some(FixEvidence { by, reason, .. }) = evidence else { return format!("This is back as of {head}.") };
    let place = by.as_ref().map(|by| format!(", at {}", code_span(&format!("{}:{}", by.path, by.lines))));
    let reason = sanitize(&shorten(reason, 600), Some(links));
    format!("Fixed in {head}{}.\n\n{reason}", place.unwrap_or_default())
}

/// A model's words, and under them the code that defeats the finding, as the file has it.
pub fn concession(answer: &str, evidence: &Location, links: &Links) -> String {
    let place = code_span(&format!("{}:{}", evidence.path, evidence.lines));
    let code = code_block(evidence.path.extension().unwrap_or_default(), &shorten(&evidence.quote, 1200));
    format!("{}\n\n{place}:\n\n{code}", sanitize(answer, Some(links)))
}

pub fn settings_table(settings: &[EffectiveSetting]) -> String {
    let row = |EffectiveSetting { key, value, origin }: &EffectiveSetting| {
        // In a table, a bar ends the cell even inside a code span.
        let shown = code_span(&shorten(&value.to_string(), 500).replace('|', "\u{2223}"));
        let shown = if value.is_null() { "not set" } else { &shown };
        format!("| `{key}` | {shown} | {} |", line(&origin.to_string()))
    };
    let rows: Vec<_> = settings.iter().map(row).collect();
    format!("| Setting | Value | From |\n|---|---|---|\n{}", rows.join("\n"))
}

/// The answer to an objection to a rule's finding.
pub fn rule_stands(finding: &FindingId, rule: Rule) -> String {
    format!(
        "Code raised `{finding}` by the rule `{rule}`, so no argument closes it. It closes when a push removes its cause. \
         If the change is intended, it can be dismissed with `/tribunal dismiss reason`."
    )
}
