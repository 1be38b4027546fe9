//! What becomes of a finding that a model has conceded in its thread.

use super::{ledgers, reports};
use crate::config::Settings;
use crate::domain::job::{JobKind, ReplyRequest};
use crate::domain::ledger::{Basis, Decision, DecisionKind, Entry, State};
use crate::domain::verdict::{Gate, Mode};
use crate::domain::{Ledger, Subject};
use crate::render;
use crate::review::{Concession, SecondOpinion};
use crate::store::{Error, NewDecision, Tx};

/// Over all pushes. Otherwise enough objections would sooner or later meet a verifier who agrees.
const MAX_REFUSALS: usize = 2;

/// A second verifier is asked at most once for each patch.
pub async fn needs_second_opinion(
    tx: &mut Tx,
    subject: &Subject,
    gate: &Gate,
    ledger: &Ledger,
    entry: &Entry,
) -> Result<bool, Error> {
    let refusals = tx.patches_of_refused_withdrawals(subject, &entry.finding.id).await?;
    Ok(gate.withdraw_on_evidence
        && can_block(gate, ledger, entry)
        && is_reviewed(ledger, subject)
        && refusals.len() < MAX_REFUSALS
        && !refusals.contains(&entry.checked))
}

/// Returns the sentences that end the answer, or `None` if the pull request is being reviewed or is no longer the
/// `subject` that the model read. The caller holds its lock.
pub async fn settle(
    tx: &mut Tx,
    settings: &Settings,
    subject: &Subject,
    gate: &Gate,
    request: &ReplyRequest,
    concession: &Concession,
) -> Result<Option<String>, Error> {
    let is_current = tx.pull(subject).await?.subject(&subject.repository).same_change(subject);
    if !is_current || tx.active_task(JobKind::Review, subject).await?.is_some() {
        return Ok(None);
    }
    let id = &request.finding;
    let mut ledger = ledgers::load(tx, subject).await?;
    let Some(entry) = ledger.open_entry(id).cloned() else {
        return Ok(Some(format!("`{id}` is closed already.")));
    };
    let can_block = can_block(gate, &ledger, &entry);
    let who = if can_block { render::who_may_dismiss(gate) } else { "Anyone with write access" };
    let other_way = if settings.github.only_polls() { "" } else { ", or by resolving this thread" };
    let confirm = format!("{who} can confirm this with `/tribunal dismiss reason`{other_way}.");
    let new = |kind, reason| NewDecision {
        kind,
        finding: Some(&entry.finding),
        by: &request.author,
        reason,
        patch_id: Some(&entry.checked),
    };

    // Only a review notices that the evidence has gone again, so it must be in code that was reviewed.
    if !is_reviewed(&ledger, subject) {
        return Ok(Some(format!("`{id}` stays open, since this commit has not been reviewed. {confirm}")));
    }
    let text = match (can_block, &concession.second_opinion) {
        (false, _) => format!("I have withdrawn `{id}`."),
        (true, Some(SecondOpinion::Agrees)) => {
            format!("A second verifier agreed from the code alone, so I have withdrawn `{id}`.")
        }
        (true, Some(SecondOpinion::Disagrees(reason))) => {
            tx.add_decision(subject, new(DecisionKind::RefusedWithdrawal, reason)).await?;
            let reason = render::line(reason);
            return Ok(Some(format!(
                "But a second verifier, who saw only the code, disagrees: {reason}\n\nSo `{id}` stays open. {confirm}"
            )));
        }
        (true, Some(SecondOpinion::Failed(reason))) => {
            let reason = render::line(reason);
            return Ok(Some(format!(
                "`{id}` stays open, since a second verifier gave no verdict: {reason} {confirm}"
            )));
        }
        (true, None) => {
            return Ok(Some(format!(
                "`{id}` can block the merge, so it stays open until a person agrees. {confirm}"
            )));
        }
    };

    let decision = tx.add_decision(subject, new(DecisionKind::Withdrawal, &concession.answer)).await?;
    let definitions = if can_block { concession.definitions.clone() } else { None };
    let basis = Basis::Withdrawn { evidence: concession.evidence.clone().into(), definitions };
    if let Some(entry) = ledger.entries.iter_mut().find(|entry| entry.finding.id == *id) {
        entry.state = State::Dismissed(Decision { basis: Some(basis), ..decision });
    }
    tx.save_ledger(subject, &ledger).await?;
    reports::reissue_without_closed(tx, subject, "A finding was withdrawn.").await?;
    Ok(Some(text))
}

fn can_block(gate: &Gate, ledger: &Ledger, entry: &Entry) -> bool {
    gate.mode == Mode::Blocking && gate.can_block(&entry.finding, &ledger.open_findings())
}

fn is_reviewed(ledger: &Ledger, subject: &Subject) -> bool {
    ledger.head.as_ref() == Some(&subject.head)
}
