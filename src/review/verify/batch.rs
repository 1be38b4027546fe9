//! Suggestions are verified several at a time, since a call of their own would cost more than they are worth.

use futures::future::try_join_all;

use super::VerifierResult;
use super::verifier::{self, Subject};
use crate::agent::Interrupted;
use crate::domain::{Severity, Stage};
use crate::review::answers::{BatchAnswer, BatchVerdict, Verdict, verdict_on};
use crate::review::candidate::Candidate;
use crate::review::session::Session;

const MAX_BATCH: usize = 10;

/// The number that comes with each candidate comes back with its outcome.
pub(super) async fn verify(
    session: &Session,
    suggestions: Vec<(usize, &Candidate)>,
) -> Result<Vec<(usize, VerifierResult)>, Interrupted> {
    let max_bytes = session.judge.max_prompt_bytes(Stage::Verifier) / 4;
    let mut batches: Vec<Vec<(usize, &Candidate)>> = Vec::new();
    for (index, candidate) in suggestions {
        let accepts = |batch: &&mut Vec<(usize, &Candidate)>| {
            let members = || batch.iter().map(|(_, member)| *member);
            let bytes: usize = members().chain([candidate]).map(|it| it.for_verifier().len()).sum();
            let shows_its_code = members().take(1).any(|first| {
                candidate.origin.items.iter().all(|item| first.origin.items.contains(item))
                    || first.origin.items.iter().all(|item| candidate.origin.items.contains(item))
            });
            batch.len() < MAX_BATCH && bytes <= max_bytes && shows_its_code
        };
        match batches.iter_mut().find(accepts) {
            Some(batch) => batch.push((index, candidate)),
            None => batches.push(vec![(index, candidate)]),
        }
    }
    let verified = batches.into_iter().map(|batch| verify_batch(session, batch));
    Ok(try_join_all(verified).await?.into_iter().flatten().collect())
}

async fn verify_batch(
    session: &Session,
    mut batch: Vec<(usize, &Candidate)>,
) -> Result<Vec<(usize, VerifierResult)>, Interrupted> {
    // The first one's briefing is used, so it has to be the one that shows the most.
    batch.sort_by_key(|(_, candidate)| std::cmp::Reverse(candidate.origin.items.len()));
    let candidates: Vec<&Candidate> = batch.iter().map(|(_, candidate)| *candidate).collect();
    let Some(first) = candidates.first() else { return Ok(Vec::new()) };
    let label = format!("batch-verifier from {}:{}", first.location.path, first.location.lines);

    let check = async |answer: BatchAnswer| {
        let missing = (1..=candidates.len()).filter(|&number| verdict_on(number, [&answer]).is_none());
        let missing: Vec<_> = missing.map(|number| format!("F{number}")).collect();
        let objection =
            format!("You gave no verdict on {}. Call `submit_verdicts` for those.", missing.join(", "));
        (!missing.is_empty()).then_some(objection)
    };
    let answers = verifier::ask(session, label.clone(), Subject::Batch(&candidates), check).await?;
    let verdicts: Vec<_> = (1..=batch.len()).map(|number| verdict_on(number, &answers).cloned()).collect();
    if !answers.is_empty() && verdicts.iter().any(Option::is_none) {
        let reason = "the model was asked twice, and gave no verdict on some suggestions";
        session.judge.record_incomplete_answer(label, reason);
    }

    let outcomes = candidates.iter().zip(verdicts).map(|(it, verdict)| outcome(session, it, verdict));
    Ok(batch.iter().map(|(index, _)| *index).zip(try_join_all(outcomes).await?).collect())
}

async fn outcome(
    session: &Session,
    candidate: &Candidate,
    verdict: Option<BatchVerdict>,
) -> Result<VerifierResult, Interrupted> {
    let Some(verdict) = verdict else {
        return Ok(VerifierResult::Decided(verifier::outcome(session, candidate, None)));
    };
    let mut candidate = candidate.clone();
    candidate.category = verdict.category.unwrap_or(candidate.category);
    candidate.severity = verdict.severity.unwrap_or(candidate.severity);
    // A suggestion that turns out to be more severe is verified again on its own.
    if verdict.verdict != Verdict::Rejected && candidate.severity > Severity::Suggestion {
        return verifier::verify(session, &candidate).await;
    }
    Ok(VerifierResult::Decided(verifier::outcome(session, &candidate, Some(verdict.into()))))
}
