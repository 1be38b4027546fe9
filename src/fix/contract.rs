//! A contract is the text that says what a change must do. This file builds contracts, and a fix's commit message.

use crate::agent::prompts::excerpt;
use crate::domain::cross::Issue;
use crate::domain::fix::{Fix, FixTargets};
use crate::domain::text::{count, one_line, shorten};
use crate::domain::{Context, DiscussionComment, Finding};

pub const MAX_CONTRACT_BYTES: usize = 256 * 1024;
const MAX_QUOTE_BYTES: usize = 3000;
const MAX_BACKGROUND_BYTES: usize = 8000;

/// What a pull request promises: its linked issues, and its description.
pub fn contract_for_pull(context: &Context) -> String {
    let issues =
        context.linked_issues.iter().map(|it| format!("# Issue {}: {}\n\n{}", it.number, it.title, it.body));
    let description = format!("# The change's description\n\n{}\n\n{}", context.title, context.description);
    let is_described = !context.title.trim().is_empty() || !context.description.trim().is_empty();
    issues.chain(is_described.then_some(description)).collect::<Vec<_>>().join("\n\n")
}

/// The implementer and its reviewer get the very same text.
pub fn contract_for_fix(targets: &FixTargets, context: &Context) -> String {
    let opening = "Each item below is settled, and each changed behaviour has a test. Nothing else changes.";
    let mut sections = vec![opening.to_owned()];
    sections.extend(targets.findings.iter().map(finding));
    sections.extend(targets.issues.iter().map(|it| format!("# Blocking issue: {}", issue(it))));
    sections.extend(targets.threads.iter().map(|it| thread(it)));
    sections.extend(background(context));
    sections.join("\n\n")
}

pub fn contract_for_proof(claim: &Finding, context: &Context) -> String {
    [finding(claim)].into_iter().chain(background(context)).collect::<Vec<_>>().join("\n\n")
}

fn background(context: &Context) -> Option<String> {
    let background = contract_for_pull(context);
    let text = excerpt(&background, MAX_BACKGROUND_BYTES);
    (!background.is_empty()).then(|| {
        format!("# Background\n\nThe author's change was made for what follows. The fix must not undo that.\n\n{text}")
    })
}

fn finding(finding: &Finding) -> String {
    let Finding { id, location, severity, title, body, .. } = finding;
    let place = format!("{}:{}", location.path, location.lines);
    let quote = excerpt(&location.quote, MAX_QUOTE_BYTES);
    let mut text = format!("# Finding {id} ({severity}): {title}\n\nAt {place}:\n{quote}\n\n{body}");
    if let Some(fix) = &finding.fix {
        text += &format!("\n\nThe reviewer proposed:\n{}", excerpt(fix, MAX_QUOTE_BYTES));
    }
    text
}

pub fn issue(issue: &Issue) -> String {
    let place = issue.place.as_ref().map(|place| format!("At {}:{}", place.path, place.lines));
    let place = place.unwrap_or_else(|| "The contract says".to_owned());
    format!("{}\n\n{place}:\n{}\n\n{}", issue.title, issue.quote, issue.body)
}

fn thread(remarks: &[DiscussionComment]) -> String {
    let place = remarks.iter().find_map(|remark| remark.about.as_deref()).map(|place| format!(" at {place}"));
    let said: Vec<_> = remarks.iter().map(|remark| format!("{}: {}", remark.author, remark.body)).collect();
    format!("# Unresolved thread{}\n\n{}", place.unwrap_or_default(), said.join("\n\n"))
}

/// Contains no model-written text, in which "fixes #1" would close an issue and "[skip ci]" would stop the tests.
pub fn commit_message(fix: &Fix) -> String {
    let inherited = fix.fix_tasks.iter().filter(|task| task.round == 0).count();
    let what = [
        (fix.findings.len(), "review finding"),
        (inherited, "blocking issue"),
        (fix.threads, "review thread"),
    ];
    let what: Vec<_> =
        what.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)).collect();
    let plain = |text: &str| shorten(&one_line(text).replace(['#', '@', '[', ']'], "_"), 200);
    let finding =
        |it: &Finding| format!("- {}: {} in {}\n", it.id, it.severity, plain(&it.location.path.to_string()));
    let findings = fix.findings.iter().map(finding);
    // Only the implementer is credited, so that a later cross-review rules out its family and no other.
    let credit = fix.implementer.iter().map(|by| {
        let family = plain(by.family.as_deref().unwrap_or_default());
        format!("Assisted-by: {} (family: {family})\n", plain(&by.model))
    });
    let blocks = [format!("Address {}\n", what.join(" and ")), findings.collect(), credit.collect()];
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}
