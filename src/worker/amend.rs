//! The amend job: a model rewords parts of a review, and the result is saved as a revision.

use std::sync::Arc;

use serde_json::json;

use super::engines::watched;
use super::journal::StoredJournal;
use super::{Setback, Worker};
use crate::agent::Failure;
use crate::domain::SCHEMA_VERSION;
use crate::domain::command::{Commission, Work};
use crate::domain::document::Document;
use crate::review::{self, AmendJob};
use crate::store::{Claim, Saving};
use crate::{publish, render};

const SAVED: &str = "amend/saved";

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let store = &worker.store;
    let (request, _) = store.commission::<serde_json::Value>(claim.task.id).await?;
    let revision = match store.step(claim, SAVED).await?.and_then(|number| number.parse().ok()) {
        Some(revision) => revision,
        None => match revise(worker, claim, &request).await? {
            Ok(revision) => revision,
            Err(failure) => {
                // Its words can quote the model, and so the code, which people may see but the log may not.
                tracing::warn!("the model failed; the task's page has the reason");
                give_up(worker, claim, &failure.to_string()).await?;
                return Ok(store.fail(claim, &failure.to_string()).await?);
            }
        },
    };
    store
        .keep(
            claim,
            &json!({ "schemaVersion": SCHEMA_VERSION, "outcome": "amended", "revision": revision }),
            None,
        )
        .await?;
    let place = if store.document_for(claim).await?.is_draft { "draft" } else { "review" };
    tell(
        worker,
        claim,
        &request,
        &format!("Amended the {place}, as revision {revision} on its run's page. The check is as it was."),
    )
    .await?;
    Ok(store.done(claim).await?)
}

pub async fn give_up(worker: &Worker, claim: &Claim, reason: &str) -> Result<(), Setback> {
    let (request, _) = worker.store.commission::<serde_json::Value>(claim.task.id).await?;
    tell(worker, claim, &request, &format!("Nothing was amended: {}.", render::line(reason))).await
}

async fn tell(worker: &Worker, claim: &Claim, request: &Commission, text: &str) -> Result<(), Setback> {
    let Some(source) = request.source else { return Ok(()) };
    Ok(publish::answer(&worker.client(claim), source, text, &worker.store, claim).await?)
}

async fn current_document(worker: &Worker, claim: &Claim) -> Result<Document, Setback> {
    if worker.store.latest_review(&claim.task.subject).await? != Some(claim.task.review) {
        return Err(Setback::Fatal("the pull request has a newer review by now".to_owned()));
    }
    Ok(worker.store.document_for(claim).await?)
}

/// Returns the new revision's number, or why the model gave none.
async fn revise(
    worker: &Worker,
    claim: &Claim,
    request: &Commission,
) -> Result<Result<i64, Failure>, Setback> {
    let (store, subject) = (&worker.store, &claim.task.subject);
    let Work::Amend { parts: names, instruction, .. } = &request.work else {
        return Err(Setback::Fatal("the task holds no instruction".to_owned()));
    };
    let document = current_document(worker, claim).await?;
    let parts =
        document.parts(names).map_err(|name| Setback::Fatal(format!("the review has no part `{name}`")))?;
    let policy = worker.policy(&worker.client(claim).pull(subject.pull).await?, None).await?;
    let journal = Arc::new(StoredJournal::new(store.clone(), claim.clone()));
    let (models, progress) = (&worker.models, watched(claim, Arc::default()));
    let job = AmendJob {
        document: &document,
        parts: &parts,
        instruction,
        policy: &policy,
        models,
        store: journal.clone(),
        progress,
    };
    let new = match review::amend(job).await {
        Ok(new) => new,
        Err(Failure::Interrupted(why)) => {
            return Err(journal.setback().unwrap_or(Setback::Failure(why.to_string())));
        }
        Err(failure) => return Ok(Err(failure)),
    };
    loop {
        // Someone may have saved meanwhile, which does no harm unless it was to these very parts.
        let now = current_document(worker, claim).await?;
        if now.parts(names).as_ref() != Ok(&parts) {
            return Err(Setback::Fatal(
                "someone edited the same parts while the model was at work".to_owned(),
            ));
        }
        let edits = now
            .edited(new.clone())
            .map_err(|(field, fault)| Setback::Fatal(format!("the model's `{field}` {fault}")))?;
        if edits == now.edits() {
            return Err(Setback::Fatal("the model left the wording as it was".to_owned()));
        }
        let saving = Saving {
            review: claim.task.review,
            subject,
            base: now.revision(),
            author: &request.by,
            amendment: Some(instruction),
            edits: &edits,
            to_notion: worker.notion.is_some(),
        };
        if store.save(&saving, Some((claim, SAVED))).await? {
            return Ok(Ok(now.revision() + 1));
        }
    }
}
