//! Words the violations in a lock file as findings.

use crate::domain::ledger::Entry;
use crate::domain::text::{digest, one_line, shorten};
use crate::domain::{Category, Finding, FindingId, RepoPath, Verification};
use crate::lockfile::{self, Violation, code};

/// More violations of one rule in one file are one finding, which takes one dismissal.
const MAX_SEPARATE: usize = 5;
const MAX_LISTED: usize = 20;
const MAX_NAME_BYTES: usize = 100;

pub fn entries(path: &RepoPath, old_text: &str, text: &str, mut violations: Vec<Violation>) -> Vec<Entry> {
    violations.sort_by_key(|violation| violation.rule);
    let of_rules = violations.chunk_by(|a, b| a.rule == b.rule);
    let groups = of_rules
        .flat_map(|of_rule| of_rule.chunks(if of_rule.len() > MAX_SEPARATE { of_rule.len() } else { 1 }));
    groups.filter_map(|group| entry(path, old_text, text, group)).collect()
}

fn entry(path: &RepoPath, old_text: &str, text: &str, group: &[Violation]) -> Option<Entry> {
    let first = group.first()?;
    let package = |it: &Violation| shorten(&one_line(&format!("{} {}", it.name, it.version)), MAX_NAME_BYTES);
    let sentence = |it: &Violation| format!("{} {}.", code(&package(it)), it.detail);
    let (subject, facts) = if group.len() == 1 {
        (package(first), sentence(first))
    } else {
        let mut lines: Vec<_> =
            group.iter().take(MAX_LISTED).map(|it| format!("- {}", sentence(it))).collect();
        if group.len() > MAX_LISTED {
            lines.push(format!("- and {} more", group.len() - MAX_LISTED));
        }
        (format!("{} packages", group.len()), lines.join("\n"))
    };
    let cause = digest(group.iter().map(|it| it.fingerprint.as_str()).chain([path.as_str()]));
    let finding = Finding {
        id: FindingId::of(path, None, &cause, 0),
        location: lockfile::locate(path, old_text, text, first),
        severity: first.rule.severity(),
        category: Category::Defect,
        title: format!("{}: {subject}", first.rule.title()),
        body: format!("{facts}\n\n{}", first.rule.advice()),
        status: Verification::Confirmed,
        pre_existing: false,
        verification: String::new(),
        fix: None,
        found_by: Vec::new(),
        rule: Some(first.rule),
    };
    Some(Entry::open(finding, cause))
}
