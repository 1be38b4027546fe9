//! Adds to what a repository remembers, within its limits. The caller holds the repository's lock.

use super::ServiceError;
use crate::domain::ledger::Entry;
use crate::domain::memory::{MAX_DISMISSALS, MAX_NOTES, RememberedFinding};
use crate::domain::{MemoryId, Subject};
use crate::store::{Error, Tx};

/// `None` if it is remembered already, or if the last review did not find the finding's code.
pub async fn add_dismissal(
    tx: &mut Tx,
    subject: &Subject,
    entry: &Entry,
    by: &str,
    reason: &str,
) -> Result<Option<MemoryId>, Error> {
    let Some(code) = entry.code.clone() else { return Ok(None) };
    let remembered =
        RememberedFinding { finding: entry.finding.clone(), other_titles: entry.other_titles.clone(), code };
    let memories = tx.memories(subject.repository.id).await?;
    let dismissals: Vec<_> = memories.iter().filter_map(|it| Some((it.id, it.dismissed.as_ref()?))).collect();
    let is_same = |it: &RememberedFinding| {
        let (ours, theirs) = (&remembered.finding, &it.finding);
        it.code == remembered.code
            && (&ours.id, &ours.title, ours.severity) == (&theirs.id, &theirs.title, theirs.severity)
    };
    if dismissals.iter().any(|(_, it)| is_same(it)) {
        return Ok(None);
    }
    for (oldest, _) in dismissals.iter().skip(MAX_DISMISSALS - 1) {
        tx.delete_memory(subject.repository.id, *oldest).await?;
    }
    tx.add_memory(subject, Some(&remembered), by, reason).await.map(Some)
}

pub async fn add_note(
    tx: &mut Tx,
    subject: &Subject,
    by: &str,
    text: &str,
) -> Result<MemoryId, ServiceError> {
    let notes = tx.memories(subject.repository.id).await?.iter().filter(|it| it.dismissed.is_none()).count();
    if notes >= MAX_NOTES {
        return Err(ServiceError::conflict(format!(
            "This repository has {MAX_NOTES} notes, which is the limit. Remove one with `/tribunal forget ID`, or put \
             longer guidance in `REVIEW.md`."
        )));
    }
    Ok(tx.add_memory(subject, None, by, text).await?)
}
