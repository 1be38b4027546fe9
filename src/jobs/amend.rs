//! Has a model reword parts of a review, and saves the result as a revision.

use std::sync::Arc;

use serde_json::json;

use super::Worker;
use super::worker::progress;
use crate::agent::Failure;
use crate::domain::SCHEMA_VERSION;
use crate::domain::document::{Document, Edits};
use crate::domain::job::AmendRequest;
use crate::queue::JobError;
use crate::render;
use crate::review::{self, AmendInput};
use crate::service::documents;
use crate::store::{Lease, Tx};

/// The checkpoint with the number of the saved revision.
const SAVED: &str = "amend/saved";

pub async fn run(worker: &Worker, lease: &Lease, request: &AmendRequest) -> Result<(), JobError> {
    let store = &worker.store;
    let saved = store.checkpoint(lease, SAVED).await?.and_then(|number| number.parse().ok());
    let revision = match saved {
        Some(revision) => revision,
        None => {
            let document = latest_document(&mut store.read(), lease, request).await?;
            match call_model(worker, lease, request, &document).await? {
                Ok(edits) => save(worker, lease, request, &document, edits).await?,
                Err(failure) => {
                    // The message can quote the model, and so the code, which people may see but the log may not.
                    tracing::warn!("the model failed; the task's page has the reason");
                    give_up(worker, lease, request, &failure.to_string()).await?;
                    return Ok(store.fail(lease, &failure.to_string()).await?);
                }
            }
        }
    };
    let result = json!({ "schemaVersion": SCHEMA_VERSION, "outcome": "amended", "revision": revision });
    store.save_result(lease, &result).await?;
    if let Some(source) = request.source {
        let what =
            if store.read().require_document(request.review).await?.is_draft { "draft" } else { "review" };
        let text =
            format!("Amended the {what}, as revision {revision} on the dashboard. The check is unchanged.");
        worker.reply(lease, source, &text).await?;
    }
    Ok(store.succeed(lease).await?)
}

pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    request: &AmendRequest,
    reason: &str,
) -> Result<(), JobError> {
    let Some(source) = request.source else { return Ok(()) };
    worker.reply(lease, source, &format!("Nothing was amended: {}.", render::line(reason))).await
}

async fn latest_document(tx: &mut Tx, lease: &Lease, request: &AmendRequest) -> Result<Document, JobError> {
    if tx.last_reported_review(&lease.task.subject).await? != Some(request.review) {
        return Err(JobError::Fatal("the pull request has a newer review by now".to_owned()));
    }
    Ok(tx.require_document(request.review).await?)
}

/// The inner error is the model's.
async fn call_model(
    worker: &Worker,
    lease: &Lease,
    request: &AmendRequest,
    document: &Document,
) -> Result<Result<Edits, Failure>, JobError> {
    let parts = document.parts(&request.parts);
    let parts = parts.map_err(|name| JobError::Fatal(format!("the review has no part `{name}`")))?;
    let policy = worker.policy(&worker.client(lease).pull(lease.task.subject.pull).await?, None).await?;
    let task_store = worker.task_store(lease);
    let input = AmendInput {
        document,
        parts: &parts,
        instruction: &request.instruction,
        policy: &policy,
        models: &worker.models,
        store: task_store.clone(),
        progress: progress(lease, Arc::default()),
    };
    match review::amend(input).await {
        Err(Failure::Interrupted(interrupted)) => {
            Err(task_store.cause_of(JobError::Retryable(interrupted.to_string())))
        }
        result => Ok(result),
    }
}

/// Someone may have saved since the model read `before`, which does no harm unless it was to the same parts.
async fn save(
    worker: &Worker,
    lease: &Lease,
    request: &AmendRequest,
    before: &Document,
    new: Edits,
) -> Result<i64, JobError> {
    let mut tx = worker.store.begin_for_pull(lease).await?;
    let document = latest_document(&mut tx, lease, request).await?;
    if document.parts(&request.parts) != before.parts(&request.parts) {
        return Err(JobError::Fatal("someone edited the same parts while the model was at work".to_owned()));
    }
    let edits = document.edited(new);
    let edits =
        edits.map_err(|(field, problem)| JobError::Fatal(format!("the model's `{field}` {problem}")))?;
    if edits == document.edits() {
        return Err(JobError::Fatal("the model left the wording as it was".to_owned()));
    }
    let amendment = Some(request.instruction.clone());
    let number =
        documents::add_revision(&mut tx, &worker.settings, request.review, &request.by, amendment, edits)
            .await?;
    tx.save_checkpoint(lease, SAVED, &number.to_string()).await?;
    tx.commit().await?;
    Ok(number)
}
