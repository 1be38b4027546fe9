//! Copies the code around each finding into the report, since the dashboard has no checkout.

use super::session::Session;
use crate::domain::text::{same_code, shorten};
use crate::domain::{Excerpt, Finding};

const CONTEXT_LINES: usize = 4;
const MAX_EXCERPTS: usize = 100;
const MAX_QUOTED_LINES: usize = 60;
const MAX_LINE_BYTES: usize = 400;

/// A finding whose code has gone, or is very long, gets none.
pub async fn of(session: &Session, findings: &[Finding]) -> Vec<Excerpt> {
    let mut excerpts = Vec::new();
    for Finding { id, location, .. } in findings.iter().take(MAX_EXCERPTS) {
        let Some(text) = session.text_of(&location.path, location.side).await else { continue };
        let lines: Vec<_> = text.lines().collect();
        let (start, end) = ((location.lines.start as usize).saturating_sub(1), location.lines.end as usize);
        let quoted = lines.get(start..end).unwrap_or_default();
        if quoted.len() > MAX_QUOTED_LINES || !same_code(&quoted.concat(), &location.quote) {
            continue;
        }
        let first = start.saturating_sub(CONTEXT_LINES);
        let shown =
            lines.iter().take(end + CONTEXT_LINES).skip(first).map(|line| shorten(line, MAX_LINE_BYTES));
        let code = shown.collect::<Vec<_>>().join("\n");
        excerpts.push(Excerpt { finding: id.clone(), start_line: first as u32 + 1, code });
    }
    excerpts
}
