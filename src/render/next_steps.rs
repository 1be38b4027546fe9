//! Tells the author of a blocked pull request which findings block, and what can be done about them.

use super::finding::headline;
use crate::domain::Report;
use crate::domain::verdict::{Gate, Mode, Outcome};

const MAX_LISTED: usize = 10;

/// `None` unless findings fail the check. At most `max_listed` of them are named.
pub fn next_steps(report: &Report, max_listed: usize, has_commands: bool) -> Option<String> {
    let gate = &report.gate;
    if report.outcome != Outcome::Blocked || gate.mode == Mode::Advisory {
        return None;
    }
    let findings = &report.review.findings;
    let mut blockers: Vec<_> = findings.iter().filter(|finding| gate.blocks(finding)).collect();
    let mut text = "What blocks the merge:\n".to_owned();
    if blockers.is_empty() {
        blockers = findings.iter().filter(|finding| finding.affects_verdict()).collect();
        text = "Together, these put the risk score above `gate.max_risk`:\n".to_owned();
    }
    let listed = max_listed.min(MAX_LISTED);
    for finding in blockers.iter().take(listed) {
        text += &format!("\n- {}", headline(finding));
    }
    if blockers.len() > listed {
        text += &format!("\n- and {} more", blockers.len() - listed);
    }
    let example = &blockers.first()?.id;
    if !has_commands {
        return Some(format!(
            "{text}\n\nPush a fix, and the next review checks it. This review came from CI, which reads no commands. \
             If a finding is wrong, someone who may bypass the branch's rules can merge."
        ));
    }
    let argue = if blockers.iter().all(|finding| finding.rule.is_some()) {
        ""
    } else {
        "- If a finding is wrong, reply in its thread and point to the code that shows it. \
         `/tribunal ask` explains one that has no thread.\n"
    };
    Some(format!(
        "{text}\n\nWays forward:\n\n\
         - Push a fix. The next review checks it.\n\
         {argue}\
         - {} can dismiss it with `/tribunal dismiss {example} reason`.\n\
         - In an emergency, a maintainer can pass the check with `/tribunal override reason`.",
        who_may_dismiss(gate)
    ))
}

/// For a finding that can block.
pub fn who_may_dismiss(gate: &Gate) -> &'static str {
    if gate.author_may_dismiss {
        "Anyone with write access"
    } else {
        "Anyone with write access, other than the author,"
    }
}
