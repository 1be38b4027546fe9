//! What the App says in threads, and in answer to commands.

use super::sanitize::{Links, code_span, line, sanitize};
use crate::config::InForce;
use crate::domain::Sha;
use crate::domain::ledger::FixEvidence;
use crate::domain::text::shorten;

pub const HELP: &str = "\
| Command | What it does |
|---|---|
| `/tribunal review` | Reviews what has not been reviewed yet |
| `/tribunal review full` | Reviews the whole change again |
| `/tribunal review deep` | Reviews the whole change again at depth `deep`, which reads more and costs more |
| `/tribunal cancel` | Stops the running review, fix or cross-review |
| `/tribunal pause`, `/tribunal resume` | Turns automatic reviews of this pull request off and on |
| `/tribunal dismiss ID reason` | Closes a finding until its code changes; in its own thread the id is not needed |
| `/tribunal override reason` | Passes the check for this commit; for maintainers |
| `/tribunal ask question` | Answers a question about the change or a finding |
| `/tribunal fix [ids or a severity]` | Fixes open findings, and pushes the fix once it has passed tests and cross-review |
| `/tribunal cross-review [family]` | Has another model family judge the change against its issue and description |
| `/tribunal amend [parts:] instruction` | Has a model reword the last review, or the named parts of it |
| `/tribunal config` | Shows the settings in force |
| `/tribunal help` | Shows this list |

Put a command on a line of its own. Commands need write access.";

/// The reply in a finding's thread when it is fixed, or, without `evidence`, when it has come back.
pub fn thread_reply(head: &Sha, evidence: Option<&FixEvidence>, links: &Links) -> String {
    let head = head.short();
    let Some(FixEvidence { by, reason, .. }) = evidence else { return format!("This is back as of {head}.") };
    let place = by.as_ref().map(|by| format!(", at {}", code_span(&format!("{}:{}", by.path, by.lines))));
    format!(
        "Fixed in {head}{}.\n\n{}",
        place.unwrap_or_default(),
        sanitize(&shorten(reason, 600), Some(links))
    )
}

pub fn settings_table(settings: &[InForce]) -> String {
    let row = |InForce { key, value, origin }: &InForce| {
        // In a table, a bar ends the cell even inside a code span.
        let shown = code_span(&shorten(&value.to_string(), 500).replace('|', "\u{2223}"));
        format!(
            "| `{key}` | {} | {} |",
            if value.is_null() { "not set" } else { &shown },
            line(&origin.to_string())
        )
    };
    format!(
        "| Setting | Value | From |\n|---|---|---|\n{}",
        settings.iter().map(row).collect::<Vec<_>>().join("\n")
    )
}
