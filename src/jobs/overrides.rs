//! Carries an override to a later head that has the same patch.

use super::Worker;
use crate::domain::job::JobKind;
use crate::domain::{Pull, Subject};
use crate::queue::JobError;
use crate::store::Lease;

/// The command itself fetches no code, so that an override works even when git does not.
pub async fn record_patch(worker: &Worker, lease: &Lease) -> Result<(), JobError> {
    let subject = &lease.task.subject;
    let now = worker.client(lease).pull(subject.pull).await?;
    let overridden = Pull { head: subject.head.clone(), base_branch: subject.base_branch.clone(), ..now };
    let patch_id = worker.check_out(&overridden).await?.exact_patch_id().await?;
    let mut tx = worker.store.begin_for_pull(lease).await?;
    if let Some(patch_id) = patch_id {
        tx.set_overridden_patch(subject, &patch_id).await?;
    }
    tx.succeed(lease).await?;
    Ok(tx.commit().await?)
}

pub async fn carry_forward(worker: &Worker, lease: &Lease, pull: &Pull) -> Result<(), JobError> {
    let subject = &lease.task.subject;
    let tx = &mut worker.store.read();
    let Some(last) = tx.last_override(subject).await? else { return Ok(()) };
    if tx.override_of(subject).await?.is_some() {
        return Ok(());
    }
    if tx.active_task(JobKind::RecordPatch, &Subject { head: last.head, ..subject.clone() }).await?.is_some()
    {
        return Err(JobError::waiting("the overridden patch is being recorded"));
    }
    // It is read again, since it may have been recorded just now.
    let recorded = tx.last_override(subject).await?.and_then(|it| it.patch_id);
    if recorded.is_some() && worker.check_out(pull).await?.exact_patch_id().await? == recorded {
        let mut tx = worker.store.begin_for_pull(lease).await?;
        tx.copy_override(last.id, &subject.head).await?;
        tx.commit().await?;
    }
    Ok(())
}
