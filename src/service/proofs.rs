//! A pull request's proofs: those that it has, and those that `gate.prove` asks for.

use crate::domain::job::{Job, JobKind, ProveRequest};
use crate::domain::proof::{Proof, ProofReport};
use crate::domain::selection::Selection;
use crate::domain::{Category, Finding, FindingId, Sha, Subject, TaskId};
use crate::store::{Error, NewTask, Tx};

/// A proof for which the model submitted a test.
pub struct StoredProof {
    pub task: TaskId,
    pub head: Option<Sha>,
    pub proof: Proof,
}

/// Newest first.
pub async fn of_pull(tx: &mut Tx, subject: &Subject) -> Result<Vec<StoredProof>, Error> {
    let mut stored = Vec::new();
    for (task, report) in tx.results_of_pull::<ProofReport>(JobKind::Prove, subject).await? {
        let tried = report.proofs.into_iter().filter(|proof| proof.attempts > 0);
        stored.extend(tried.map(|proof| StoredProof { task, head: report.head.clone(), proof }));
    }
    Ok(stored)
}

pub fn latest<'a>(proofs: &'a [StoredProof], finding: &FindingId) -> Option<&'a StoredProof> {
    proofs.iter().find(|stored| stored.proof.id == *finding)
}

/// The queued or running task that proves the same findings of the same change.
pub(super) async fn active_task_for(
    tx: &mut Tx,
    subject: &Subject,
    request: &ProveRequest,
) -> Result<Option<TaskId>, Error> {
    for task in tx.active_tasks_of_pull(subject).await? {
        if task.subject.same_change(subject)
            && let Job::Prove(active) = tx.job(task.id).await?
            && active.is_for_same_findings(request)
        {
            return Ok(Some(task.id));
        }
    }
    Ok(None)
}

/// With `gate.prove`, queues proofs of a posted review's blockers. A finding is tried once, however often it is listed.
pub(super) async fn queue_for_review(tx: &mut Tx, subject: &Subject, review: TaskId) -> Result<(), Error> {
    let document = tx.require_document(review).await?;
    if document.is_draft || !document.report.gate.prove {
        return Ok(());
    }
    let earlier = of_pull(tx, subject).await?;
    let needs_proof = |finding: &&Finding| {
        finding.rule.is_none()
            && finding.category == Category::Defect
            && latest(&earlier, &finding.id).is_none()
    };
    let blockers = document.report.blockers().into_iter().filter(needs_proof);
    let selection =
        Selection { ids: blockers.map(|finding| finding.id.to_string()).collect(), severity: None };
    let request = ProveRequest { source: None, selection, is_automatic: true };
    if !request.selection.ids.is_empty() && active_task_for(tx, subject, &request).await?.is_none() {
        tx.enqueue(&Job::Prove(request), subject, NewTask::default()).await?;
    }
    Ok(())
}
