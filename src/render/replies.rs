//! What the App says in threads, and in answer to commands.

use super::sanitize::{Links, code_span, line, sanitize};
use crate::config::EffectiveSetting;
use crate::domain::Sha;
use crate::domain::ledger::FixEvidence;
use crate::domain::text::shorten;

/// The reply in a finding's thread when it is fixed, or, without `evidence`, when it has come back.
pub fn thread_reply(head: &Sha, evidence: Option<&FixEvidence>, links: &Links) -> String {
    let head = head.short();
    let Some(FixEvidence { by, reason, .. }) = evidence else { return format!("This is back as of {head}.") };
    let place = by.as_ref().map(|by| format!(", at {}", code_span(&format!("{}:{}", by.path, by.lines))));
    let reason = sanitize(&shorten(reason, 600), Some(links));
    format!("Fixed in {head}{}.\n\n{reason}", place.unwrap_or_default())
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
